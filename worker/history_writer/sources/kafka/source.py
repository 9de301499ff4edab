"""Kafka as a source: several consumers of one group, each replaced whenever it fails."""

import asyncio
import time

import structlog

from history_writer.errors import Cause, Problem
from history_writer.logs import Seldom
from history_writer.metrics import Metrics
from history_writer.pipeline.backoff import Backoff
from history_writer.pipeline.dispatcher import Pipeline
from history_writer.settings import KafkaSettings
from history_writer.sources.kafka.client import KAFKA_FAILURES, connection_options, diagnose
from history_writer.sources.kafka.member import Member, StalledError

log = structlog.get_logger()
_JOINING = Problem(Cause.STARTING, "joining the consumer group")


class KafkaSource:
    def __init__(
        self, settings: KafkaSettings, consumers: int, pipeline: Pipeline, metrics: Metrics
    ) -> None:
        connection_options(settings)  # a file that is missing stops the start
        self._settings = settings
        self._pipeline = pipeline
        self._metrics = metrics
        self._members: list[Member | None] = [None] * consumers
        self._failures: list[Problem] = [_JOINING] * consumers
        self._stalled: set[int] = set()
        self._taking = True
        self._reading_ahead = asyncio.Lock()  # one consumer at a time, to bound memory
        self._seldom = Seldom()
        metrics.assigned_partitions.set_function(
            lambda: sum(len(member.partitions) for member in self._members if member)
        )
        for topic in settings.topics:
            metrics.expired.labels(topic)

    @property
    def problem(self) -> Problem | None:
        problems = (
            member.problem if member and member.joined else failure
            for member, failure in zip(self._members, self._failures, strict=True)
        )
        return next(filter(None, problems), None)

    @property
    def healthy(self) -> bool:
        """False while a consumer that stalled has been replaced to no avail."""
        members = (self._members[slot] for slot in self._stalled)
        return all(member and member.is_current for member in members)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for slot in range(len(self._members)):
                tasks.create_task(self._keep_member(slot))

    def stop_intake(self) -> None:
        self._taking = False

    async def close(self) -> None:
        members = [member for member in self._members if member]
        # All commit before any leaves, since the first to leave starts a rebalance.
        await asyncio.gather(*(member.commit_finally() for member in members))
        await asyncio.gather(*(member.leave() for member in members))

    async def _keep_member(self, slot: int) -> None:
        backoff = Backoff()
        while self._taking:
            member = None
            try:
                member = Member(
                    self._settings,
                    self._pipeline,
                    self._metrics,
                    lambda: self._taking,
                    self._reading_ahead,
                )
                self._members[slot] = member
                await member.run()
            except* StalledError as stalled:
                self._stalled.add(slot)
                self._fail(slot, Problem(Cause.SOURCE_UNAVAILABLE, str(stalled.exceptions[0])))
            except* KAFKA_FAILURES as failed:
                self._fail(slot, diagnose(failed.exceptions[0]))
            if member:
                if member.joined:
                    backoff.succeeded()
                await member.commit_finally()
                await member.leave()
            backoff.failed(time.monotonic())
            await asyncio.sleep(backoff.retry_at - time.monotonic())
        await asyncio.Future()

    def _fail(self, slot: int, problem: Problem) -> None:
        self._members[slot], self._failures[slot] = None, problem
        if self._seldom(problem.reason):
            log.error("cannot read; will try again", reason=problem.reason, error=problem.message)
