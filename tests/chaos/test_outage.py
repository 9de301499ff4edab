"""Five minutes without a store, under load. `-s` shows the figures."""

import time
from itertools import pairwise
from typing import NamedTuple

import pytest

from tests.chaos import report, schedule
from tests.chaos.feeds import KafkaFeed
from tests.chaos.footprint import Footprint, footprint
from tests.chaos.rig import Rig, Setup

OUTAGE_S, EVERY_S = 300, 10
# The liveness probe of the operator's pods waits this long.
PROBE_TIMEOUT_S = 5


class Sample(NamedTuple):
    second: int
    lag: float
    health: int | None
    health_ms: float
    held: Footprint


def sample(worker, second):
    asked = time.monotonic()
    health = worker.get("/healthz")[0]
    health_ms = (time.monotonic() - asked) * 1000
    return Sample(second, worker.metric("kafka_lag"), health, health_ms, footprint(worker))


@pytest.mark.slow
@pytest.mark.timeout(1200)
@pytest.mark.parametrize(
    ("begin", "end"), [("kill-taosd", "start-taosd"), ("freeze-taosd", "thaw-taosd")]
)
def test_a_long_outage_changes_nothing_but_the_lag(kafka, store, begin, end):
    if not store.controllable:
        pytest.skip("a real server needs CHAOS_STORE_CONTROL")
    feed = KafkaFeed(kafka, session_s=6)
    with Rig(feed, store, Setup(rate=1000, workers=2)) as rig:
        members = kafka.wait_for_members(feed.group, 2).members
        feed.wait_for_progress()
        rebalances, rounds = kafka.rebalances(feed.group), []
        store.control(begin)
        try:
            for second in range(EVERY_S, OUTAGE_S + 1, EVERY_S):
                time.sleep(EVERY_S)
                rounds.append([sample(worker, second) for worker in rig.workers])
        finally:
            store.control(end)
        returned = time.monotonic()
        feed.wait_for_progress()
        recovery = time.monotonic() - returned
        assert kafka.describe_group(feed.group).members == members
        assert kafka.rebalances(feed.group) == rebalances > 0
        result = schedule.run(rig, [])

    by_worker = list(zip(*rounds, strict=True))
    for samples in by_worker:
        rows = [[round(value or 0, 1) for value in (*each[:-1], *each.held)] for each in samples]
        print(report.table([*Sample._fields[:-1], *Footprint._fields], rows), end="\n\n")
    print(f"Recovered in {recovery:.1f} s\n\n{report.describe(result)}")

    assert result.passed
    for samples in by_worker:
        assert {each.health for each in samples} == {200}
        assert max(each.health_ms for each in samples) < PROBE_TIMEOUT_S * 1000
        assert all(before.lag < after.lag for before, after in pairwise(samples))
        # Writers are replaced after each timeout, so the peaks of two stretches are compared.
        early, late = (
            Footprint(*map(max, zip(*(each.held for each in stretch), strict=True)))
            for stretch in (samples[:10], samples[10:])
        )
        assert late.processes <= early.processes
        assert late.sockets <= early.sockets + 2
        assert late.megabytes < early.megabytes * 1.1
        assert late.main_megabytes < early.main_megabytes + 3
