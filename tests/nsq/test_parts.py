"""The parts that do no I/O."""

import struct
from dataclasses import dataclass
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from history_writer.sources.nsq.attempts import Attempts
from history_writer.sources.nsq.flow import TURN_CHECK_SECONDS, Flow
from history_writer.sources.nsq.wire import RESPONSE, FrameReader


@given(st.lists(st.none() | st.binary(max_size=60)), st.lists(st.integers(0, 600)))
def test_frames_are_the_same_wherever_the_reads_end(bodies, cuts):
    stream = b""
    for number, body in enumerate(bodies):
        head = struct.pack(">iqH16s", 2, number * 10**6 + 999, 1, b"%016x" % number)
        frame = b"\0\0\0\0OK" if body is None else head + body
        stream += struct.pack(">i", len(frame)) + frame
    reader, messages, replies = FrameReader(), [], []
    for start, stop in pairwise([0, *sorted(cuts), None]):
        frames = reader.feed(stream[start:stop])
        messages += zip(frames.ids, frames.times, frames.bodies, strict=True)
        replies += frames.replies
    assert messages == [(f"{n:016x}", n, body) for n, body in enumerate(bodies) if body is not None]
    assert replies == [(RESPONSE, b"OK")] * bodies.count(None)


@dataclass(eq=False)
class Tap:
    max_ready: int = 2500
    held: int = 0
    ready: int = 0

    def set_ready(self, count):
        self.ready = count


def flow_of(taps, budget):
    flow = Flow()
    flow.set_budget(budget, 0)
    for tap in taps:
        flow.add(tap, 0)
    return flow


@given(
    st.lists(st.tuples(st.integers(1, 300), st.booleans()), min_size=1, max_size=12),
    st.integers(1, 8) | st.integers(1, 2000),
)
def test_rdy_keeps_within_both_limits_and_reaches_every_connection(nodes, budget):
    taps = [Tap(limit) for limit, _ in nodes]
    flow, served = flow_of(taps, budget), set()
    for step in range(300):
        now = step * TURN_CHECK_SECONDS
        for tap, (_, busy) in zip(taps, nodes, strict=True):
            if tap.ready:
                served.add(tap)
                if busy:
                    tap.held = tap.ready
                    flow.received(tap, now)
                    tap.held = 0
        flow.tick(now)
        assert 0 < sum(tap.ready for tap in taps) <= budget
        assert all(tap.ready <= tap.max_ready for tap in taps)
    assert served == set(taps)


def test_rdy_goes_to_a_busy_connection_and_returns_when_it_falls_quiet():
    busy, *idle = taps = [Tap() for _ in range(10)]
    flow = flow_of(taps, 1000)
    for _ in range(5):
        busy.held = busy.ready
        flow.received(busy, 0)
    assert (busy.ready, {tap.ready for tap in idle}) == (991, {1})
    busy.held = 0
    for second in range(3):
        flow.tick(second)
    assert {tap.ready for tap in taps} == {100}


def test_a_probe_goes_to_a_connection_that_holds_messages():
    taps = [Tap(), Tap(held=3), Tap(held=4)]
    flow = flow_of(taps, 0)
    flow.set_budget(1, 0)
    assert [tap.ready for tap in taps] == [0, 1, 0]


def test_the_delay_doubles_up_to_an_hour():
    attempts = Attempts(limit=100, first_delay_ms=600_000)
    minutes = [attempts.refused("a") / 60_000 for _ in range(5)]
    assert minutes == [10, 20, 40, 60, 60]


def test_a_limit_of_one_makes_the_first_attempt_the_last():
    assert Attempts(limit=1, first_delay_ms=0).on_their_last(["a"]) == {"a"}


def test_in_a_flood_of_refusals_memory_is_bounded_and_every_message_reaches_the_limit():
    attempts, left = Attempts(limit=3, first_delay_ms=0, capacity=10), list(map(str, range(50)))
    for _ in range(15):
        last = attempts.on_their_last(left)
        attempts.forget(list(last))
        left = [each for each in left if each not in last]
        for each in left:
            attempts.refused(each)
        assert len(attempts) <= 10
    assert left == []


def test_messages_that_another_worker_finished_give_up_their_places():
    times = iter([0, 3 * 3600])
    attempts = Attempts(limit=2, first_delay_ms=0, capacity=1, clock=lambda: next(times))
    attempts.refused("old")
    attempts.refused("new")
    assert attempts.on_their_last(["old", "new"]) == {"new"}
