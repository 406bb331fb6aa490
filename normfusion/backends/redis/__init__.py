"""These modules hold the Redis keys, and every read and write of them."""
