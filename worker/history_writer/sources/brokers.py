"""Picks the code for a broker. Only the client that is used gets imported."""

from history_writer.errors import UserError
from history_writer.metrics import Metrics
from history_writer.pipeline.dispatcher import Pipeline
from history_writer.settings import KafkaSettings, NsqSettings
from history_writer.sources.base import Source


def open_source(
    settings: KafkaSettings | NsqSettings, consumers: int, pipeline: Pipeline, metrics: Metrics
) -> Source:
    if isinstance(settings, NsqSettings):
        raise UserError("NSQ is not supported yet")
    from history_writer.sources.kafka import KafkaSource

    return KafkaSource(settings, consumers, pipeline, metrics)
