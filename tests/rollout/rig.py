"""A fleet without noise, which does exactly what a test tells it, on a fake clock."""

from dataclasses import dataclass, field, replace

from history_operator.rollout import Action, PodSample, Policy, Readings, RolloutState, advance
from history_operator.rollout.histogram import BOUNDS_MS

START = 1_800_000_000.0
INTERVAL = Policy().interval_s


@dataclass
class FakePod:
    uid: str
    size: int
    ready: bool = True
    reason: str = ""
    restarts: int = 0
    terminating: bool = False
    answers: bool = True
    takes_config: bool = True
    # Values that replace the true ones in its readings.
    reports: dict = field(default_factory=dict)

    def __post_init__(self):
        self.reset_counters()

    def reset_counters(self):
        self.flushes = dict.fromkeys(BOUNDS_MS, 0)
        self.rows = self.full_batch_rows = self.full_batch_ms = 0
        self.timeouts = self.writer_crashes = self.store_errors = self.rebalances = 0

    def crash(self):
        self.restarts += 1
        self.reset_counters()

    def flush(self, count, rows, ms):
        for bound in self.flushes:
            self.flushes[bound] += count * (ms <= bound)
        self.rows += count * rows
        if rows == self.size:
            self.full_batch_rows += count * rows
            self.full_batch_ms += count * ms

    def sample(self, now, lag):
        counters = ("rows", "full_batch_rows", "full_batch_ms", "timeouts", "writer_crashes")
        readings = Readings(
            batch_size=self.size,
            lag=lag,
            flush_buckets=tuple(self.flushes.items()),
            **{name: getattr(self, name) for name in (*counters, "store_errors", "rebalances")},
        )
        return PodSample(
            uid=self.uid,
            time=now,
            ready=self.ready,
            reason=self.reason,
            restarts=self.restarts,
            terminating=self.terminating,
            readings=replace(readings, **self.reports) if self.answers else None,
        )


class Rig:
    """By default three pods face a growing backlog, and every larger batch is faster."""

    def __init__(self, **policy):
        self.policy = Policy(**policy)
        self.now = START
        self.lag, self.lag_per_second = 3e9, 3000
        self.flush_ms = lambda size: 20 + size / 10
        self.busy = 1.0
        self.fill = 1.0
        self.pods = []
        self.decisions = []
        self.state = self.memory = None
        self.call()
        self.pods = [FakePod(f"pod-{n}", self.size) for n in range(3)]

    @property
    def size(self):
        return self.state.batch_size

    @property
    def sizes(self):
        return [each.to_size for each in self.decisions if each.to_size != each.from_size]

    @property
    def last(self):
        return self.decisions[-1].action, self.decisions[-1].reason

    @property
    def retreats(self):
        return [d for d in self.decisions if d.action in (Action.ROLL_BACK, Action.STEP_BACK)]

    def samples(self):
        return [pod.sample(self.now, self.lag / len(self.pods)) for pod in self.pods]

    def call(self, samples=None):
        samples = self.samples() if samples is None else samples
        self.outcome = advance(self.policy, self.state, self.memory, samples, self.now)
        self.state, self.memory = self.outcome.state, self.outcome.memory
        if self.outcome.decision:
            self.decisions.append(self.outcome.decision)

    def tick(self):
        seconds = self.policy.sample_every_s
        self.now += seconds
        self.lag = max(0, self.lag + self.lag_per_second * seconds)
        for pod in self.pods:
            if pod.takes_config:
                pod.size = self.size
            if pod.ready:
                rows = round(pod.size * self.fill)
                ms = self.flush_ms(rows)
                pod.flush(self.busy * seconds * 1000 / ms, rows, ms)
        self.call()

    def run(self, seconds):
        for _ in range(round(seconds / self.policy.sample_every_s)):
            self.tick()

    def until(self, condition):
        """Return the seconds that it took."""
        start = self.now
        while not condition():
            assert self.now - start < 100 * self.policy.interval_s, self.state.message
            self.tick()
        return self.now - start

    def step_to(self, size):
        """Stop as soon as the size is chosen, before any pod has it."""
        self.until(lambda: self.size == size)
        return self

    def settle_at(self, size):
        self.until(lambda: self.size == size and self.state.trial is None)
        return self

    def edit(self, **changes):
        self.policy = replace(self.policy, **changes)
        self.call()

    def no_backlog(self):
        self.lag, self.lag_per_second = 300, 0

    def set_pods(self, **fields):
        for pod in self.pods:
            for name, value in fields.items():
                setattr(pod, name, value)

    def store_down(self, hangs=False):
        self.set_pods(ready=False, reason="StoreUnavailable")
        for pod in self.pods:
            pod.timeouts += hangs
            pod.store_errors += not hangs

    def store_up(self):
        self.set_pods(ready=True, reason="")

    def restart_operator(self):
        stored = self.state.model_dump_json(by_alias=True, exclude_none=True)
        self.state, self.memory = RolloutState.model_validate_json(stored), None
