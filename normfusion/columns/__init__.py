"""These modules hold many testimonies at once, with one array for each field."""
