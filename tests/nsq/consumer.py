"""The source and the pipeline in this process, on a store that the test commands."""

import asyncio
import threading

import uvloop

from history_writer.errors import Cause, FailureClass, Problem
from history_writer.messages import Batch, Outcome
from history_writer.metrics import LAG, Metrics
from history_writer.pipeline.dispatcher import Pipeline
from history_writer.pipeline.reporter import Reporter
from history_writer.settings import NsqSettings, Tuning
from history_writer.sources.nsq.source import NsqSource
from history_writer.writer.pool import Attempt
from tests.harness.waiting import DEADLINE_S, wait_for, wait_until

WRITERS = 1


def nsq_settings(variables):
    return NsqSettings(**{name[4:].lower(): value for name, value in variables.items()})


def numbered(count, start=0):
    return [b"%06d" % number for number in range(start, start + count)]


class Consumer:
    """Runs in a thread. Set `stalled`, `down` or `refused` to change what the store does."""

    def __init__(self, variables, stalled=False, **tuning):
        self.stalled, self.down = stalled, False
        self.refused = set()  # with an ambiguous code
        self.stored, self.dead_letters, self.batches = [], [], []
        self.metrics = Metrics()
        self.pipeline = Pipeline(self._write, WRITERS, Tuning(**tuning), Reporter(self.metrics))
        self.source = NsqSource(nsq_settings(variables), self.pipeline, self.metrics)
        self._loop = uvloop.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever)

    def __enter__(self):
        self._thread.start()
        self._task = self.call(lambda: asyncio.create_task(self._run()))
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        """Stop as the worker does once its last flush has run out of time."""
        if not self._loop.is_closed():
            try:
                self._await(self._stop())
            finally:
                self._loop.call_soon_threadsafe(self._loop.stop)
                self._thread.join()
                self._loop.close()

    def call(self, function):
        async def on_the_loop():
            return function()

        return self._await(on_the_loop())

    def tune(self, **tuning):
        self.call(lambda: self.pipeline.tune(Tuning(**tuning)))

    @property
    def problem(self):
        return self.call(lambda: self.source.problem)

    @property
    def pending(self):
        return self.call(lambda: self.pipeline.pending)

    @property
    def lag(self):
        return self.call(lambda: self.metrics.value(LAG))

    def wait_for_problem(self, reason):
        """Returns its message."""

        def message():
            problem = self.problem
            return problem and problem.reason == reason and problem.message

        return wait_until(message, f"the reason {reason}")

    def wait_for_stored(self, values):
        wait_for(lambda: set(values) - set(self.stored), set(), "what is not stored")

    def _await(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(DEADLINE_S)

    async def _run(self):
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.pipeline.run())
            tasks.create_task(self.source.run())

    async def _stop(self):
        self.source.stop_intake()
        self._task.cancel()
        await asyncio.wait([self._task])
        await self.source.close()
        if not self._task.cancelled():
            self._task.result()

    async def _write(self, job):
        batch = Batch.of(job.runs)
        await asyncio.sleep(0)
        while self.stalled and batch.values:
            await asyncio.sleep(0.01)
        if self.down:
            outcome = Outcome(problem=Problem(Cause.STORE_UNAVAILABLE, "down"))
            return Attempt(outcome, 0.0, FailureClass.UNAVAILABLE)
        outcome = Outcome()
        for index, value in enumerate(batch.values):
            if value not in self.refused:
                self.stored.append(value)
            elif batch.retriable[index]:
                outcome.deferred.append(index)
            else:
                self.dead_letters.append(value)
        self.batches += [len(batch.values)] if batch.values else []
        return Attempt(outcome, 0.0, None)
