"""These modules keep in memory what a pipeline keeps in Redis."""
