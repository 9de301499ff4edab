"""What happens to a fleet, drawn from a seed. Nothing here depends on what the rule decides."""

import math
from dataclasses import dataclass, replace
from enum import StrEnum
from random import Random

# A pod runs one consumer, and so two writer processes.
WRITERS_PER_POD = 2
DURATION_S = 7200.0
_REFERENCE_SIZES = (100, 200, 350, 500)


class Kind(StrEnum):
    SURGE = "surge"
    QUIET_NIGHT = "quiet-night"
    SLOW_STORE = "slow-store"
    MIDDLE_BEST = "middle-best"
    POD_CHURN = "pod-churn"
    OUTAGE = "outage"
    CRASHING_STEP = "crashing-step"


@dataclass(frozen=True)
class Period:
    start: float = 0.0
    end: float = 0.0

    def __contains__(self, time: float) -> bool:
        return self.start <= time < self.end


@dataclass(frozen=True)
class Store:
    """The mean time of a flush: a fixed cost, a cost per row, and a penalty past some size."""

    ms_at_100: float
    fixed_share: float
    # Of the log-logistic spread of flush times: p99 is 99 ** (1 / shape) times the median.
    shape: float
    knee: float = math.inf
    penalty: float = 0.0

    def flush_ms(self, rows: float) -> float:
        linear = self.ms_at_100 * (self.fixed_share + (1 - self.fixed_share) * rows / 100)
        return linear * math.pow(max(1.0, rows / self.knee), self.penalty)

    def rows_per_second(self, size: int) -> float:
        """Of one pod with a backlog."""
        return WRITERS_PER_POD * size * 1000 / self.flush_ms(size)


@dataclass(frozen=True)
class Noise:
    # The store's speed wanders, so that neighbouring intervals differ at one size.
    drift: float
    drift_s: float
    jitter: float
    seconds_between_stalls: float
    failed_scrapes: float


@dataclass(frozen=True)
class Scenario:
    kind: Kind
    seed: int
    duration_s: float
    workers: int
    store: Store
    noise: Noise
    # Frames a second as (time, rate), joined by straight lines.
    traffic: tuple[tuple[float, float], ...]
    initial_lag: float
    slowest_delivery_s: float
    no_metrics: Period
    slow: Period = Period()
    slowdown: float = 1.0
    outage: Period = Period()
    # Whether the store hangs in an outage, so that writes time out, or refuses connections.
    outage_hangs: bool = False
    seconds_between_churn: float = math.inf
    crashes_above: float = math.inf


def draw(
    kind: Kind,
    seed: int,
    duration_s: float = DURATION_S,
    workers: int | None = None,
    ms_at_100: float | None = None,
) -> Scenario:
    """One-off events begin in the first half, so that the last third shows where a rule settles."""
    rng = Random(f"{kind}/{seed}")
    uniform = rng.uniform

    def log_uniform(low: float, high: float) -> float:
        return low * math.pow(high / low, rng.random())

    def period(shortest: float, longest: float) -> Period:
        start = uniform(0.02, 0.35) * duration_s
        return Period(start, start + uniform(shortest, longest) * duration_s)

    drawn_workers, drawn_ms = rng.randint(2, 5), log_uniform(10, 80)
    workers = workers or drawn_workers
    store = Store(ms_at_100 or drawn_ms, fixed_share=uniform(0.25, 0.75), shape=uniform(5, 10))
    if kind is Kind.MIDDLE_BEST:
        store = replace(store, knee=uniform(170, 370), penalty=uniform(0.4, 1.2))
    capacity = workers * max(map(store.rows_per_second, _REFERENCE_SIZES))
    busy = uniform(0.8, 1.4) * capacity
    scenario = Scenario(
        kind=kind,
        seed=seed,
        duration_s=duration_s,
        workers=workers,
        store=store,
        noise=Noise(
            drift=uniform(0.02, 0.10),
            drift_s=log_uniform(60, 900),
            jitter=uniform(0.03, 0.12),
            seconds_between_stalls=log_uniform(120, 1200),
            failed_scrapes=uniform(0, 0.03),
        ),
        traffic=((0, busy),),
        # Some fleets begin behind, so that their backlog lasts even while it falls.
        initial_lag=uniform(0.1, 0.5) * duration_s * capacity * (rng.random() < 0.3),
        slowest_delivery_s=uniform(2, 90),
        no_metrics=period(0.02, 0.1) if rng.random() < 0.3 else Period(),
    )
    match kind:
        case Kind.SURGE:
            calm = uniform(0.2, 0.7) * workers * store.rows_per_second(100)
            surge = period(0.1, 0.2) if rng.random() < 0.3 else period(1, 1)
            times = (surge.start, surge.start + 30, surge.end, surge.end + 300)
            traffic = tuple(zip(times, (calm, busy, busy, calm), strict=True))
            return replace(scenario, traffic=traffic, initial_lag=0)
        case Kind.QUIET_NIGHT:
            night, dawn = log_uniform(0.05, 200), uniform(0.2, 0.35) * duration_s
            day = busy if rng.random() < 0.7 else 0.3 * busy
            traffic = ((dawn, night), (dawn + 0.15 * duration_s, day))
            return replace(scenario, traffic=traffic, initial_lag=0)
        case Kind.SLOW_STORE:
            slow = period(0.03, 0.15) if rng.random() < 0.5 else period(1, 1)
            return replace(scenario, slow=slow, slowdown=uniform(2, 6))
        case Kind.POD_CHURN:
            return replace(scenario, seconds_between_churn=uniform(240, 900))
        case Kind.OUTAGE:
            return replace(scenario, outage=period(0.02, 0.1), outage_hangs=rng.random() < 0.5)
        case Kind.CRASHING_STEP:
            return replace(scenario, crashes_above=uniform(150, 480))
        case Kind.MIDDLE_BEST:
            return scenario
