"""The messages of one connection, from their arrival to FIN or REQ."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby

import structlog

from history_writer.logs import Seldom
from history_writer.messages import Messages
from history_writer.pipeline.dispatcher import Pipeline
from history_writer.sources.nsq import wire
from history_writer.sources.nsq.attempts import Attempts
from history_writer.sources.nsq.connection import Connection
from history_writer.sources.nsq.intake import Intake
from history_writer.sources.nsq.nodes import NSQD_FAILURES

log = structlog.get_logger()
_LEAVE_SECONDS = 3.0


class Subscription:
    def __init__(
        self,
        connection: Connection,
        topic: str,
        origin: str,
        pipeline: Pipeline,
        intake: Intake,
        attempts: Attempts,
    ) -> None:
        self._connection = connection
        self._topic = topic
        self._origin = origin
        self._pipeline = pipeline
        self._intake = intake
        self._attempts = attempts
        self._held: set[str] = set()
        self._seldom = Seldom()
        connection.on_messages = self._receive
        connection.on_too_late = self._timed_out

    @property
    def held(self) -> int:
        return len(self._held)

    @property
    def max_ready(self) -> int:
        return self._connection.terms.max_rdy_count

    def set_ready(self, count: int) -> None:
        self._connection.send(wire.command(f"RDY {count}"))

    async def keep_touching(self) -> None:
        """Renew each message that has waited for a quarter to a half of nsqd's timeout."""
        while True:
            earlier = set(self._held)
            await asyncio.sleep(self._connection.terms.msg_timeout / 1000 / 4)
            self._connection.send(wire.for_each("TOUCH", earlier & self._held))

    async def leave(self) -> None:
        """Give back what is not stored: nsqd would keep it in flight until its timeout."""
        with suppress(*NSQD_FAILURES):
            async with asyncio.timeout(_LEAVE_SECONDS):
                # nsqd answers CLS once it has acted on all that went before.
                await self._connection.ask(wire.for_each("REQ", self._held, "0") + b"CLS\n")
                await self._connection.close()
        self._connection.abort()

    def _receive(self, frames: wire.Frames) -> None:
        ids = frames.ids
        if not self._intake.admits(sum(map(len, frames.bodies))):
            self._connection.send(wire.for_each("REQ", ids, "0"))
            return
        self._held.update(ids)
        messages = Messages(self._topic, self._origin, frames.bodies, frames.times, [*ids], True)
        if last := self._attempts.on_their_last(ids):
            start = 0
            for is_last, run in groupby(ids, last.__contains__):
                run_ids = list(run)
                part = messages.slice(start, start + len(run_ids))
                part.retriable = not is_last
                self._pipeline.submit(part, partial(self._answer, run_ids))
                start += len(run_ids)
        else:
            self._pipeline.submit(messages, partial(self._answer, ids))
        self._intake.received(self)

    def _answer(self, ids: list[str], start: int, stop: int, deferred: Sequence[int]) -> None:
        stored = ids[start:stop]
        self._held.difference_update(stored)
        if deferred:
            refused = {ids[index] for index in deferred}
            stored = [each for each in stored if each not in refused]
            self._requeue(refused)
        self._attempts.forget(stored)
        self._connection.send(wire.for_each("FIN", stored))
        self._intake.answered()

    def _requeue(self, ids: set[str]) -> None:
        for each in ids:
            delay = self._attempts.refused(each)
            self._connection.send(wire.for_each("REQ", [each], str(delay)))
            if self._seldom("requeued"):
                where = {"topic": self._topic, "nsqd": self._origin, "id": each}
                log.warning("the store refused a message; requeued", delay_ms=delay, **where)

    def _timed_out(self, message_id: str) -> None:
        self._held.discard(message_id)
        if self._seldom("timed out"):
            where = {"topic": self._topic, "nsqd": self._origin}
            log.warning("messages timed out at nsqd, which delivers them again", **where)
