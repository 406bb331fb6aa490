"""These modules do all the I/O with Kafka and Redis, and stand in for both in memory."""
