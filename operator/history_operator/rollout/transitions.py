"""Applies edits of the spec and verdicts of the rule to the state, and records the decisions."""

from collections.abc import Sequence
from typing import Any

from history_operator.rollout import cooldown
from history_operator.rollout.pods import Pod
from history_operator.rollout.policy import Policy, Stage
from history_operator.rollout.state import (
    HISTORY_LENGTH,
    Action,
    Decision,
    Phase,
    Reason,
    RolloutState,
    Trial,
    Verdict,
    hold,
    instant,
)

Change = tuple[RolloutState, Decision | None]

_PHASE_OF_HOLD = {
    Reason.NO_BACKLOG: Phase.STEADY,
    Reason.AT_CEILING: Phase.STEADY,
    Reason.COOLING_DOWN: Phase.COOLING_DOWN,
    Reason.RESUMED: Phase.MEASURING,
}
_WORDING = {
    Action.SET: "Set to",
    Action.STEP_UP: "Up to",
    Action.STEP_BACK: "Back to",
    Action.ROLL_BACK: "Rolled back to",
    Action.HOLD: "Holding at",
}


def start(policy: Policy, now: float) -> Change:
    size = _size_for(policy, 0)
    blank = RolloutState(
        stage=policy.stage,
        batch_size=size,
        phase=Phase.DELIVERING,
        reason=Reason.STARTED,
        message="",
        steps=policy.ladder,
        max_flush_latency_ms=policy.max_flush_latency_ms,
        requested_at=instant(now),
    )
    verdict = Verdict(Action.SET, Reason.STARTED, f"the stage is {policy.stage}")
    return _record(policy, blank, verdict, size, now)


def follow_edits(policy: Policy, state: RolloutState, now: float) -> Change:
    """Make the state agree with the spec. An edit applies at once, paused or not."""
    edited = (policy.stage, policy.ladder, policy.max_flush_latency_ms)
    if edited != (state.stage, state.steps, state.max_flush_latency_ms):
        return _edit(policy, state, now)
    if policy.stage is Stage.AUTO and policy.paused != (state.phase is Phase.PAUSED):
        paused = hold(Reason.PAUSED, "the rollout is paused")
        verdict = paused if policy.paused else hold(Reason.RESUMED, "the rollout is resumed")
        return _record(policy, state, verdict, state.batch_size, now)
    if (cooldowns := cooldown.remembered(state.cooldowns, policy, now)) != state.cooldowns:
        state = state.model_copy(update={"cooldowns": cooldowns})
    return state, None


def _edit(policy: Policy, state: RolloutState, now: float) -> Change:
    size = _size_for(policy, state.batch_size)
    restaged = policy.stage is not state.stage
    # A new stage or a looser bound asks for another try. New steps leave old failures valid.
    forgiven = restaged or policy.max_flush_latency_ms > state.max_flush_latency_ms
    comparable = not restaged and state.trial and state.trial.from_size in policy.ladder
    edited = state.model_copy(
        update={
            "stage": policy.stage,
            "steps": policy.ladder,
            "max_flush_latency_ms": policy.max_flush_latency_ms,
            "cooldowns": [] if forgiven else [c for c in state.cooldowns if c.size > size],
            "trial": state.trial if comparable else None,
        }
    )
    if restaged:
        verdict = Verdict(Action.SET, Reason.STAGE_CHANGED, f"the stage is now {policy.stage}")
    elif policy.ladder != state.steps:
        steps = ", ".join(map(str, policy.ladder))
        verdict = Verdict(Action.SET, Reason.STEPS_CHANGED, f"the steps are now {steps}")
    else:
        return edited, None
    return _record(policy, edited, verdict, size, now)


def _size_for(policy: Policy, current: int) -> int:
    match policy.stage:
        case Stage.FALLBACK:
            return 1
        case Stage.CANARY:
            return policy.ladder[0]
        case Stage.FULL:
            return policy.ceiling
        case Stage.AUTO:
            return max((s for s in policy.ladder if s <= current), default=policy.ladder[0])


