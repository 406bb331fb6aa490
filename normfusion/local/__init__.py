"""This package holds real Kafka, Redis and workers on this machine, for `demo`, `dev` and the tests.

It needs neither root nor Docker.
"""
