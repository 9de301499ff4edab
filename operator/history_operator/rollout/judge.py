"""The rows of the rule that judge a whole interval."""

from math import hypot

from history_operator.rollout import cooldown, histogram, window
from history_operator.rollout.histogram import Counts
from history_operator.rollout.policy import Policy
from history_operator.rollout.state import (
    Action,
    Figures,
    Reason,
    RolloutState,
    Trial,
    Verdict,
    hold,
)
from history_operator.rollout.window import Window

MIN_FLUSHES = 20
# In a small sample p99 is the slowest flush, and one hiccup should not undo a rollout.
MIN_SLOW_FLUSHES = 3
ROW_LATENCY_RISE = 1.5
MIN_GAIN = 0.02
MIN_GAIN_ON_RETRY = 0.06
# A close call, on throughput or on p99, is measured for this long before it is made.
PATIENCE_INTERVALS = 2


def judge(policy: Policy, state: RolloutState, interval: Window, now: float) -> Verdict | None:
    """Decide on a window of at least one interval, or return None to go on measuring."""
    figures = window.measure(interval, state.batch_size)
    flushes = window.flushes(interval)
    may_wait = figures.seconds < PATIENCE_INTERVALS * policy.interval_s
    if verdict := too_slow(policy, flushes, figures):
        p98 = histogram.ranked(flushes, 0.98 * flushes[-1]) or 0
        return None if may_wait and p98 <= policy.max_flush_latency_ms else verdict
    if figures.flushes < MIN_FLUSHES or (figures.p99_ms or 0) > policy.max_flush_latency_ms:
        return hold(Reason.TOO_FEW_SAMPLES, "too few batches were written to judge", figures)
    if trial := state.trial:
        needed = _gain_needed(state, trial.baseline, figures)
        verdict = _regression(trial, figures, needed)
        if may_wait and _is_close(trial.baseline, figures, needed):
            return None
        if verdict:
            return verdict
    return _next_step(policy, state, figures, now)


def too_slow(policy: Policy, flushes: Counts, figures: Figures | None = None) -> Verdict | None:
    bound, count = policy.max_flush_latency_ms, flushes[-1]
    rank = min(0.99 * count, count - MIN_SLOW_FLUSHES + 0.5)
    if (histogram.ranked(flushes, rank) or 0) <= bound:
        return None
    message = f"p99 of {histogram.p99(flushes):,.0f} ms is over the bound of {bound:,g} ms"
    return Verdict(Action.ROLL_BACK, Reason.LATENCY_OVER_BOUND, message, figures)


def _regression(trial: Trial, after: Figures, gain_needed: float) -> Verdict | None:
    before = trial.baseline

    def back(action: Action, reason: Reason, message: str) -> Verdict:
        return Verdict(action, reason, message, after, before)

    if after.pods != before.pods:
        if after.backlog and not _is_draining(after):
            message = f"the fleet went from {before.pods} to {after.pods} workers during the step"
            return back(Action.STEP_BACK, Reason.NOT_COMPARABLE, message)
        return None
    if before.ms_per_row and after.ms_per_row:
        rise = after.ms_per_row / before.ms_per_row
        margin = hypot(before.ms_per_row_margin or 0, after.ms_per_row_margin or 0)
        if rise > ROW_LATENCY_RISE * (1 + margin):
            message = f"a frame takes {rise:.1f} times as long as at {trial.from_size}"
            return back(Action.ROLL_BACK, Reason.ROW_LATENCY_ROSE, message)
    if after.backlog and (gain := _gain(before, after)) < gain_needed:
        message = f"throughput changed by {gain:+.0%} from {trial.from_size}, with a backlog"
        return back(Action.STEP_BACK, Reason.NO_GAIN, message)
    return None


def _gain_needed(state: RolloutState, before: Figures, after: Figures) -> float:
    # A step is retried until it passes and is then kept, so in the end noise alone would pass it.
    if any((c.size, c.reason) == (state.batch_size, Reason.NO_GAIN) for c in state.cooldowns):
        return MIN_GAIN_ON_RETRY
    # A falling backlog excuses a step that gains nothing, but not one that clearly loses.
    return -MIN_GAIN - _margin(before, after) if _is_draining(after) else MIN_GAIN


def _gain(before: Figures, after: Figures) -> float:
    return after.rows_per_second / max(0.1, before.rows_per_second) - 1


def _margin(before: Figures, after: Figures) -> float:
    return hypot(before.rows_per_second_margin, after.rows_per_second_margin)


def _is_close(before: Figures, after: Figures, gain_needed: float) -> bool:
    comparable = after.backlog and after.pods == before.pods
    return comparable and abs(_gain(before, after) - gain_needed) < _margin(before, after)


def _is_draining(figures: Figures) -> bool:
    return figures.lag_per_second < -0.02 * figures.rows_per_second


def _next_step(policy: Policy, state: RolloutState, figures: Figures, now: float) -> Verdict:
    larger = [step for step in policy.ladder if step > state.batch_size]
    if policy.paused:
        return hold(Reason.PAUSED, "the rollout is paused", figures)
    if not larger:
        return hold(Reason.AT_CEILING, "this is the last step", figures)
    if not figures.backlog:
        return hold(Reason.NO_BACKLOG, "no backlog has lasted a whole interval", figures)
    if wait := cooldown.blocking(state.cooldowns, larger[0], now):
        message = f"{wait.size} failed and may be tried again at {wait.until:%H:%M:%S} UTC"
        return hold(Reason.COOLING_DOWN, message, figures)
    return Verdict(Action.STEP_UP, Reason.BACKLOG, "there is a backlog", figures)
