"""Which faults strike in which order, and the run that follows that order."""

import os
import random
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from tests.chaos.faults import FAULTS
from tests.chaos.feeds import PATIENCE_S
from tests.chaos.ledger import Verdict
from tests.harness.waiting import wait_until

# The next fault waits while the backlog is worth more than this much of the load.
_MOST_BACKLOG_S = 30
# An acknowledgement that was on its way when the fault ended is no sign of recovery.
_STRAGGLERS_S = 0.2


@dataclass
class Result:
    recoveries: list = field(default_factory=list)  # (the faults of a step, seconds)
    loads: list = field(default_factory=list)  # the machine's load average after each step
    crashes: list = field(default_factory=list)
    mishaps: list = field(default_factory=list)
    verdict: Verdict = field(default_factory=Verdict)

    @property
    def passed(self):
        return not (self.verdict.wrong or self.crashes or self.mishaps)


def usable_faults(source, controllable):
    return [
        name
        for name, fault in FAULTS.items()
        if fault.source in (None, source) and (controllable or not fault.needs_control)
    ]


def plan(seed, names, count, overlap):
    """Steps of one fault or two, `count` faults in all. The first round has each one alone.

    After that, `overlap` is the chance that a fault is paired with one from the other side.
    """
    chance = random.Random(seed)
    first = chance.sample(names, len(names))
    first.sort(key=lambda name: FAULTS[name].weight > 0)
    steps = [(name,) for name in first[:count]]
    left = count - len(steps)
    deck = []
    while left > 0:
        if not deck:
            deck = [name for name in names for _ in range(FAULTS[name].weight)] or list(names)
            chance.shuffle(deck)
        step = (deck.pop(),)
        other = {"store": "workers", "workers": "store"}.get(FAULTS[step[0]].side)
        partners = [name for name in deck if FAULTS[name].side == other]
        if partners and left > 1 and chance.random() < overlap:
            deck.remove(partners[0])
            step += (partners[0],)
        steps.append(step)
        left -= len(step)
    return steps


def run(rig, steps, frames=0, announce=lambda line: None):
    """Strike each step under load, keep the load up to `frames` messages, and judge."""
    result = Result(crashes=rig.crashes)
    for number, step in enumerate(steps):
        try:
            seconds = _strike(rig, step, number)
            backlog = _settle(rig)
        except Exception:
            # The run has failed, but what the ledger says of it is still worth having.
            logs = "\n".join(map(_last_words, rig.workers))
            result.mishaps.append(f"{step} did not end: {traceback.format_exc()}{logs}")
            announce(result.mishaps[-1])
            if len(result.mishaps) > 2:
                break
            continue
        result.recoveries.append((step, seconds))
        result.loads.append(os.getloadavg()[0])
        announce(
            f"{number + 1}/{len(steps)} {' + '.join(step)}: recovered in {seconds:.1f} s; "
            f"{rig.load.published:,} published, {backlog:,} to go"
        )
    while rig.load.published < frames:
        rig.load.check()
        time.sleep(0.1)
    announce("comparing")
    result.verdict = rig.finish()
    return result


def _last_words(worker):
    lines = [line for line in worker.output.splitlines() if '"dead letter"' not in line]
    return "\n".join([f"Worker {worker.pid}: {worker.readiness()}", *lines[-10:]])


def _strike(rig, step, number):
    def strike(name):
        chance = random.Random(f"{rig.setup.seed} {number} {name}")
        return FAULTS[name].strike(rig, chance) or time.monotonic()

    with ThreadPoolExecutor() as pool:
        ended = max(pool.map(strike, step))
    time.sleep(_STRAGGLERS_S)
    rig.feed.wait_for_progress()
    return time.monotonic() - ended


def _settle(rig):
    """Wait until every worker is ready and the backlog is small, and return the backlog."""
    rig.load.check()

    def ready():
        rig.replace_crashed()
        return all(worker.ready for worker in rig.workers)

    wait_until(ready, "every worker to be ready", PATIENCE_S, interval=0.1)
    while (backlog := rig.feed.backlog()) > _MOST_BACKLOG_S * rig.setup.rate:
        rig.feed.wait_for_progress()
    return backlog
