"""Takes records from a consumer. Under a backlog it takes many, and sorts them by key.

TDengine's cost follows the child tables in a statement more than the rows, and the key is usually
the vehicle. So a batch that is cut from sorted records is far cheaper to store.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition, errors

from history_writer.pipeline.dispatcher import Pipeline
from history_writer.settings import MIB

_IDLE_MS = 500
_AHEAD_MS = 250  # aiokafka may hold a fetch back for 100 ms after that of another partition
_AHEAD_BYTES = 8 * MIB

Polled = dict[TopicPartition, list[Any]]


class Poller:
    def __init__(
        self,
        consumer: AIOKafkaConsumer,
        pipeline: Pipeline,
        reading_ahead: asyncio.Lock,
        start_over: Callable[[TopicPartition, int | None], Awaitable[None]],
    ) -> None:
        """`start_over` is told of a partition with no position, or one that is not in its log."""
        self._consumer = consumer
        self._pipeline = pipeline
        self._reading_ahead = reading_ahead
        self._start_over = start_over
        self._held: Polled = {}

    async def poll(self) -> Polled:
        """All that the consumer has handed out since the last poll. Each key keeps its order."""
        if await self._take(_IDLE_MS, self._pipeline.room):
            await self._read_ahead(next(reversed(self._held)))
        polled, self._held = self._held, {}
        for records in polled.values():
            if len(records) > self._pipeline.batch_size:
                records.sort(key=lambda record: hash(record.key))
        return polled

    def forget(self) -> None:
        """The partitions are revoked, perhaps in the middle of a poll."""
        self._held = {}

    async def _take(self, timeout_ms: int, most: int, *only: TopicPartition) -> bool:
        try:
            fetched = await self._consumer.getmany(*only, timeout_ms=timeout_ms, max_records=most)
        except errors.NoOffsetForPartitionError as error:
            await self._start_over(error.args[0], None)
            return False
        except errors.OffsetOutOfRangeError as error:
            for partition, offset in error.args[0].items():
                await self._start_over(partition, offset)
            return False
        for partition, records in fetched.items():
            self._held.setdefault(partition, []).extend(records)
        return bool(fetched)

    async def _read_ahead(self, partition: TopicPartition) -> None:
        records = self._held[partition]
        if not self._wanted(partition, records):
            return
        async with self._reading_ahead:
            size = counted = 0
            while wanted := self._wanted(partition, records):
                size += sum([record.serialized_value_size for record in records[counted:]])
                counted = len(records)
                wanted = min(wanted, (_AHEAD_BYTES - size) * counted // max(size, 1))
                if wanted <= 0 or not await self._take(_AHEAD_MS, wanted, partition):
                    return

    def _wanted(self, partition: TopicPartition, records: list[Any]) -> int:
        """None unless the broker has a batch more, so that live traffic never waits."""
        if self._held.get(partition) is not records or not records[-1].key:
            return 0
        behind = (self._consumer.last_stable_offset(partition) or 0) - records[-1].offset
        if behind <= self._pipeline.batch_size:
            return 0
        return max(0, self._pipeline.look_ahead - len(records))
