"""NSQ as a source: one connection for each topic on each nsqd, for as long as it is there."""

import asyncio
import math
import time
from dataclasses import dataclass

import structlog

from history_writer.errors import Cause, Problem
from history_writer.logs import Seldom
from history_writer.metrics import Metrics
from history_writer.pipeline.backoff import Backoff
from history_writer.pipeline.dispatcher import Pipeline
from history_writer.settings import NsqSettings
from history_writer.sources.base import tls_context
from history_writer.sources.nsq import wire
from history_writer.sources.nsq.attempts import Attempts
from history_writer.sources.nsq.connection import Connection, connect
from history_writer.sources.nsq.http_api import HttpApi, HttpError, Listing
from history_writer.sources.nsq.intake import Intake
from history_writer.sources.nsq.nodes import NSQD_FAILURES, Node, describe, diagnose, direct_nodes
from history_writer.sources.nsq.subscription import Subscription

log = structlog.get_logger()

_LOOKUP_EVERY_SECONDS = 2.0
_LAG_EVERY_SECONDS = 1.0
_CONNECTING = Problem(Cause.STARTING, "connecting to NSQ")


@dataclass(eq=False)
class _Feed:
    """One topic on one nsqd. It outlasts its connections."""

    node: Node
    topic: str
    attempts: Attempts
    seldom: Seldom
    running: bool = False
    subscription: Subscription | None = None
    problem: Problem | None = _CONNECTING


