"""`status`: what the operator has seen and decided."""

from typing import Literal

from pydantic import AwareDatetime, Field

from history_operator.resource.fields import Model
from history_operator.rollout import RolloutState

ConditionType = Literal["Ready", "Progressing", "Degraded"]


class Condition(Model):
    type: ConditionType = Field(description="What the condition is about.")
    status: Literal["True", "False"] = Field(description="Whether it holds.")
    reason: str = Field(description="Why, in one word.")
    message: str = Field(description="Why, in a sentence.")
    observed_generation: int = Field(description="The generation of the spec that was judged.")
    last_transition_time: AwareDatetime = Field(description="When `status` last changed.")


class Status(Model):
    """What the operator has seen and decided."""

    observed_generation: int | None = Field(
        None, description="The generation of the spec that this status describes."
    )
    phase: str | None = Field(
        None,
        description="`Starting`, `Updating`, `Stopped`, `Degraded`, or else the rollout's phase.",
    )
    replicas: int = Field(0, description="Worker pods that exist.")
    ready_workers: int = Field(0, description="Workers that can read and write.")
    selector: str | None = Field(None, description="Label selector of the pods, for autoscalers.")
    batch_size: int | None = Field(None, description="The size that workers are told to use.")
    lag: int | None = Field(None, description="Unacknowledged messages at the broker.")
    flush_p99: str | None = Field(None, description="Recent 99th percentile of flush latency.")
    conditions: list[Condition] = Field(
        [],
        description="`Ready`, `Progressing` and `Degraded`.",
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]},
    )
    rollout: RolloutState | None = None

    def condition(self, kind: ConditionType) -> Condition | None:
        return next((each for each in self.conditions if each.type == kind), None)
