"""Publishes simulated frames to Kafka."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaProducer

from history_writer.errors import UserError
from history_writer.settings import KafkaSettings
from history_writer.sources.base import Publish
from history_writer.sources.kafka.client import (
    KAFKA_FAILURES,
    connect,
    connection_options,
    diagnose,
)


@asynccontextmanager
async def kafka_publisher(settings: KafkaSettings) -> AsyncIterator[Publish]:
    producer = AIOKafkaProducer(
        **connection_options(settings),
        acks="all",
        max_batch_size=256 * 1024,
        request_timeout_ms=15_000,
    )

    async def publish(topic: str, frames: Sequence[tuple[str, bytes]]) -> None:
        sent = [await producer.send(topic, value, vehicle.encode()) for vehicle, value in frames]
        await asyncio.gather(*sent)

    try:
        await connect(producer)
        yield publish
    except KAFKA_FAILURES as error:
        raise UserError(diagnose(error).message) from None
    finally:
        await producer.stop()
