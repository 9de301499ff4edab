"""Stores vehicle telemetry from Kafka or NSQ in TDengine."""
