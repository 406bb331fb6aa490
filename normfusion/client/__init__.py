"""The Python client: send, query and subscribe."""
