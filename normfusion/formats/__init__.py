"""These modules define the bytes that are stored in Kafka and Redis, and read every earlier version of them."""
