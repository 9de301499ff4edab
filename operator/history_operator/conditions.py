"""The status of a HistoryWriter, as a pure function of what was seen."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from history_operator import names
from history_operator.resource.fields import Json
from history_operator.resource.status import Condition, ConditionType, Status
from history_operator.rollout import Phase, Reason, RolloutState
from history_operator.workers import Finding, Worker

MAX_MESSAGE_LENGTH = 1000


@dataclass(frozen=True)
class Observation:
    name: str
    generation: int
    wanted_workers: int
    workers: Sequence[Worker]
    deployment: Json | None
    rollout: RolloutState | None
    # Why the spec is not in force: it is invalid, or one of its objects cannot be applied.
    refusal: Finding | None = None
    # Kafka partitions that the whole group holds, if that number has held still.
    partitions: int | None = None
    lag: int | None = None
    p99_ms: float | None = None

    @property
    def staying(self) -> list[Worker]:
        return [worker for worker in self.workers if not worker.terminating]

    @property
    def ready_workers(self) -> int:
        return sum(worker.ready for worker in self.staying)

    @property
    def is_updating(self) -> bool:
        """Whether the Deployment has yet to reach its current template and number of pods."""
        if self.deployment is None:
            return True
        status = self.deployment.get("status", {})
        counts = {status.get("replicas", 0), status.get("updatedReplicas", 0), len(self.workers)}
        is_observed = status.get("observedGeneration") == self.deployment["metadata"]["generation"]
        return not is_observed or counts != {self.wanted_workers}


def describe(seen: Observation, previous: Status, now: float) -> Status:
    def condition(kind: ConditionType, holds: bool, finding: Finding) -> Condition:
        old = previous.condition(kind)
        is_unchanged = old is not None and (old.status == "True") == holds
        return Condition(
            type=kind,
            status="True" if holds else "False",
            reason=finding.reason,
            message=finding.message[:MAX_MESSAGE_LENGTH],
            observed_generation=seen.generation,
            last_transition_time=old.last_transition_time if old and is_unchanged else moment,
        )

    moment = datetime.fromtimestamp(int(now), UTC)
    fault = _fault(seen)
    return Status(
        observed_generation=seen.generation,
        phase=_phase(seen, fault),
        replicas=len(seen.staying),
        ready_workers=seen.ready_workers,
        selector=f"{names.WRITER_LABEL}={seen.name}",
        batch_size=seen.rollout.batch_size if seen.rollout else None,
        lag=seen.lag,
        flush_p99=None if seen.p99_ms is None else f"{seen.p99_ms:.0f}ms",
        conditions=[
            condition("Ready", *_ready(seen, fault)),
            condition("Progressing", *_progressing(seen)),
            condition("Degraded", bool(fault), fault or Finding("AsExpected", "Nothing is wrong.")),
        ],
        rollout=seen.rollout,
    )


def _complaint(workers: list[Worker]) -> Finding | None:
    return next(filter(None, (worker.complaint for worker in workers)), None)


def _fault(seen: Observation) -> Finding | None:
    """The first thing that somebody should look at."""
    obstacle = next(filter(None, (worker.obstacle for worker in seen.staying)), None)
    if fault := seen.refusal or _complaint(seen.staying) or obstacle:
        return fault
    for each in (seen.deployment or {}).get("status", {}).get("conditions", ()):
        if (each["type"], each["status"]) in (("ReplicaFailure", "True"), ("Progressing", "False")):
            return Finding(each["reason"], each["message"])
    if seen.partitions and seen.partitions < seen.wanted_workers and not seen.is_updating:
        return Finding(
            "MoreWorkersThanPartitions",
            f"{seen.wanted_workers} workers share {seen.partitions} partition(s), so some are "
            "idle. Lower spec.workers, or add partitions.",
        )
    if seen.rollout and seen.rollout.reason is Reason.STEP_NOT_DELIVERED:
        return Finding(seen.rollout.reason, seen.rollout.message)
    return None


def _ready(seen: Observation, fault: Finding | None) -> tuple[bool, Finding]:
    """Ready means able to write: some worker can, and none that holds partitions cannot.

    After a bad edit the new pods take no partitions and the old ones write on, so it still holds.
    """
    count = f"{seen.ready_workers} of {seen.wanted_workers} workers can read and write."
    if complaint := _complaint([worker for worker in seen.staying if worker.holds_partitions]):
        return False, complaint
    if seen.ready_workers:
        return True, Finding("WorkersReady", count)
    if not seen.wanted_workers:
        return False, Finding("ScaledToZero", "spec.workers is 0.")
    return False, fault or Finding("Starting", count)


def _progressing(seen: Observation) -> tuple[bool, Finding]:
    if seen.refusal or seen.rollout is None:
        return False, seen.refusal or Finding("Starting", "Nothing has been applied yet.")
    if seen.is_updating:
        return True, Finding("UpdatingWorkers", "Pods are being added, replaced or removed.")
    is_moving = seen.wanted_workers > 0 and seen.rollout.phase in (
        Phase.DELIVERING,
        Phase.MEASURING,
    )
    return is_moving, Finding(seen.rollout.reason, seen.rollout.message)


def _phase(seen: Observation, fault: Finding | None) -> str:
    if fault:
        return "Degraded"
    if not seen.wanted_workers and not seen.workers:
        return "Stopped"
    if seen.rollout is None or (seen.wanted_workers and not seen.ready_workers):
        return "Starting"
    return "Updating" if seen.is_updating else seen.rollout.phase
