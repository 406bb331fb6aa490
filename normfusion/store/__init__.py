"""Redis: the connection, the keys, and what readers and workers both need of them."""
