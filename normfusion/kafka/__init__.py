"""Kafka, through aiokafka: whole batches in and out, with a deadline on everything."""
