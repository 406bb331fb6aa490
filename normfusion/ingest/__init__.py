"""These modules turn JSON records into rows: they decode, validate, make names canonical and fan out by population."""
