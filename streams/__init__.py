"""This package is the worker.

    apps -> testimony -> [router] -> testimony-by-frame -> [partition] -> Redis
                            |                                  |
                            +------> testimony-rejected <------+-------> norm-changes

`partition.py` has the commit steps, and says what a crash after each one does.
"""
