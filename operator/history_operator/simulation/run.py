"""Plays a scenario against the rule, in the controller's place, and keeps what happened."""

from dataclasses import dataclass

from history_operator.rollout import Decision, Policy, advance
from history_operator.simulation.fleet import Fleet
from history_operator.simulation.scenarios import Scenario


@dataclass(frozen=True, slots=True)
class Moment:
    time: float
    batch_size: int
    lag: float
    arrivals: float
    throughput: float
    p99_ms: float | None
    decision: Decision | None
    # The rest is the model's own truth, which the rule never sees.
    worker_sizes: set[int]
    metrics_missing: bool
    capacity: dict[int, float]
    slow_share: dict[int, float]


@dataclass(frozen=True)
class Run:
    policy: Policy
    scenario: Scenario
    moments: list[Moment]

    @property
    def decisions(self) -> list[tuple[float, Decision]]:
        return [(moment.time, moment.decision) for moment in self.moments if moment.decision]


def play(policy: Policy, scenario: Scenario) -> Run:
    """The clock starts at the epoch, so a decision's time of day is the time into the run."""
    outcome = advance(policy, None, None, [], 0)
    fleet = Fleet(scenario, outcome.batch_size)
    bound = policy.max_flush_latency_ms
    moments = []
    while True:
        moments.append(
            Moment(
                time=fleet.time,
                batch_size=outcome.batch_size,
                lag=fleet.lag,
                arrivals=fleet.arrivals,
                throughput=fleet.throughput,
                p99_ms=outcome.p99_ms,
                decision=outcome.decision,
                worker_sizes={worker.size for worker in fleet.running},
                metrics_missing=fleet.time in scenario.no_metrics,
                capacity={size: fleet.capacity(size) for size in policy.ladder},
                slow_share={size: fleet.share_slower_than(bound, size) for size in policy.ladder},
            )
        )
        if fleet.time >= scenario.duration_s:
            return Run(policy, scenario, moments)
        fleet.step(policy.sample_every_s)
        samples = fleet.scrape(fleet.time)
        outcome = advance(policy, outcome.state, outcome.memory, samples, fleet.time)
        fleet.configure(outcome.batch_size)
