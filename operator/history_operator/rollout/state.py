"""What a rollout keeps in the resource's status, so that it outlives the operator."""

from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from history_operator.rollout.policy import Stage

HISTORY_LENGTH = 20


class Phase(StrEnum):
    FIXED = "Fixed"
    DELIVERING = "Delivering"
    MEASURING = "Measuring"
    HOLDING = "Holding"
    COOLING_DOWN = "CoolingDown"
    PAUSED = "Paused"
    STEADY = "Steady"


class Action(StrEnum):
    SET = "Set"
    STEP_UP = "StepUp"
    STEP_BACK = "StepBack"
    ROLL_BACK = "RollBack"
    HOLD = "Hold"


class Reason(StrEnum):
    STARTED = "Started"
    STAGE_CHANGED = "StageChanged"
    STEPS_CHANGED = "StepsChanged"
    WORKERS_CRASHED = "WorkersCrashed"
    WORKERS_UNREADY = "WorkersUnready"
    WRITE_TIMEOUTS = "WriteTimeouts"
    LATENCY_OVER_BOUND = "LatencyOverBound"
    ROW_LATENCY_ROSE = "RowLatencyRose"
    NO_GAIN = "NoGain"
    BACKLOG = "Backlog"
    NO_BACKLOG = "NoBacklog"
    AT_CEILING = "AtCeiling"
    COOLING_DOWN = "CoolingDown"
    PAUSED = "Paused"
    NO_WORKERS = "NoWorkers"
    STORE_UNAVAILABLE = "StoreUnavailable"
    METRICS_MISSING = "MetricsMissing"
    TOO_FEW_SAMPLES = "TooFewSamples"
    REBALANCING = "Rebalancing"
    STEP_NOT_DELIVERED = "StepNotDelivered"
    NOT_COMPARABLE = "NotComparable"
    RESUMED = "Resumed"


def instant(epoch_s: float) -> datetime:
    return datetime.fromtimestamp(round(epoch_s, 3), UTC)


class Record(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, frozen=True)


class Figures(Record):
    """What was measured at one batch size, over all pods."""

    seconds: float = Field(description="Length of the measurement.")
    pods: int = Field(description="Ready pods.")
    flushes: int = Field(description="Batches stored.")
    rows_per_second: float = Field(description="Frames stored per second.")
    rows_per_second_margin: float = Field(description="Its 95% margin of error, as a fraction.")
    lag: int = Field(description="Unacknowledged messages at the end.")
    lag_per_second: float = Field(description="Change of the lag per second.")
    backlog: bool = Field(description="Whether there was a backlog throughout.")
    p99_ms: float | None = Field(None, description="99th percentile of flush latency.")
    ms_per_row: float | None = Field(None, description="Flush time per frame, in full batches.")
    ms_per_row_margin: float | None = Field(
        None, description="Its 95% margin of error, as a fraction."
    )

    def __str__(self) -> str:
        p99 = "unknown" if self.p99_ms is None else f"{self.p99_ms:,.0f} ms"
        return (
            f"{self.rows_per_second:,.0f} frames/s, p99 {p99}, "
            f"lag {self.lag:,} ({self.lag_per_second:+,.0f}/s) over {self.seconds:.0f} s"
        )


class Decision(Record):
    """One decision of the rollout."""

    time: AwareDatetime = Field(description="When it was made.")
    action: Action = Field(description="What was done.")
    reason: Reason = Field(description="Why, in one word.")
    message: str = Field(description="Why, in a sentence.")
    from_size: int | None = Field(None, description="The batch size before.")
    to_size: int = Field(description="The batch size after.")
    figures: Figures | None = Field(None, description="The measurement behind it.")
    baseline: Figures | None = Field(None, description="The measurement it was compared with.")

    @property
    def is_warning(self) -> bool:
        return self.action is Action.ROLL_BACK or self.reason in (
            Reason.LATENCY_OVER_BOUND,
            Reason.METRICS_MISSING,
            Reason.STEP_NOT_DELIVERED,
            Reason.STORE_UNAVAILABLE,
            Reason.WORKERS_CRASHED,
            Reason.WORKERS_UNREADY,
            Reason.WRITE_TIMEOUTS,
        )


class PodMark(Record):
    """A pod's fault counters when a step began."""

    uid: str = Field(description="The pod's UID.")
    restarts: int = Field(description="Restarts of its container.")
    timeouts: int = Field(description="Writes that timed out.")
    writer_crashes: int = Field(description="Writer processes that died.")


class Trial(Record):
    """A step up that has not been judged yet."""

    from_size: int = Field(description="The size before the step.")
    baseline: Figures = Field(description="What was measured at that size.")
    pods: list[PodMark] = Field(description="The pods, all healthy, when the step began.")


class Cooldown(Record):
    """A step that failed. Neither it nor a larger one is tried before `until`."""

    size: int = Field(description="The size that failed.")
    reason: Reason = Field(description="Why it failed last.")
    failures: int = Field(description="Failures in a row. Each doubles the wait, up to a cap.")
    until: AwareDatetime = Field(description="When it may be tried again.")


class RolloutState(Record):
    """Where the rollout stands, and how it got there."""

    stage: Stage = Field(description="The stage in force.")
    batch_size: int = Field(description="The size that workers are told to use; 1 in Fallback.")
    phase: Phase = Field(description="What the rollout is doing.")
    reason: Reason = Field(description="Why, in one word.")
    message: str = Field(description="Why, in a sentence.")
    steps: list[int] = Field(description="The steps in force, ending with the ceiling.")
    max_flush_latency_ms: float = Field(description="The bound on p99 in force.")
    requested_at: AwareDatetime = Field(
        description="When the wait for batchSize to reach the pods began."
    )
    arrived_at: AwareDatetime | None = Field(
        None, description="When every ready pod first reported batchSize."
    )
    trial: Trial | None = Field(None, description="The step up that is being judged.")
    cooldowns: list[Cooldown] = Field([], description="The steps that failed lately.")
    history: list[Decision] = Field(
        [], description=f"The last {HISTORY_LENGTH} decisions, oldest first."
    )


@dataclass(frozen=True)
class Verdict:
    """What one row of the rule concluded, before it is applied to the state."""

    action: Action
    reason: Reason
    message: str
    figures: Figures | None = None
    baseline: Figures | None = None


def hold(reason: Reason, message: str, figures: Figures | None = None) -> Verdict:
    return Verdict(Action.HOLD, reason, message, figures)
