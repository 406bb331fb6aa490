"""This package holds the Python client: send, query and subscribe."""
