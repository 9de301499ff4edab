"""Short runs of `make chaos`: sound workers pass, and broken ones do not."""

from collections import Counter

from tests.chaos import report, schedule
from tests.chaos.faults import FAULTS
from tests.chaos.feeds import KafkaFeed, NsqFeed, two_nodes
from tests.chaos.ledger import FRAMES, LOCATIONS
from tests.chaos.rig import Rig, Setup

SESSION_S = 3
SMALL = {"rate": 200, "vehicles": 50, "timeout_s": 2}


def run(feed, store, steps, **setup):
    with Rig(feed, store, Setup(**SMALL | setup)) as rig:
        return schedule.run(rig, steps)


def assert_passes(feed, store, steps):
    usable = schedule.usable_faults(feed.source, store.controllable)
    steps = [step for step in steps if set(step) <= set(usable)]
    result = run(feed, store, steps, workers=2)
    assert result.passed, report.describe(result)
    assert len(result.recoveries) == len(steps)
    assert min(result.verdict.compared.values()) > 0


def test_a_plan_follows_its_seed_and_has_every_fault():
    names = schedule.usable_faults("kafka", controllable=True)
    steps = schedule.plan(1, names, 200, overlap=0.4)
    assert steps == schedule.plan(1, names, 200, 0.4) != schedule.plan(2, names, 200, 0.4)
    struck = Counter(name for step in steps for name in step)
    assert (struck.total(), set(struck)) == (200, set(names))
    sides = {frozenset(FAULTS[name].side for name in step) for step in steps if len(step) > 1}
    assert sides == {frozenset({"store", "workers"})}


def test_a_short_schedule_on_kafka_loses_nothing(kafka, store):
    steps = [
        ("super-table-dropped",),
        ("worker-killed-before-write",),
        ("worker-killed-before-commit",),
        ("store-killed", "worker-terminated"),
        ("reply-lost", "worker-frozen"),
        ("reply-cut", "poison-burst"),
        ("adapter-restarted", "writer-killed"),
        ("password-changed",),
    ]
    assert_passes(KafkaFeed(kafka, SESSION_S), store, steps)


def test_a_short_schedule_on_nsq_loses_nothing(store):
    steps = [("worker-killed-before-write",), ("reply-cut", "node-restarted")]
    with two_nodes(SESSION_S) as nsq:
        assert_passes(NsqFeed(nsq, SESSION_S), store, steps)


def test_a_commit_before_the_write_shows_as_loss(kafka, store):
    feed, steps = KafkaFeed(kafka, SESSION_S), [("worker-killed-before-write",)]
    result = run(feed, store, steps, workers=1, mutation="commit-before-write")
    assert (result.mishaps, result.crashes, result.passed) == ([], [], False)
    assert result.verdict.wrong["lost", FRAMES] > 0


def test_tables_with_no_composite_key_show_as_loss(kafka, store):
    result = run(KafkaFeed(kafka, SESSION_S), store, [], workers=1, mutation="no-composite-key")
    assert (result.mishaps, result.crashes, result.passed) == ([], [], False)
    assert result.verdict.wrong["lost", FRAMES] > 0
    assert result.verdict.wrong["lost", LOCATIONS] > 0
