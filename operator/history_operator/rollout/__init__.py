"""The rollout rule: pure functions from pod samples and a clock to the next batch size."""

from history_operator.rollout.policy import Policy, Stage
from history_operator.rollout.rule import Memory, Outcome, advance
from history_operator.rollout.samples import PodSample, Readings
from history_operator.rollout.state import Action, Decision, Phase, Reason, RolloutState

__all__ = [
    "Action",
    "Decision",
    "Memory",
    "Outcome",
    "Phase",
    "PodSample",
    "Policy",
    "Readings",
    "Reason",
    "RolloutState",
    "Stage",
    "advance",
]
