"""From pods and their answers to conditions."""

import pytest

from history_operator.conditions import Observation, describe
from history_operator.resource.status import Status
from history_operator.rollout import Policy, Readings, advance
from history_operator.workers import Answer, Finding, Worker, is_worker

ROLLOUT = advance(Policy(), None, None, [], 0).state


def worker(ready=True, reason=None, partitions=1, **status):
    pod = {"metadata": {"name": "pod-1", "uid": "1"}, "status": status}
    readings = Readings(100, 0, (), assigned_partitions=partitions)
    return Worker(pod, Answer(0, ready, reason and Finding(reason, "Because."), readings))


def waiting(reason, **container):
    state = {"name": "worker", "state": {"waiting": {"reason": reason}}, **container}
    return worker(None, containerStatuses=[state])


def status_of(*workers, previous=None, now=0, conditions=(), **changes):
    counts = dict.fromkeys(("replicas", "updatedReplicas"), len(workers))
    deployment = {
        "metadata": {"generation": 1},
        "status": {"observedGeneration": 1, "conditions": conditions, **counts},
    }
    seen = Observation("fleet", 7, len(workers), workers, deployment, ROLLOUT, **changes)
    return describe(seen, previous or Status(), now)


def verdict(status, kind):
    return status.condition(kind).status, status.condition(kind).reason


@pytest.mark.parametrize(
    ("pod", "reason"),
    [
        (worker(False, "AuthenticationFailed", partitions=0), "AuthenticationFailed"),
        (waiting("ImagePullBackOff"), "ImagePullFailed"),
        (waiting("CrashLoopBackOff", lastState={"terminated": {"exitCode": 1}}), "WorkerCrashing"),
        (
            waiting("CrashLoopBackOff", lastState={"terminated": {"reason": "OOMKilled"}}),
            "OutOfMemory",
        ),
        (
            worker(None, conditions=[{"type": "PodScheduled", "reason": "Unschedulable"}]),
            "Unschedulable",
        ),
    ],
)
def test_a_fault_is_named_and_ends_ready_only_if_nothing_writes(pod, reason):
    alone = status_of(pod)
    assert (verdict(alone, "Ready"), alone.phase) == (("False", reason), "Degraded")
    beside_an_old_pod = status_of(worker(), pod)
    assert verdict(beside_an_old_pod, "Ready") == ("True", "WorkersReady")
    assert verdict(beside_an_old_pod, "Degraded") == ("True", reason)


def test_a_worker_that_holds_partitions_and_cannot_write_ends_ready():
    status = status_of(worker(), worker(False, "StoreUnavailable"))
    assert verdict(status, "Ready") == ("False", "StoreUnavailable")


def test_starting_is_no_fault():
    status = status_of(worker(False, "Starting"))
    assert (verdict(status, "Ready"), status.phase) == (("False", "Starting"), "Starting")
    assert verdict(status, "Degraded") == ("False", "AsExpected")


def test_a_worker_that_does_not_answer_is_as_ready_as_the_kubelet_says():
    silent = worker(None, conditions=[{"type": "Ready", "status": "True"}])
    assert status_of(silent, worker(None)).ready_workers == 1


def test_a_quota_is_named():
    failure = {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate"}
    status = status_of(worker(), conditions=[failure | {"message": "exceeded quota"}])
    assert status.condition("Degraded").message == "exceeded quota"


@pytest.mark.parametrize(
    ("partitions", "degraded"), [(None, "False"), (0, "False"), (1, "True"), (2, "False")]
)
def test_idle_workers_are_reported_only_on_a_known_count(partitions, degraded):
    assert verdict(status_of(worker(), worker(), partitions=partitions), "Degraded")[0] == degraded


def test_the_transition_time_moves_only_with_the_status():
    first = status_of(worker(), now=100)
    assert status_of(worker(), previous=first, now=200) == first
    later = status_of(worker(False, "Starting"), previous=first, now=300)
    times = {each.type: each.last_transition_time.timestamp() for each in later.conditions}
    assert times == {"Ready": 300, "Progressing": 100, "Degraded": 100}
    assert {each.observed_generation for each in later.conditions} == {7}


def test_only_the_deployments_own_live_pods_are_workers():
    def pod(owner, phase="Running"):
        owners = [{"kind": "ReplicaSet", "name": owner, "controller": True}] if owner else []
        metadata = {"labels": {"pod-template-hash": "abc"}, "ownerReferences": owners}
        return {"metadata": metadata, "status": {"phase": phase}}

    assert is_worker(pod("fleet-writer-abc"), "fleet")
    for other in (pod("fleet-writer-abc", "Failed"), pod("debug-abc"), pod(None)):
        assert not is_worker(other, "fleet")