class NsqSource:
    def __init__(self, settings: NsqSettings, pipeline: Pipeline, metrics: Metrics) -> None:
        tls_context(settings)  # a file that is missing stops the start
        if settings.secret:
            settings.secret.read()
        self._settings = settings
        self._pipeline = pipeline
        self._metrics = metrics
        self._intake = Intake(pipeline)
        self._feeds: dict[tuple[Node, str], _Feed] = {}
        self._lookup_problem = _CONNECTING if settings.lookupd else None
        self._awaited: set[str] = set()
        self._seldom = Seldom()
        for node in direct_nodes(settings):
            for topic in settings.topics:
                self._feed(node, topic)
        metrics.assigned_partitions.set_function(lambda: len(self._subscriptions))

    @property
    def problem(self) -> Problem | None:
        """Nodes come and go, so one that is out of reach counts only if none is within it."""
        problems = [feed.problem for feed in self._feeds.values() if feed.problem]
        for problem in problems:
            if problem.reason is Cause.SOURCE_MISCONFIGURED:
                return problem
        return None if self._subscriptions else self._lookup_problem or next(iter(problems), None)

    @property
    def healthy(self) -> bool:
        """A connection that falls silent is replaced, which is all that a restart could do."""
        return True

    async def run(self) -> None:
        async with HttpApi(self._settings) as self._http, asyncio.TaskGroup() as tasks:
            tasks.create_task(self._intake.follow_pipeline())
            tasks.create_task(self._intake.keep_time())
            for feed in self._feeds.values():
                tasks.create_task(self._keep_reading(feed))
            while self._settings.lookupd and self._intake.open:
                self._follow(await self._http.look_up())
                # A discovered node is dialled only after a fresh answer, since SUB would
                # create anew a topic that has been deleted.
                for feed in self._feeds.values():
                    if feed.node.discovered and not feed.running:
                        feed.running = True
                        tasks.create_task(self._read(feed))
                await asyncio.sleep(_LOOKUP_EVERY_SECONDS)

    def stop_intake(self) -> None:
        self._intake.stop()

    async def close(self) -> None:
        self._intake.stop()
        await asyncio.gather(*(each.leave() for each in self._subscriptions))

    @property
    def _subscriptions(self) -> list[Subscription]:
        return [feed.subscription for feed in self._feeds.values() if feed.subscription]

    def _feed(self, node: Node, topic: str) -> _Feed:
        if (node, topic) not in self._feeds:
            attempts = Attempts(self._settings.max_attempts, self._settings.requeue_delay_ms)
            self._feeds[node, topic] = _Feed(node, topic, attempts, Seldom())
        return self._feeds[node, topic]

    def _follow(self, listing: Listing) -> None:
        """With no answer, the known nodes stand. One that is connected is read, listed or not."""
        for lookupd, problem in listing.failures.items():
            if self._seldom(lookupd):
                log.warning("cannot look up; will try again", error=problem.message)
        self._lookup_problem = None if listing.nodes else next(iter(listing.failures.values()))
        for (node, topic), feed in list(self._feeds.items()):
            gone = topic in listing.nodes and node not in listing.nodes[topic]
            if gone and feed.node.discovered and not feed.running:
                del self._feeds[node, topic]
        for topic, nodes in listing.nodes.items():
            for node in nodes:
                if (feed := self._feed(node, topic)).node.discovered:
                    feed.node = node  # its HTTP port may have changed
            if any(topic == known for _, known in self._feeds):
                self._awaited.discard(topic)
            elif topic not in self._awaited:
                self._awaited.add(topic)
                log.warning("no nsqd has the topic yet; waiting for it", topic=topic)

    async def _keep_reading(self, feed: _Feed) -> None:
        backoff = Backoff()
        while self._intake.open:
            if await self._read(feed):
                backoff.succeeded()
            backoff.failed(time.monotonic())
            await asyncio.sleep(backoff.retry_at - time.monotonic())

    async def _read(self, feed: _Feed) -> bool:
        """Read for the life of one connection, and tell whether there was one."""
        where = {"nsqd": feed.node.address, "topic": feed.topic}
        try:
            connection = await self._subscribe(feed)
        except NSQD_FAILURES as error:
            feed.problem, feed.running = diagnose(feed.node, error), False
            if feed.seldom(feed.problem.reason):
                reason, message = feed.problem.reason, feed.problem.message
                log.error("cannot read; will try again", reason=reason, error=message, **where)
            return False
        log.info("subscribed", channel=self._settings.channel, **where)
        subscription = Subscription(
            connection, feed.topic, feed.node.address, self._pipeline, self._intake, feed.attempts
        )
        feed.subscription, feed.problem = subscription, None
        self._intake.flow.add(subscription, time.monotonic())
        try:
            async with asyncio.TaskGroup() as tasks:
                for job in (connection.watch(), subscription.keep_touching(), self._measure(feed)):
                    tasks.create_task(job)
        except* NSQD_FAILURES as failed:
            cause = describe(failed.exceptions[0])
            log.warning("lost an nsqd", error=cause, **where)
            feed.problem = Problem(Cause.SOURCE_UNAVAILABLE, f"lost nsqd {where['nsqd']}: {cause}")
        # Its messages stay in the pipeline. If nsqd was killed they are the only copies, and if
        # it delivers them again they are still stored once.
        connection.abort()
        self._intake.flow.remove(subscription, time.monotonic())
        self._metrics.lag.remove(feed.topic, feed.node.address)
        feed.subscription, feed.running = None, False
        return True

    async def _subscribe(self, feed: _Feed) -> Connection:
        connection = await connect(feed.node, self._settings)
        try:
            await connection.ask(wire.command(f"SUB {feed.topic} {self._settings.channel}"))
        except BaseException:
            connection.abort()
            raise
        return connection

    async def _measure(self, feed: _Feed) -> None:
        """Every worker sees the same depth, so each reports its share."""
        labels = feed.topic, feed.node.address
        while True:
            try:
                depth = await self._http.depth(feed.node, feed.topic)
                self._metrics.lag.labels(*labels).set(depth.messages / max(1, depth.clients))
            except HttpError as error:
                # Not 0, on which a rollout would advance.
                self._metrics.lag.labels(*labels).set(math.nan)
                if feed.seldom("lag"):
                    log.warning("cannot read the lag", error=str(error), topic=feed.topic)
            await asyncio.sleep(_LAG_EVERY_SECONDS)