def apply(
    policy: Policy, state: RolloutState, verdict: Verdict, serving: Sequence[Pod], now: float
) -> Change:
    size, ladder = state.batch_size, policy.ladder
    if verdict.action is Action.ROLL_BACK and size == ladder[0]:
        verdict = hold(verdict.reason, f"{verdict.message}, on the first step", verdict.figures)
    if verdict.action is Action.HOLD:
        # A hold is recorded when it begins, and not again while it lasts or comes and goes.
        if not _is_holding(state) or state.history[-1].reason is not verdict.reason:
            return _record(policy, state, verdict, size, now)
        return _showing(policy, state, state.history[-1]), None
    if verdict.action is Action.STEP_UP:
        assert verdict.figures
        marks = [pod.mark() for pod in serving]
        trial = Trial(from_size=size, baseline=verdict.figures, pods=marks)
        return _record(policy, state, verdict, ladder[ladder.index(size) + 1], now, trial=trial)
    cooldowns = state.cooldowns
    if verdict.reason is not Reason.NOT_COMPARABLE:
        cooldowns = cooldown.after_failure(cooldowns, size, verdict.reason, policy, now)
    lower = ladder[0 if verdict.action is Action.ROLL_BACK else ladder.index(size) - 1]
    return _record(policy, state, verdict, lower, now, cooldowns=cooldowns)


def unobstructed(policy: Policy, state: RolloutState) -> RolloutState:
    """Show that nothing is in the way. This is no decision, so it leaves no record."""
    if state.reason in (Reason.LATENCY_OVER_BOUND, Reason.TOO_FEW_SAMPLES) and _is_holding(state):
        return state  # Only the next judgement can tell.
    if _is_holding(state) and state.reason not in (*_PHASE_OF_HOLD, Reason.PAUSED):
        message = f"{_WORDING[Action.HOLD]} {state.batch_size}: nothing is in the way any more."
        reason = Reason.PAUSED if state.phase is Phase.PAUSED else Reason.RESUMED
        state = state.model_copy(update={"reason": reason, "message": message})
    phase = _phase(policy, state, Action.SET, state.reason)
    return state if phase is state.phase else state.model_copy(update={"phase": phase})


def _is_holding(state: RolloutState) -> bool:
    return bool(state.history) and state.history[-1].action is Action.HOLD


def _phase(policy: Policy, state: RolloutState, action: Action, reason: Reason) -> Phase:
    if policy.stage is Stage.AUTO and policy.paused:
        return Phase.PAUSED
    if action is Action.HOLD and reason not in _PHASE_OF_HOLD:
        return Phase.HOLDING
    if not state.arrived_at:
        return Phase.DELIVERING
    if policy.stage is not Stage.AUTO:
        return Phase.FIXED
    return _PHASE_OF_HOLD.get(reason, Phase.MEASURING)


def _record(
    policy: Policy, state: RolloutState, verdict: Verdict, size: int, now: float, **changes: Any
) -> Change:
    figures = f" Measured at {state.batch_size}: {verdict.figures}." if verdict.figures else ""
    decision = Decision(
        time=instant(now),
        action=verdict.action,
        reason=verdict.reason,
        message=f"{_WORDING[verdict.action]} {size}: {verdict.message}.{figures}",
        from_size=None if verdict.reason is Reason.STARTED else state.batch_size,
        to_size=size,
        figures=verdict.figures,
        baseline=verdict.baseline,
    )
    if size != state.batch_size:
        moved = {"batch_size": size, "requested_at": decision.time, "arrived_at": None}
        state = state.model_copy(update={**moved, "trial": None, **changes})
    state = state.model_copy(update={"history": _bounded([*state.history, decision])})
    return _showing(policy, state, decision), decision


def _showing(policy: Policy, state: RolloutState, decision: Decision) -> RolloutState:
    phase = _phase(policy, state, decision.action, decision.reason)
    update = {"phase": phase, "reason": decision.reason, "message": decision.message}
    return state.model_copy(update=update)


def _bounded(history: list[Decision]) -> list[Decision]:
    """Drop the oldest entry, but never let holds crowd out the changes of size."""
    if len(history) > HISTORY_LENGTH:
        holds = [i for i, each in enumerate(history) if each.action is Action.HOLD]
        del history[holds[0] if len(holds) > HISTORY_LENGTH // 2 else 0]
    return history
