"""This package holds the HTTP service and its live page: a stateless layer over the client."""
