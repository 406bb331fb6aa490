"""These modules talk to Kafka in whole record batches, with a deadline on everything."""
