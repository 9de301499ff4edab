"""Examines Kafka as a worker would see it, without joining the group or committing."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition

from history_writer.findings import Finding
from history_writer.settings import KafkaSettings
from history_writer.sources.kafka.client import (
    KAFKA_FAILURES,
    connect,
    connection_options,
    diagnose,
    missing_topic,
)

_SECONDS = 15


async def check_kafka(settings: KafkaSettings) -> AsyncIterator[Finding]:
    consumer = AIOKafkaConsumer(
        **connection_options(settings),
        group_id=settings.group_id,
        enable_auto_commit=False,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
        request_timeout_ms=_SECONDS * 1000,
    )
    subject = "brokers"
    try:
        await connect(consumer)
        # Asking for all topics creates none, as asking for one by name may.
        topics = await consumer.topics()
        yield Finding("ok", subject, f"reached {', '.join(settings.brokers)}")
        for topic in settings.topics:
            subject = f"topic {topic}"
            if topic in topics:
                yield await asyncio.wait_for(_check_topic(consumer, topic, subject), _SECONDS)
            else:
                yield Finding("error", subject, missing_topic(topic).message)
    except KAFKA_FAILURES as error:
        yield Finding("error", subject, diagnose(error).message)
    finally:
        await consumer.stop()


async def _check_topic(consumer: Any, topic: str, subject: str) -> Finding:
    # The consumer learns a topic's partitions only once it has a use for one of them.
    consumer.assign([first := TopicPartition(topic, 0)])
    await consumer.beginning_offsets([first])
    partitions = [TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)]
    starts = await consumer.beginning_offsets(partitions)
    ends = await consumer.end_offsets(partitions)
    lag = expired = 0
    for partition in partitions:
        committed = await consumer.committed(partition)
        expired += 0 if committed is None else max(0, starts[partition] - committed)
        lag += max(0, ends[partition] - max(committed or 0, starts[partition]))
    consumer.assign(partitions)
    await consumer.getmany(timeout_ms=500, max_records=1)  # this raises without the right to read
    if expired:
        message = f"{expired} messages were deleted before they were read; raise its retention"
        return Finding("warning", subject, message)
    return Finding("ok", subject, f"readable, with {len(partitions)} partitions and a lag of {lag}")
