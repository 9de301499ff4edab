"""Picks the code for a broker. Only the client that is used gets imported."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager

from history_writer.findings import Finding
from history_writer.metrics import Metrics
from history_writer.pipeline.dispatcher import Pipeline
from history_writer.settings import KafkaSettings, NsqSettings
from history_writer.sources.base import Publish, Source

Broker = KafkaSettings | NsqSettings


def open_source(settings: Broker, consumers: int, pipeline: Pipeline, metrics: Metrics) -> Source:
    if isinstance(settings, NsqSettings):
        from history_writer.sources.nsq.source import NsqSource

        return NsqSource(settings, pipeline, metrics)
    from history_writer.sources.kafka.source import KafkaSource

    return KafkaSource(settings, consumers, pipeline, metrics)


def open_publisher(settings: Broker) -> AbstractAsyncContextManager[Publish]:
    if isinstance(settings, NsqSettings):
        from history_writer.sources.nsq.publisher import nsq_publisher

        return nsq_publisher(settings)
    from history_writer.sources.kafka.publisher import kafka_publisher

    return kafka_publisher(settings)


def check_broker(settings: Broker) -> AsyncIterator[Finding]:
    if isinstance(settings, NsqSettings):
        from history_writer.sources.nsq.check import check_nsq

        return check_nsq(settings)
    from history_writer.sources.kafka.check import check_kafka

    return check_kafka(settings)
