"""The one function that the controller and the simulator call."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from history_operator.rollout.policy import Policy, Stage
from history_operator.rollout.samples import PodSample
from history_operator.rollout.state import Action, Decision, Phase, Reason, RolloutState
from history_writer.settings import Mode


@dataclass(frozen=True)
class Memory:
    """The interval being measured. Losing it costs only that interval."""


@dataclass(frozen=True)
class Outcome:
    state: RolloutState
    memory: Memory
    decision: Decision | None
    lag: int | None
    p99_ms: float | None

    @property
    def mode(self) -> Mode:
        return "single" if self.state.stage is Stage.FALLBACK else "batch"

    @property
    def batch_size(self) -> int:
        return self.state.batch_size


def advance(
    policy: Policy,
    state: RolloutState | None,
    memory: Memory | None,
    pods: Sequence[PodSample],
    now: float,
) -> Outcome:
    """Take in one sample of every pod, and say what the workers should run with."""
    size = {Stage.FALLBACK: 1, Stage.FULL: policy.ceiling}.get(policy.stage, policy.ladder[0])
    if state and (state.stage, state.batch_size) == (policy.stage, size):
        return Outcome(state, Memory(), None, None, None)
    time = datetime.fromtimestamp(now, UTC)
    decision = Decision(
        time=time, action=Action.SET, reason=Reason.STARTED, message="Started.", to_size=size
    )
    state = RolloutState(
        stage=policy.stage,
        batch_size=size,
        phase=Phase.DELIVERING,
        reason=decision.reason,
        message=decision.message,
        steps=policy.ladder,
        max_flush_latency_ms=policy.max_flush_latency_ms,
        requested_at=time,
        history=[decision],
    )
    return Outcome(state, Memory(), decision, None, None)
