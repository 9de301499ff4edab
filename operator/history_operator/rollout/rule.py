"""The one function that the controller and the simulator call."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from history_operator.rollout import health, histogram, transitions, window
from history_operator.rollout.histogram import Counts
from history_operator.rollout.judge import judge, too_slow
from history_operator.rollout.pods import Pod, follow
from history_operator.rollout.policy import Policy, Stage
from history_operator.rollout.samples import PodSample
from history_operator.rollout.state import Action, Decision, Reason, RolloutState, Verdict, instant
from history_operator.rollout.window import Window
from history_writer.settings import Mode

# Scrapes jitter, and an interval should not wait a whole extra scrape for its last milliseconds.
_NEARLY = 0.95
# These two bound a window's memory and the age of its data.
_SNAPSHOTS_PER_INTERVAL = 40
_LONGEST_WINDOW_INTERVALS = 4
# If obstacles keep every interval from ending for this long, latency is guarded without one.
_UNGUARDED_INTERVALS = 3
_RECENT_S = 120.0


@dataclass(frozen=True)
class Memory:
    """The interval being measured. Losing it costs only that interval."""

    time: float
    judged_at: float
    pods: Mapping[str, Pod] = field(default_factory=dict)
    window: Window = ()
    # The latest flushes, whatever happened to the window, and when they were seen.
    recent: tuple[tuple[float, Counts], ...] = ()

    @property
    def serving(self) -> list[Pod]:
        return [pod for pod in self.pods.values() if pod.serving]

    @property
    def recent_flushes(self) -> Counts:
        return histogram.total(counts for _, counts in self.recent)


@dataclass(frozen=True)
class Outcome:
    state: RolloutState
    memory: Memory
    decision: Decision | None
    lag: int | None

    @property
    def mode(self) -> Mode:
        return "single" if self.state.stage is Stage.FALLBACK else "batch"

    @property
    def batch_size(self) -> int:
        return self.state.batch_size

    @property
    def p99_ms(self) -> float | None:
        """Over the last interval, or the last two minutes of a longer one."""
        p99 = histogram.p99(self.memory.recent_flushes)
        return p99 and round(p99, 1)


def advance(
    policy: Policy,
    state: RolloutState | None,
    memory: Memory | None,
    pods: Sequence[PodSample],
    now: float,
) -> Outcome:
    """Take in one sample of every pod, and say what the workers should run with.

    Call it every few seconds with the state and memory that it last returned. It changes
    neither, and makes at most one decision.
    """
    if memory is None or now < memory.time:
        memory = Memory(time=now, judged_at=now)
    elif now - memory.time > 2 * policy.stale_after_s:
        memory = replace(memory, window=())  # Nobody was watching.
    before = memory
    memory = _observe(policy, state, before, pods, now)
    lag = _lag(policy, memory, now)

    if state is None:
        state, decision = transitions.start(policy, now)
        return Outcome(state, memory, decision, lag)
    state, decision = transitions.follow_edits(policy, state, now)
    if decision:
        # These samples stay unseen, so that the next call finds any fault in them.
        if decision.from_size != decision.to_size:
            before = replace(before, window=(), judged_at=now)
        return Outcome(state, before, decision, lag)

    state = _track_delivery(state, memory.serving, now)
    verdict = _check(policy, state, before, memory, now)
    if verdict or not state.arrived_at or policy.stage is not Stage.AUTO:
        memory = replace(memory, window=())
    else:
        state, memory, verdict = _measure(policy, state, memory, now)
    if verdict:
        state, decision = transitions.apply(policy, state, verdict, memory.serving, now)
        if verdict.action is not Action.HOLD:
            memory = replace(memory, judged_at=now)
    else:
        state = transitions.unobstructed(policy, state)
    return Outcome(state, memory, decision, lag)


def _observe(
    policy: Policy,
    state: RolloutState | None,
    memory: Memory,
    samples: Sequence[PodSample],
    now: float,
) -> Memory:
    pods = follow(memory.pods, samples, state.trial.pods if state and state.trial else (), now)
    since = now - min(policy.interval_s, _RECENT_S)
    recent = [entry for entry in memory.recent if entry[0] > since]
    if flushes := [pod.new_flushes for pod in pods.values() if pod.new_flushes]:
        recent.append((now, histogram.total(flushes)))
    return Memory(now, memory.judged_at, pods, memory.window, tuple(recent))


def _lag(policy: Policy, memory: Memory, now: float) -> int | None:
    """Unready workers count, as lag rises while the store is down. A part of the sum does not."""
    lags = []
    for pod in memory.pods.values():
        if pod.readings and not pod.is_stale(now, policy.stale_after_s):
            lags.append(pod.readings.lag)
        elif pod.serving:
            return None
    return int(sum(lags)) if lags else None


def _track_delivery(state: RolloutState, serving: Sequence[Pod], now: float) -> RolloutState:
    sizes = {pod.size for pod in serving}
    if not state.arrived_at and sizes == {state.batch_size}:
        return state.model_copy(update={"arrived_at": instant(now)})
    if state.arrived_at and sizes - {state.batch_size, None}:
        return state.model_copy(update={"arrived_at": None, "requested_at": instant(now)})
    return state


def _check(
    policy: Policy, state: RolloutState, before: Memory, memory: Memory, now: float
) -> Verdict | None:
    """Everything that is decided without a finished interval."""
    if policy.stage is not Stage.AUTO and state.arrived_at:
        return None
    pods, serving = list(memory.pods.values()), memory.serving
    guarded = policy.stage is Stage.AUTO and state.batch_size > policy.ladder[0]
    was_down = any(pod.store_down for pod in before.pods.values())
    if guarded and (fault := health.fault(policy, state, pods, was_down, now)):
        return fault
    group = {pod.sample.uid for pod in serving}
    regrouped = bool(before.window) and group != before.window[-1].pods
    verdict = health.obstacle(policy, pods, regrouped, now) or health.overdue(state, serving, now)
    unguarded_s = now - memory.judged_at
    if guarded and verdict and unguarded_s > _UNGUARDED_INTERVALS * policy.interval_s:
        outage = any(pod.store_down for pod in pods)
        return (None if outage else too_slow(policy, memory.recent_flushes)) or verdict
    return verdict


def _measure(
    policy: Policy, state: RolloutState, memory: Memory, now: float
) -> tuple[RolloutState, Memory, Verdict | None]:
    """Add a snapshot to the window if every pod has answered, and judge it once it is whole."""
    serving, interval = memory.serving, memory.window
    if not all(pod.readings and pod.readings is pod.sample.readings for pod in serving):
        return state, memory, None
    latest = window.snapshot(serving)
    if interval and latest.time - interval[-1].time < policy.interval_s / _SNAPSHOTS_PER_INTERVAL:
        return state, memory, None
    oldest = now - _LONGEST_WINDOW_INTERVALS * policy.interval_s
    interval = (*(each for each in interval if each.time >= oldest), latest)

    verdict = None
    if window.span(interval) >= _NEARLY * policy.interval_s:
        verdict = judge(policy, state, interval, now)
    if verdict and verdict.reason is not Reason.TOO_FEW_SAMPLES:
        state = state.model_copy(update={"trial": None}) if state.trial else state
        memory = replace(memory, judged_at=now)
        # A backlog that began in this interval is acted on as soon as it has lasted a whole one.
        begun = verdict.reason is Reason.NO_BACKLOG
        interval = (window.backlogged(interval, state.batch_size) if begun else ()) or (latest,)
    return state, replace(memory, window=interval), verdict
