"""The dispatcher, with writers that answer when the test says so and a clock that it sets."""

import asyncio

import pytest

from history_writer.errors import Cause, FailureClass, Problem
from history_writer.messages import Messages, Outcome
from history_writer.metrics import Metrics
from history_writer.pipeline.dispatcher import Pipeline
from history_writer.pipeline.reporter import Reporter
from history_writer.settings import Tuning
from history_writer.writer.pool import Attempt

DOWN = Attempt(Outcome(problem=Problem(Cause.STORE_UNAVAILABLE, "down")), 0, FailureClass.TIMEOUT)


class Rig:
    def __init__(self):
        self.now = 0.0
        self.jobs, self.receipts = [], []
        tuning = Tuning(batch_size=4)
        self.pipeline = Pipeline(self.write, 2, tuning, Reporter(Metrics()), lambda: self.now)

    async def write(self, job):
        self.jobs.append((sum(map(len, job.runs)), answer := asyncio.Future()))
        return await answer

    @property
    def in_flight(self):
        return [count for count, _ in self.jobs]

    async def settle(self):
        for _ in range(10):
            await asyncio.sleep(0)

    async def submit(self, count, owner=None):
        messages = Messages("t", "0", [b"x"] * count, [None] * count, list(range(count)))
        self.pipeline.submit(messages, lambda *receipt: self.receipts.append(receipt), owner)
        await self.settle()

    async def answer(self, attempt=None, job=0, **outcome):
        self.jobs.pop(job)[1].set_result(attempt or Attempt(Outcome(**outcome), 0))
        await self.settle()

    async def tune(self, after=0, **tuning):
        self.now += after
        self.pipeline.tune(Tuning(**{"batch_size": 4} | tuning))
        await self.settle()


@pytest.fixture
async def rig():
    rig = Rig()
    running = asyncio.create_task(rig.pipeline.run())
    await rig.settle()
    assert (rig.in_flight, rig.pipeline.room) == ([0], 0)
    await rig.answer()
    yield rig
    running.cancel()
    await asyncio.wait([running])


async def test_batches_in_flight_are_bounded_and_may_end_in_any_order(rig):
    await rig.submit(12)
    assert (rig.in_flight, rig.pipeline.room) == ([4, 4], 0)
    await rig.answer(job=1, deferred=[1])
    assert (rig.receipts, rig.pipeline.room) == ([(4, 8, [5])], 4)


async def test_a_failure_stops_intake_until_one_probe_passes(rig):
    await rig.submit(12)
    await rig.answer(DOWN)
    await rig.answer(DOWN)
    pipeline = rig.pipeline
    assert (rig.in_flight, rig.receipts, pipeline.allowance, pipeline.backoff_level) == (
        [],
        [],
        0,
        1,
    )
    await rig.tune(after=1)
    assert (rig.in_flight, pipeline.allowance, pipeline.room) == ([4], 1, 0)
    await rig.answer(DOWN)
    await rig.tune(after=1)
    assert rig.in_flight == [2]  # a smaller batch may pass where a full one timed out
    await rig.answer()
    assert (rig.in_flight, rig.receipts, pipeline.problem) == ([4, 4], [(0, 2, [])], None)


async def test_a_withdrawn_batch_that_fails_is_not_tried_again(rig):
    await rig.submit(5, owner := object())
    rig.pipeline.withdraw(owner)
    await rig.answer(DOWN)
    await rig.tune(after=1)
    assert (rig.in_flight, rig.pipeline.pending) == ([0], 0)


async def test_single_mode_has_one_message_in_flight(rig):
    await rig.tune(mode="single")
    await rig.submit(3)
    assert (rig.in_flight, rig.pipeline.batch_size) == ([1], 1)


async def test_draining_does_not_wait_for_a_full_batch(rig):
    await rig.submit(1)
    assert rig.in_flight == []
    draining = asyncio.create_task(rig.pipeline.drain(lambda: rig.receipts, 60))
    await rig.settle()
    await rig.answer()
    await draining
    assert rig.receipts == [(0, 1, [])]
