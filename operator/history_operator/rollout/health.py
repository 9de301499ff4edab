"""The rows of the rule that wait for no interval: faults, and obstacles to measuring."""

from collections.abc import Sequence

from history_operator.rollout.pods import Pod
from history_operator.rollout.policy import Policy
from history_operator.rollout.state import Action, Reason, RolloutState, Verdict, hold
from history_writer.errors import Cause

# Twice what a ConfigMap volume can take.
DELIVERY_DEADLINE_S = 180.0
# A batch that is too much for the store brings it down at once, not minutes later.
OUTAGE_BLAMED_WITHIN_S = 30.0
# After this long at one size, a lone crash is likely to have another cause. A second is not.
PROVEN_AFTER_S = 600.0

_COMING_OR_GOING = (Cause.STARTING, Cause.STOPPING)
_NO_OTHER_CAUSE = ("", Cause.STARTING)


def fault(
    policy: Policy, state: RolloutState, pods: Sequence[Pod], was_down: bool, now: float
) -> Verdict | None:
    """Harm that the size in force has plausibly done. `was_down`: the store was failing already."""
    size, trial = state.batch_size, state.trial
    pods = [pod for pod in pods if not pod.sample.terminating]
    age = now - state.arrived_at.timestamp() if state.arrived_at else 0.0
    just_stepped = trial is not None and age <= max(policy.interval_s, OUTAGE_BLAMED_WITHIN_S)

    def blame(reason: Reason, culprits: list[Pod], what: str) -> Verdict:
        message = f"{len(culprits)} of {len(pods)} workers {what} at batch size {size}"
        return Verdict(Action.ROLL_BACK, reason, message)

    # A step can kill a worker before any scrape has seen the new size.
    exposed = [pod for pod in pods if just_stepped or pod.size in (size, None)]
    crashed = [pod for pod in exposed if pod.crashed and pod.last_reason in _NO_OTHER_CAUSE]
    again = any(now - pod.earlier_crash_at < PROVEN_AFTER_S for pod in pods if pod.earlier_crash_at)
    if crashed and (trial or age < PROVEN_AFTER_S or len(crashed) > 1 or again):
        return blame(Reason.WORKERS_CRASHED, crashed, "crashed")
    if just_stepped and (silent := [pod for pod in pods if pod.silent and pod.was_ready]):
        return blame(Reason.WORKERS_UNREADY, silent, "stopped answering")

    failing = [pod for pod in pods if pod.timed_out or pod.store_down]
    if any(pod.size != size for pod in failing):
        return None
    began_with_step = just_stepped and not was_down
    # An outage brings timeouts too. Those of a size that is too large come between good writes.
    if timed_out := [
        pod
        for pod in failing
        if pod.timed_out
        and (began_with_step or pod.relapsed or (pod.was_ready and pod.serving and not was_down))
    ]:
        return blame(Reason.WRITE_TIMEOUTS, timed_out, "had writes time out")
    if failing and began_with_step and age <= OUTAGE_BLAMED_WITHIN_S:
        return blame(Reason.WORKERS_UNREADY, failing, "lost the store as soon as they wrote")
    return None


def obstacle(policy: Policy, pods: Sequence[Pod], regrouped: bool, now: float) -> Verdict | None:
    """Why the metrics say nothing about the batch size now. `regrouped`: pods came or went."""
    # A pod that has never run, such as one that cannot be scheduled, holds no partitions.
    pods = [pod for pod in pods if pod.has_run]
    if not pods:
        return hold(Reason.NO_WORKERS, "no worker is running")
    staying = [pod for pod in pods if not pod.sample.terminating]

    def some(matching: list[Pod]) -> str:
        return f"{len(matching)} of {len(staying)} workers"

    if down := [pod for pod in staying if pod.store_down or pod.store_failed or pod.timed_out]:
        return hold(Reason.STORE_UNAVAILABLE, f"writes are failing on {some(down)}")
    if crashed := [pod for pod in staying if pod.crashed]:
        return hold(Reason.WORKERS_CRASHED, f"{some(crashed)} crashed")
    unready = [pod for pod in staying if not pod.serving]
    if stuck := [pod for pod in unready if pod.sample.reason not in _COMING_OR_GOING]:
        known = {pod.sample.reason for pod in stuck} & set(Cause)
        why = ", ".join(sorted(known)) or "no answer"
        return hold(Reason.WORKERS_UNREADY, f"{some(stuck)} are not ready ({why})")
    # A pod on a lost node stays terminating long after the group has dropped it.
    leaving = any(pod.sample.terminating and pod.new_flushes for pod in pods)
    if regrouped or unready or leaving or not staying or any(pod.rebalanced for pod in pods):
        return hold(Reason.REBALANCING, "workers are joining or leaving the group")
    if stale := [pod for pod in staying if pod.is_stale(now, policy.stale_after_s)]:
        return hold(Reason.METRICS_MISSING, f"{some(stale)} have given no usable metrics lately")
    return None


def overdue(state: RolloutState, serving: Sequence[Pod], now: float) -> Verdict | None:
    if state.arrived_at or now - state.requested_at.timestamp() <= DELIVERY_DEADLINE_S:
        return None
    late = sum(pod.size != state.batch_size for pod in serving)
    return hold(
        Reason.STEP_NOT_DELIVERED,
        f"{late} of {len(serving)} workers have not taken the size "
        f"in {DELIVERY_DEADLINE_S:.0f} s; check their tuning file",
    )
