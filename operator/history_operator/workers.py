"""What is known of one worker pod, and what is wrong with it."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from history_operator import names
from history_operator.drift import controller_of
from history_operator.resource.fields import Json
from history_operator.rollout import PodSample, Readings
from history_writer.errors import Cause

_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")


class Finding(NamedTuple):
    """A reason in one word and in a sentence, as conditions and Events carry it."""

    reason: str
    message: str


@dataclass(frozen=True)
class Answer:
    """What a pod said over HTTP. Each part is None if it did not answer."""

    time: float
    ready: bool | None = None
    problem: Finding | None = None
    readings: Readings | None = None


@dataclass(frozen=True)
class Worker:
    pod: Json
    answer: Answer
    # The kubelet's latest complaint about a volume, if the pod is stuck on one.
    mount_failure: str = ""

    @property
    def name(self) -> str:
        return str(self.pod["metadata"]["name"])

    @property
    def terminating(self) -> bool:
        return "deletionTimestamp" in self.pod["metadata"]

    @property
    def ready(self) -> bool:
        """The worker's own word is fresher than the kubelet's probe."""
        if self.answer.ready is not None:
            return self.answer.ready
        return _condition(self.pod, "Ready").get("status") == "True"

    @property
    def holds_partitions(self) -> bool:
        return bool(self.answer.readings and self.answer.readings.assigned_partitions)

    @property
    def sample(self) -> PodSample:
        return PodSample(
            uid=self.pod["metadata"]["uid"],
            time=self.answer.time,
            ready=self.ready,
            reason=self.answer.problem.reason if self.answer.problem else "",
            restarts=container_status(self.pod).get("restartCount", 0),
            terminating=self.terminating,
            readings=self.answer.readings,
        )

    @property
    def complaint(self) -> Finding | None:
        """Why the worker says that it cannot read or write, unless it is only coming or going."""
        problem = self.answer.problem
        if problem and problem.reason not in (Cause.STARTING, Cause.STOPPING):
            return Finding(problem.reason, f"{self.name}: {problem.message}")
        return None

    @property
    def obstacle(self) -> Finding | None:
        """Why the worker does not run, if waiting will not help."""
        container = container_status(self.pod)
        waiting = container.get("state", {}).get("waiting", {})
        scheduling = _condition(self.pod, "PodScheduled")
        if self.mount_failure:
            return _missing_secret(self.mount_failure)
        if scheduling.get("reason") == "Unschedulable":
            return Finding("Unschedulable", f"{self.name}: {scheduling.get('message', '')}")
        if waiting.get("reason") in _PULL_FAILURES:
            return Finding("ImagePullFailed", f"{self.name}: {waiting.get('message', '')}")
        if waiting.get("reason") == "CrashLoopBackOff":
            end = container.get("lastState", {}).get("terminated", {})
            if end.get("reason") == "OOMKilled":
                return Finding("OutOfMemory", f"{self.name} needs a higher memory limit.")
            return Finding(
                "WorkerCrashing",
                f"{self.name} exits with code {end.get('exitCode')}. "
                f"See `kubectl logs --previous {self.name}`.",
            )
        return None


def is_worker(pod: Json, writer: str) -> bool:
    """Only live pods of the fleet's own Deployment count, whatever else carries its label."""
    template = pod["metadata"].get("labels", {}).get("pod-template-hash")
    controller = controller_of(pod)
    return (
        controller.get("kind") == "ReplicaSet"
        and controller["name"] == f"{names.child_name(writer)}-{template}"
        and pod.get("status", {}).get("phase") not in ("Failed", "Succeeded")
    )


def container_status(pod: Json) -> Json:
    statuses = pod.get("status", {}).get("containerStatuses", ())
    return next((each for each in statuses if each["name"] == names.CONTAINER), {})


def awaits_volumes(pod: Json) -> bool:
    waiting = container_status(pod).get("state", {}).get("waiting", {})
    return waiting.get("reason") in ("ContainerCreating", "PodInitializing")


def _condition(pod: Json, kind: str) -> Json:
    conditions = pod.get("status", {}).get("conditions", ())
    return next((each for each in conditions if each["type"] == kind), {})


def _missing_secret(failure: str) -> Finding | None:
    """The kubelet reads Secrets and the operator may not, so its Event is the only witness."""
    if match := re.search(r'secrets? "([^"]+)" not found', failure):
        return Finding("SecretMissing", f"Create the Secret {match[1]} in this namespace.")
    if match := re.search(r"references non-existent secret key: (\S+)", failure):
        return Finding("SecretKeyMissing", f"Add the key {match[1]} to the Secret.")
    return None
