"""Kafka, through Quix Streams. Only the settings can be imported without the extra `cluster`."""

from tauwatch.adapters.kafka.settings import KafkaSettings

__all__ = ["KafkaSettings"]
