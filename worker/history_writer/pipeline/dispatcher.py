"""Takes deliveries, keeps the writers busy, and tells sources what is stored."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from history_writer.errors import Cause, Problem
from history_writer.messages import Messages
from history_writer.pipeline.backoff import Backoff
from history_writer.pipeline.batcher import Batcher, Limits, Part, Receipt, Trigger
from history_writer.pipeline.reporter import Reporter
from history_writer.settings import Tuning
from history_writer.writer.pool import Attempt
from history_writer.writer.protocol import Job

# With nothing to write, this often the store is checked, so that readiness stays true.
_IDLE_CHECK_SECONDS = 5.0
# So much work may be read ahead, so that a hand-over or a shutdown can still finish it.
_AHEAD_SECONDS = 1.0
_MOST_BATCHES_AHEAD = 40
STARTING = Problem(Cause.STARTING, "the store has not been checked yet")


@dataclass(eq=False)
class _Flight:
    parts: list[Part]
    trigger: Trigger | None
    epoch: int
    count: int


class Pipeline:
    def __init__(
        self,
        write: Callable[[Job], Awaitable[Attempt]],
        writers: int,
        tuning: Tuning,
        reporter: Reporter,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._write = write
        self._writers = writers
        self._reporter = reporter
        self._clock = clock
        self._batcher = Batcher()
        self._backoff = Backoff()
        self._flights: set[_Flight] = set()
        self._withdrawn: set[object] = set()
        self._check_at = 0.0
        self._drains = 0
        self._batch_seconds = math.inf
        self._wake = asyncio.Event()
        self._changed = asyncio.Event()
        self.problem: Problem | None = STARTING
        self.tune(tuning)
        reporter.watch(self)

    # For sources.

    def submit(self, messages: Messages, receipt: Receipt, owner: object = None) -> None:
        """Queue some messages. The pipeline never refuses: sources keep within `room`."""
        size = sum(map(len, messages.values))
        self._batcher.add(Part(messages, receipt, owner, self._clock(), size))
        self._wake.set()

    def withdraw(self, owner: object) -> None:
        """Forget an owner's messages, which the broker will give to someone else."""
        self._batcher.withdraw(owner)
        if any(part.owner == owner for flight in self._flights for part in flight.parts):
            self._withdrawn.add(owner)
        self._notify()

    @property
    def single(self) -> bool:
        """Whether each message is to be acknowledged before the next is taken."""
        return self._tuning.mode == "single"

    @property
    def allowance(self) -> int:
        """How many messages may be pending: none while backing off, and one for a probe."""
        if self._backoff.level or self.problem is STARTING:
            return int(self._backoff.level > 0 and bool(self._flights))
        return 1 if self.single else self._limits.count * (self._writers + 1)

    @property
    def room(self) -> int:
        """How many more messages to take now."""
        if self.problem or self._batcher.bytes >= self._limits.bytes:
            return 0
        return max(0, self.allowance - self.pending)

    @property
    def look_ahead(self) -> int:
        """How many messages one delivery may have, if sorting them makes cheaper batches."""
        if self.single or not self.room or self._drains:
            return 0
        batches = self._writers * _AHEAD_SECONDS / max(self._batch_seconds, 0.001)
        return self._limits.count * min(int(batches), _MOST_BATCHES_AHEAD)

    async def until(self, condition: Callable[[], object]) -> None:
        """Wait for a condition that depends on the pipeline, or on what receipts have done."""
        while not condition():
            await self._changed.wait()

    async def drain(self, done: Callable[[], object], seconds: float) -> None:
        """Flush without waiting for full batches, until done, the store fails or time is up."""
        self._drains += 1
        self._wake.set()
        try:
            async with asyncio.timeout(seconds):
                await self.until(lambda: done() or self.problem)
        except TimeoutError:
            pass
        finally:
            self._drains -= 1

    # For the worker.

    @property
    def pending(self) -> int:
        return self._batcher.count + sum(flight.count for flight in self._flights)

    @property
    def batch_size(self) -> int:
        return self._limits.count

    @property
    def backoff_level(self) -> int:
        return self._backoff.level

    @property
    def oldest_age(self) -> float:
        arrivals = [flight.parts[0].arrived for flight in self._flights if flight.parts]
        now, queued = self._clock(), self._batcher.oldest
        return now - min([*arrivals, now if queued is None else queued])

    def tune(self, tuning: Tuning) -> None:
        self._tuning = tuning
        count = 1 if self.single else tuning.batch_size
        self._limits = Limits(count, tuning.batch_bytes, tuning.batch_wait_ms / 1000)
        self._notify()

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        async with asyncio.TaskGroup() as tasks:
            while True:
                self._wake.clear()
                while flight := self._next_flight():
                    self._flights.add(flight)
                    tasks.create_task(self._fly(flight))
                    self._notify_waiters()
                delay = self._next_deadline() - self._clock()
                timer = loop.call_later(max(delay, 0.001), self._wake.set)
                try:
                    await self._wake.wait()
                finally:
                    timer.cancel()

    @property
    def _has_free_writer(self) -> bool:
        return len(self._flights) < (1 if self.single or self.problem else self._writers)

    def _next_flight(self) -> _Flight | None:
        now, batcher, limits = self._clock(), self._batcher, self._limits
        if not self._has_free_writer or now < self._backoff.retry_at:
            return None
        if level := self._backoff.level:
            # A batch that is too big for a slow store would otherwise time out for ever.
            limits = replace(limits, count=max(1, limits.count >> (level - 1)), wait=0)
        trigger = batcher.due(limits, now)
        if not trigger and batcher.count and self._drains:
            trigger = Trigger.DRAIN
        if not trigger and (batcher.count or self._flights or now < self._check_at):
            return None
        parts = batcher.cut(limits)
        count = sum(len(part.messages) for part in parts)
        if trigger is Trigger.COUNT and count < self._limits.count:
            trigger = Trigger.WAIT if level else Trigger.BYTES
        return _Flight(parts, trigger, self._backoff.epoch, count)

    def _next_deadline(self) -> float:
        oldest = self._batcher.oldest
        if not self._has_free_writer or (oldest is None and self._flights):
            return self._clock() + _IDLE_CHECK_SECONDS  # a flight's end wakes the loop sooner
        if self._backoff.level:
            return self._backoff.retry_at
        return self._check_at if oldest is None else oldest + self._limits.wait

    async def _fly(self, flight: _Flight) -> None:
        job = Job([part.messages for part in flight.parts], self._tuning.location_batch_size)
        attempt = await self._write(job)
        self._flights.remove(flight)
        now = self._clock()
        if flight.count:
            self._batch_seconds = attempt.seconds
        if problem := attempt.outcome.problem:
            self._backoff.failed(now, flight.epoch)
            self._batcher.put_back(p for p in flight.parts if p.owner not in self._withdrawn)
            self.problem, self._check_at = problem, 0.0
        else:
            self._backoff.succeeded(flight.epoch)
            if not self._backoff.level:
                self.problem, self._check_at = None, now + _IDLE_CHECK_SECONDS
            _send_receipts(flight.parts, attempt.outcome.deferred)
        if self._withdrawn:
            self._withdrawn &= {part.owner for other in self._flights for part in other.parts}
        self._reporter.attempted(attempt, flight.count, flight.trigger, self.problem)
        self._notify()

    def _notify(self) -> None:
        self._wake.set()
        self._notify_waiters()

    def _notify_waiters(self) -> None:
        self._changed.set()
        self._changed.clear()


def _send_receipts(parts: list[Part], deferred: list[int]) -> None:
    first = 0
    for part in parts:
        count = len(part.messages)
        own = [part.start + index - first for index in deferred if first <= index < first + count]
        part.receipt(part.start, part.start + count, own)
        first += count
