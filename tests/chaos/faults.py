"""The faults. Each strikes, ends, and returns the instant from which recovery is timed.

None means now, which for a fault of the store is when the store is back.
"""

import os
import signal
import time
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from tests.chaos.feeds import PATIENCE_S
from tests.chaos.ledger import FRAMES, LOCATIONS
from tests.harness.proxy import INSERT
from tests.harness.waiting import wait_until

_UNREACHABLE = 0x000B
FAULTS = {}


@dataclass(frozen=True)
class Fault:
    name: str
    strike: Callable
    side: str  # one of the "store" and one of the "workers" may strike together
    weight: int
    source: str | None
    needs_control: bool


def fault(side, weight=2, source=None, needs_control=False):
    def register(strike):
        name = strike.__name__.replace("_", "-")
        FAULTS[name] = Fault(name, strike, side, weight, source, needs_control)
        return strike

    return register


def _kill_worker(rig, chance):
    rig.end_worker(chance.choice(rig.workers), signal.SIGKILL)
    rig.add_worker()


@contextmanager
def _struck(rule, count=1):
    """Keep a rule of the proxy in force, once it has met some statements."""
    with rule:
        wait_until(lambda: rule.hits >= count, "statements to meet the fault", PATIENCE_S)
        yield


@fault("workers")
def worker_killed(rig, chance):
    time.sleep(chance.random() / 5)
    _kill_worker(rig, chance)


@fault("alone", weight=1)
def worker_killed_before_write(rig, chance):
    with _struck(rig.store.proxy.fail(INSERT, _UNREACHABLE), 2 * len(rig.workers)):
        _kill_worker(rig, chance)


@fault("alone", weight=1)
def worker_killed_before_commit(rig, chance):
    with _struck(rig.store.proxy.delay(INSERT, rig.setup.timeout_s / 4), 2 * len(rig.workers)):
        time.sleep(chance.random() * rig.setup.timeout_s / 4)
        _kill_worker(rig, chance)


@fault("workers", weight=5)
def writer_killed(rig, chance):
    # Late replies make it likely that a writer dies with its batch stored and not reported.
    with rig.store.proxy.delay(INSERT, 0.2):
        time.sleep(chance.uniform(0.1, 0.4))
        worker = chance.choice(rig.workers)
        for pid in wait_until(worker.child_pids, "a writer process"):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


@fault("workers", weight=3)
def worker_terminated(rig, chance):
    signalled = time.monotonic()
    rig.end_worker(chance.choice(rig.workers))
    rig.add_worker()
    return signalled


@fault("workers", weight=1)
def worker_frozen(rig, chance):
    worker = chance.choice(rig.workers)
    worker.signal_group(signal.SIGSTOP)
    try:
        time.sleep(rig.feed.session_s + 1)
    finally:
        worker.signal_group(signal.SIGCONT)


@fault("workers", weight=3)
def worker_joined_or_left(rig, chance):
    if len(rig.workers) > rig.setup.workers:
        signalled = time.monotonic()
        rig.end_worker(chance.choice(rig.workers))
        return signalled
    worker = rig.add_worker()
    worker.wait_until(worker.readiness, "the worker to start", PATIENCE_S)
    return None


@fault("alone", weight=1, source="kafka")
def broker_restarted(rig, chance):
    kafka = rig.feed.kafka
    chance.choice([kafka.stop, kafka.kill])()
    kafka.start()


@fault("workers", weight=1, source="kafka")
def partition_added(rig, chance):
    kafka, topic = rig.feed.kafka, rig.feed.topic
    kafka.add_partitions(topic, len(kafka.partitions(topic)) + 1)


@fault("workers", source="nsq")
def node_restarted(rig, chance):
    rig.feed.restart(chance.choice(rig.feed.nsq.nodes))


@fault("alone", source="nsq")
def lookupd_lost(rig, chance):
    """A node must be found again while one nsqlookupd is away."""
    lookupd = chance.choice(rig.feed.nsq.lookupds)
    lookupd.kill()
    try:
        node_restarted(rig, chance)
        returned = time.monotonic()
        rig.feed.wait_for_progress()
    finally:
        lookupd.start()
    return returned


@fault("workers", weight=5)
def poison_burst(rig, chance):
    end = rig.load.poison_next_block()
    wait_until(lambda: rig.load.published >= end, "the poison to be published")


def _outage(rig, begin, end, seconds):
    rig.store.control(begin)
    try:
        time.sleep(seconds)
    finally:
        rig.store.control(end)


@fault("store", needs_control=True)
def store_killed(rig, chance):
    _outage(rig, "kill-taosd", "start-taosd", chance.random() * rig.setup.timeout_s / 2)


@fault("store", needs_control=True)
def store_frozen(rig, chance):
    _outage(rig, "freeze-taosd", "thaw-taosd", chance.uniform(0.6, 1.6) * rig.setup.timeout_s)


@fault("store", weight=3, needs_control=True)
def adapter_restarted(rig, chance):
    _outage(rig, "kill-adapter", "start-adapter", chance.random() * rig.setup.timeout_s / 4)


@fault("store", source="nsq", needs_control=True)
def store_down_past_message_timeout(rig, chance):
    _outage(rig, "kill-taosd", "start-taosd", 2 * rig.feed.session_s)


@fault("store")
def store_slow(rig, chance):
    # Some replies come just in time, and some just too late.
    seconds = chance.uniform(0.2, 1.2) * rig.setup.timeout_s
    with _struck(rig.store.proxy.delay(INSERT, seconds)):
        time.sleep(seconds)


@fault("store")
def reply_lost(rig, chance):
    with _struck(rig.store.proxy.drop_reply(INSERT, times=chance.randint(1, 3))):
        pass


@fault("store", weight=4)
def reply_cut(rig, chance):
    with _struck(rig.store.proxy.drop_reply(INSERT, cut=True, times=chance.randint(1, 3))):
        pass


@fault("alone")
def password_changed(rig, chance):
    """The server has the new password first. Recovery is timed from when the file has it."""
    password = rig.store.set_password()

    def refused():
        rig.store.proxy.cut()
        return any(w.readiness().get("reason") == "AuthenticationFailed" for w in rig.workers)

    wait_until(refused, "a login to be refused", PATIENCE_S, interval=0.5)
    rig.store.password_file.write_text(password)


def _drop(rig, table, child=None):
    # Writes wait meanwhile, so that the ledger sees just the rows that are dropped.
    with _struck(rig.store.proxy.hold(INSERT)):
        rig.ledger.settle_before_drop(table, child, rig.load.published)
        rig.store.database.query(f"DROP TABLE `{child}`" if child else f"DROP STABLE {table}")


@fault("alone")
def child_table_dropped(rig, chance):
    table = chance.choice([FRAMES, LOCATIONS])
    children = rig.store.database.column(f"SELECT TAGS tbname FROM {table}")
    _drop(rig, table, chance.choice(sorted(children)))


# The ledger reads the whole table first, so this strikes only in the first round.
@fault("alone", weight=0)
def super_table_dropped(rig, chance):
    _drop(rig, chance.choice([FRAMES, LOCATIONS]))
