"""One aiokafka consumer, from joining its group to leaving it."""

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import structlog
from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition, errors

from history_writer.errors import Problem, UserError
from history_writer.messages import Messages
from history_writer.metrics import Metrics
from history_writer.pipeline.dispatcher import Pipeline
from history_writer.settings import MIB, KafkaSettings
from history_writer.sources.kafka.client import (
    connect,
    connection_options,
    diagnose,
    missing_topic,
)
from history_writer.sources.kafka.offsets import OffsetLedger
from history_writer.sources.kafka.poller import Poller

log = structlog.get_logger()

_COMMIT_SPACING_SECONDS = 0.02
_LAG_EVERY_SECONDS = 1.0
_BROKER_SECONDS = 5.0
_HAND_OVER_SECONDS = 3.0
_STALL_SECONDS = 60.0


class StalledError(Exception):
    """The broker answers, and yet the consumer gives no messages, or commits none."""


@dataclass(eq=False)
class _Partition:
    ledger: OffsetLedger = field(default_factory=OffsetLedger)
    committed: int | None = None
    position: int | None = None
    start: int = 0
    end: int = 0


class Member(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(
        self,
        settings: KafkaSettings,
        pipeline: Pipeline,
        metrics: Metrics,
        taking: Callable[[], bool],
        reading_ahead: asyncio.Lock,
    ) -> None:
        self._settings = settings
        self._pipeline = pipeline
        self._metrics = metrics
        self._taking = taking
        self._options = connection_options(settings)
        self._consumer = AIOKafkaConsumer(
            **self._options,
            group_id=settings.group_id,
            enable_auto_commit=False,
            auto_offset_reset="none",  # so that a reset is seen, and what it skips is counted
            isolation_level="read_committed",
            session_timeout_ms=settings.session_timeout_ms,
            heartbeat_interval_ms=min(1000, settings.session_timeout_ms // 4),
            request_timeout_ms=settings.session_timeout_ms + 10_000,
            # While the store is down nothing is polled, and that must not cost a rebalance.
            max_poll_interval_ms=2**31 - 1,
            metadata_max_age_ms=5000,  # new partitions are noticed this late
            fetch_max_bytes=4 * MIB,
        )
        self._poller = Poller(self._consumer, pipeline, reading_ahead, self._start_over)
        self._stored = asyncio.Event()
        self._committing = asyncio.Lock()
        self._gaps_due = 0.0
        self._starved_since: float | None = None
        self._uncommitted_since: float | None = None
        self.partitions: dict[TopicPartition, _Partition] = {}
        self.joined = False
        self.is_current = False  # it has had messages, or has seen that there are none
        self.problem: Problem | None = None

    async def run(self) -> None:
        """Returns only by raising. After any failure the consumer's position is not trusted."""
        await connect(self._consumer)
        self._consumer.subscribe(self._settings.topics, listener=self)
        async with asyncio.TaskGroup() as tasks:
            for job in (self._fetch(), self._commit_as_stored(), self._watch_broker()):
                tasks.create_task(job)

    async def commit_finally(self) -> None:
        """If this fails, the next owner only writes some messages again."""
        with suppress(errors.KafkaError, TimeoutError):
            async with asyncio.timeout(_HAND_OVER_SECONDS):
                await self._commit()

    async def leave(self) -> None:
        self._release()
        with suppress(errors.KafkaError, TimeoutError):
            async with asyncio.timeout(_HAND_OVER_SECONDS):
                await self._consumer.stop()

    async def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        await self._pipeline.drain(self._settled, _HAND_OVER_SECONDS)
        await self.commit_finally()
        self._release()

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        self.partitions = {key: _Partition() for key in assigned}
        self.joined = True
        self._metrics.rebalances.inc()
        log.info("assigned", partitions=sorted(f"{t}/{p}" for t, p in self.partitions))

    def _release(self) -> None:
        """Batches that are still in flight end in ledgers that nothing commits."""
        for key, partition in self.partitions.items():
            self._pipeline.withdraw(partition)
            self._metrics.lag.remove(*key)
        self.partitions = {}
        self._poller.forget()
        self._starved_since = self._uncommitted_since = None

    def _owns(self, key: TopicPartition, partition: _Partition) -> bool:
        """Whether no rebalance has come between."""
        return self.partitions.get(key) is partition

    def _settled(self) -> bool:
        return all(partition.ledger.settled for partition in self.partitions.values())

    async def _fetch(self) -> None:
        pipeline = self._pipeline
        while True:
            await pipeline.until(lambda: pipeline.room and self._taking())
            fetched = await self._poller.poll()
            for key, records in fetched.items():
                self._deliver(key, records)
            if not fetched or time.monotonic() > self._gaps_due:
                await self._pass_gaps()
            self._check_progress(bool(fetched))
            if pipeline.single:
                await pipeline.until(self._settled)
                await self._commit()

    def _deliver(self, key: TopicPartition, records: Sequence[Any]) -> None:
        partition = self.partitions[key]
        offsets = [record.offset for record in records]
        values = [record.value or b"" for record in records]
        times = [record.timestamp for record in records]
        stored = partition.ledger.deliver(offsets)

        def receipt(start: int, stop: int, deferred: Sequence[int]) -> None:
            stored(start, stop)
            self._stored.set()

        messages = Messages(key.topic, str(key.partition), values, times, offsets)
        self._pipeline.submit(messages, receipt, partition)

    async def _pass_gaps(self) -> None:
        """With nothing pending, move on to the position, past markers and compacted offsets."""
        for key, partition in list(self.partitions.items()):
            # position() would wait for a partition that has never been fetched.
            if self._owns(key, partition) and self._consumer.highwater(key) is not None:
                partition.position = await self._consumer.position(key)
                partition.ledger.reach(partition.position)
        self._gaps_due = time.monotonic() + _LAG_EVERY_SECONDS
        self._stored.set()

    def _check_progress(self, fetched: bool) -> None:
        """aiokafka's tasks can die without a word, and then polls are empty or commits fail."""
        since = self._uncommitted_since
        if fetched and since is not None and time.monotonic() - since > _STALL_SECONDS:
            raise StalledError(f"a consumer could not commit for {_STALL_SECONDS:g} s")
        behind = (p.end > max(p.position or 0, p.start) for p in self.partitions.values())
        if fetched or self.problem or not any(behind):
            self._starved_since = None
            self.is_current |= fetched or any(p.end for p in self.partitions.values())
        elif self._starved_since is None:
            self._starved_since = time.monotonic()
        elif time.monotonic() - self._starved_since > _STALL_SECONDS:
            raise StalledError(f"a consumer got none of its messages for {_STALL_SECONDS:g} s")

    async def _start_over(self, key: TopicPartition, missing: int | None) -> None:
        partition = self.partitions.get(key)
        start = (await self._consumer.beginning_offsets([key]))[key]
        if partition is None or not self._owns(key, partition):
            return
        self._consumer.seek(key, start)
        where = {"topic": key.topic, "partition": key.partition, "resuming_at": start}
        if missing is not None and missing < start:
            self._metrics.expired.labels(key.topic).inc(start - missing)
            message = "MESSAGES LOST: Kafka deleted them before they were read"
            log.error(message, count=start - missing, first=missing, **where)
        elif missing is not None:
            log.error("the offset is past the log's end; reading it all again", **where)

    async def _commit_as_stored(self) -> None:
        while True:
            await self._stored.wait()
            self._stored.clear()
            await self._commit()
            await asyncio.sleep(_COMMIT_SPACING_SECONDS)

    async def _commit(self) -> None:
        async with self._committing:
            due = {
                key: (partition, partition.ledger.committable)
                for key, partition in self.partitions.items()
                if partition.ledger.committable not in (None, partition.committed)
            }
            if not due:
                return
            self._uncommitted_since = self._uncommitted_since or time.monotonic()
            # The group has moved on: these partitions are about to be revoked.
            with suppress(errors.CommitFailedError, errors.IllegalStateError):
                await self._consumer.commit({key: offset for key, (_, offset) in due.items()})
                for partition, offset in due.values():
                    partition.committed = offset
                self._uncommitted_since = None

    async def _watch_broker(self) -> None:
        """Ask the broker for the lag: what fetches report goes stale while the store is down."""
        while True:
            try:
                async with asyncio.timeout(_BROKER_SECONDS):
                    await self._measure_lag()
                self.problem = self._missing_topic()
            except (errors.KafkaError, TimeoutError) as error:
                self.problem = diagnose(error)
                secret = self._settings.sasl_secret
                if secret and secret.read() != self._options["sasl_plain_password"]:
                    raise UserError("the SASL password has changed; connecting anew") from None
            await asyncio.sleep(_LAG_EVERY_SECONDS)

    async def _measure_lag(self) -> None:
        partitions = dict(self.partitions)
        if not partitions:
            await self._consumer.topics()
            return
        starts, ends = await asyncio.gather(
            self._consumer.beginning_offsets(list(partitions)),
            self._consumer.end_offsets(list(partitions)),
        )
        for key, partition in partitions.items():
            if partition.committed is None:
                committed = await self._consumer.committed(key)
                if partition.committed is None:
                    partition.committed = committed
            if self._owns(key, partition):
                partition.start, partition.end = starts[key], ends[key]
                lag = ends[key] - max(partition.committed or 0, starts[key])
                self._metrics.lag.labels(*key).set(max(0, lag))

    def _missing_topic(self) -> Problem | None:
        for topic in self._settings.topics:
            if not self._consumer.partitions_for_topic(topic):
                return missing_topic(topic)
        return None
