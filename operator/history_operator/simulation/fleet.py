"""A model of the broker, the workers and the store, seen only as the operator sees them."""

import math
from dataclasses import dataclass, field
from itertools import pairwise
from operator import add
from random import Random

from history_operator.rollout import PodSample, Readings
from history_operator.rollout.histogram import BOUNDS_MS
from history_operator.simulation.scenarios import WRITERS_PER_POD, Scenario
from history_writer.errors import Cause

BATCH_WAIT_S = 0.1
TIMEOUT_S = 5.0
# Messages are committed a little after they are stored, and count as lag until then.
COMMIT_DELAY_S = 0.5


@dataclass
class Counters:
    flushes: list[float] = field(default_factory=lambda: [0] * len(BOUNDS_MS))
    rows: float = 0
    full_batch_rows: float = 0
    full_batch_ms: float = 0
    timeouts: float = 0
    store_errors: float = 0
    rebalances: float = 0


@dataclass
class Worker:
    uid: str
    speed: float
    size: int
    ready_at: float
    restarts: int = 0
    deliveries: list[tuple[float, int]] = field(default_factory=list)
    counters: Counters = field(default_factory=Counters)


class Fleet:
    def __init__(self, scenario: Scenario, size: int) -> None:
        self.scenario = scenario
        self.time = 0.0
        self.backlog = scenario.initial_lag
        self.arrivals = self.throughput = 0.0
        self.size = size
        self._rng = Random(f"{scenario.kind}/{scenario.seed}/fleet")
        self._drift = self._rng.gauss(0, scenario.noise.drift)
        self._rebalancing_until = 0.0
        self._started = 0
        # The conditions of the last step.
        self._slowness = self._working_share = 1.0
        self._seconds = self._stall_s = 0.0
        self.workers = [self._new_worker(ready_at=0) for _ in range(scenario.workers)]

    @property
    def lag(self) -> float:
        return self.backlog + self.throughput * COMMIT_DELAY_S

    @property
    def running(self) -> list[Worker]:
        return [worker for worker in self.workers if worker.ready_at <= self.time]

    def configure(self, size: int) -> None:
        """Send a size on its way. Each kubelet delivers it in its own time, but in order."""
        if size != self.size:
            self.size = size
            for worker in self.workers:
                delay = self._rng.uniform(0.2, 1) * self.scenario.slowest_delivery_s
                worker.deliveries.append((self.time + delay, size))

    def capacity(self, size: int) -> float:
        """The frames a second that this size would have stored in the last step, with a backlog."""
        speed = sum(worker.speed for worker in self.running) * self._working_share
        return speed * self.scenario.store.rows_per_second(size) / self._slowness

    def share_slower_than(self, bound_ms: float, size: int) -> float:
        """Of the full batches that this size would have written in the last step."""
        slow = total = 0.0
        for worker in self.running:
            flush_ms = self.scenario.store.flush_ms(size) * self._slowness / worker.speed
            count = max(1.0, self._seconds * self._working_share * 1000 / flush_ms)
            [faster] = self._shares(flush_ms, (bound_ms,))
            stalled = self._stall_s > 0 and flush_ms + self._stall_s * 1000 > bound_ms
            slow += (count - stalled) * (1 - faster) + stalled
            total += count
        return slow / total if total else 0.0

    def step(self, seconds: float) -> None:
        scenario, rng, noise = self.scenario, self._rng, self.scenario.noise
        self.time += seconds
        if rng.random() < seconds / scenario.seconds_between_churn:
            self._churn()
        memory = math.exp(-seconds / noise.drift_s)
        self._drift = memory * self._drift + rng.gauss(0, noise.drift * math.sqrt(1 - memory**2))
        running = self.running
        # The workers share one store, so twice as many do not store twice as much.
        crowding = math.sqrt(max(1, len(running)) / scenario.workers)
        self._slowness = math.exp(self._drift + rng.gauss(0, noise.jitter)) * crowding
        self._slowness *= scenario.slowdown if self.time in scenario.slow else 1
        stalls = rng.random() < seconds / noise.seconds_between_stalls
        self._seconds = seconds
        self._stall_s = min(seconds, rng.uniform(0.3, 3)) if stalls else 0
        stopped = self.time < self._rebalancing_until or self.time in scenario.outage
        self._working_share = 0 if stopped else 1 - self._stall_s / seconds

        self.arrivals = self._traffic() * math.exp(rng.gauss(0, noise.jitter))
        self.backlog += self.arrivals * seconds
        stored = 0.0
        for worker in running:
            while worker.deliveries and worker.deliveries[0][0] <= self.time:
                worker.size = worker.deliveries.pop(0)[1]
            if self.time in scenario.outage:
                self._fail(worker.counters, seconds)
            elif not stopped:
                stored += self._write(worker, self.backlog / len(running))
        self.backlog = max(0, self.backlog - stored)
        self.throughput = stored / seconds

    def scrape(self, now: float) -> list[PodSample]:
        lag = self.lag / max(1, len(self.running))
        reason = Cause.STORE_UNAVAILABLE if self.time in self.scenario.outage else ""
        blind = self.time in self.scenario.no_metrics
        samples = []
        for worker in self.workers:
            up = worker.ready_at <= self.time
            answers = up and not blind and self._rng.random() >= self.scenario.noise.failed_scrapes
            samples.append(
                PodSample(
                    uid=worker.uid,
                    time=now,
                    ready=up and not reason,
                    reason=reason if up else "",
                    restarts=worker.restarts,
                    readings=_readings(worker, lag) if answers else None,
                )
            )
        return samples

    def _traffic(self) -> float:
        points = self.scenario.traffic
        for (start, low), (end, high) in pairwise(points):
            if start <= self.time < end:
                return low + (high - low) * (self.time - start) / (end - start)
        return points[0 if self.time < points[0][0] else -1][1]

    def _write(self, worker: Worker, waiting: float) -> float:
        seconds, stall_s = self._seconds, self._stall_s
        store, counters = self.scenario.store, worker.counters
        slowness = self._slowness / worker.speed
        writer_ms = WRITERS_PER_POD * (seconds - stall_s) * 1000
        # A batch is cut when its wait is over and a writer is free, so it grows with the load.
        batch = min(worker.size, max(1.0, waiting / seconds * BATCH_WAIT_S))
        while (
            batch < worker.size and waiting * store.flush_ms(batch) * slowness > writer_ms * batch
        ):
            batch = min(worker.size, batch * 1.25)
        if batch > self.scenario.crashes_above:
            self._crash(worker)
            return 0
        flush_ms = store.flush_ms(batch) * slowness
        count = int(min(waiting / batch, writer_ms / flush_ms) + self._rng.random())
        stalled = min(count, WRITERS_PER_POD) if stall_s else 0

        rounding = self._rng.random()
        counts = [int((count - stalled) * s + rounding) for s in self._shares(flush_ms, BOUNDS_MS)]
        if stalled:
            late = [stalled * (bound >= flush_ms + stall_s * 1000) for bound in BOUNDS_MS]
            counts = list(map(add, counts, late))
        counters.flushes = list(map(add, counters.flushes, counts))
        counters.rows += count * batch
        if batch == worker.size:
            counters.full_batch_rows += count * batch
            counters.full_batch_ms += count * flush_ms + stalled * stall_s * 1000
        return count * batch

    def _shares(self, mean_ms: float, bounds: tuple[float, ...]) -> list[float]:
        """The share of flushes at or under each bound."""
        shape = self.scenario.store.shape
        median = mean_ms * math.sin(math.pi / shape) / (math.pi / shape)
        return [1 / (1 + (median / bound) ** shape) for bound in bounds]

    def _fail(self, counters: Counters, seconds: float) -> None:
        if self.scenario.outage_hangs:
            counters.timeouts += int(seconds / TIMEOUT_S + self._rng.random())
        else:
            counters.store_errors += 1

    def _churn(self) -> None:
        """A pod is replaced, added or removed, or crashes for a reason of its own."""
        rng, usual = self._rng, self.scenario.workers
        event = rng.choices(("replace", "add", "remove", "crash"), (5, 2, 2, 1))[0]
        if event == "crash":
            self._crash(rng.choice(self.workers))
            return
        grow = event == "add" and len(self.workers) < usual + 2
        shrink = event == "remove" and len(self.workers) > max(1, usual - 1)
        if not grow:
            self.workers.pop(rng.randrange(len(self.workers)))
        if not shrink:
            self.workers.append(self._new_worker(self.time + rng.uniform(5, 30)))
        self._rebalance()

    def _crash(self, worker: Worker) -> None:
        worker.restarts += 1
        worker.counters = Counters()
        worker.ready_at = self.time + self._rng.uniform(10, 20)
        self._rebalance()

    def _rebalance(self) -> None:
        self._rebalancing_until = self.time + self._rng.uniform(3, 20)
        for worker in self.workers:
            worker.counters.rebalances += 1

    def _new_worker(self, ready_at: float) -> Worker:
        self._started += 1
        return Worker(f"pod-{self._started}", self._rng.uniform(0.9, 1.1), self.size, ready_at)


def _readings(worker: Worker, lag: float) -> Readings:
    counters = worker.counters
    return Readings(
        batch_size=worker.size,
        lag=int(lag),
        flush_buckets=tuple(zip(BOUNDS_MS, counters.flushes, strict=True)),
        rows=int(counters.rows),
        full_batch_rows=counters.full_batch_rows,
        full_batch_ms=counters.full_batch_ms,
        timeouts=counters.timeouts,
        store_errors=counters.store_errors,
        rebalances=counters.rebalances,
    )
