"""Marks a run against the model's own truth, with none of the rule's code."""

from collections import Counter
from dataclasses import dataclass

from history_operator.rollout import Action
from history_operator.simulation.run import Moment, Run

BACKLOG_S = 5


@dataclass(frozen=True)
class Score:
    """The first four describe the last third of the run; the counts, all of it."""

    settled_size: int
    # The step that stores most among those that keep p99 within the bound and crash nothing.
    best_size: int
    lasting_backlog: bool
    # Frames stored, as a share of what the best size would have stored. Probing counts against it.
    throughput_ratio: float | None
    steps_up: int
    steps_up_without_data: int
    rollbacks: int
    needless_rollbacks: int
    steps_back: int
    needless_steps_back: int


def score(run: Run) -> Score:
    end = last_third(run)
    best = best_size(run, end)
    lasting = all(moment.lag > BACKLOG_S * moment.arrivals for moment in end)
    possible = sum(moment.capacity[best] for moment in end)
    stored = sum(moment.throughput for moment in end)
    counts: Counter[Action] = Counter()
    wrong: Counter[Action] = Counter()
    for time, decision in run.decisions:
        if not decision.from_size or decision.action in (Action.SET, Action.HOLD):
            continue
        size, store = decision.from_size, run.scenario.store
        before = [m for m in run.moments if time - 0.9 * run.policy.interval_s <= m.time <= time]
        counts[decision.action] += 1
        if decision.action is Action.STEP_UP:
            wrong[decision.action] += not _was_observed(before, size)
        elif _is_safe(run, before, size):
            lower = max(step for step in run.policy.ladder if step < size)
            wrong[decision.action] += store.rows_per_second(size) > store.rows_per_second(lower)
    return Score(
        settled_size=Counter(moment.batch_size for moment in end).most_common(1)[0][0],
        best_size=best,
        lasting_backlog=lasting,
        throughput_ratio=round(stored / possible, 3) if lasting and possible else None,
        steps_up=counts[Action.STEP_UP],
        steps_up_without_data=wrong[Action.STEP_UP],
        rollbacks=counts[Action.ROLL_BACK],
        needless_rollbacks=wrong[Action.ROLL_BACK],
        steps_back=counts[Action.STEP_BACK],
        needless_steps_back=wrong[Action.STEP_BACK],
    )


def last_third(run: Run) -> list[Moment]:
    return run.moments[len(run.moments) * 2 // 3 :]


def best_size(run: Run, moments: list[Moment]) -> int:
    safe = [size for size in run.policy.ladder if _is_safe(run, moments, size)]
    return max(safe, key=run.scenario.store.rows_per_second, default=run.policy.ladder[0])


def _is_safe(run: Run, moments: list[Moment], size: int) -> bool:
    slow = sum(moment.capacity[size] * moment.slow_share[size] for moment in moments)
    within_bound = slow <= 0.01 * sum(moment.capacity[size] for moment in moments)
    return within_bound and size <= run.scenario.crashes_above


def _was_observed(moments: list[Moment], size: int) -> bool:
    """Whether every worker ran this size, visibly, and something was stored."""
    seen = all(m.worker_sizes == {size} and not m.metrics_missing for m in moments)
    return seen and any(moment.throughput for moment in moments)
