"""The stand-in behaves as a kubelet does wherever the operator's tests rely on it."""

import time
from pathlib import Path

import pytest

from tests.harness.cluster.api import ApiError
from tests.harness.cluster.environment import expand, translate
from tests.harness.waiting import wait_for, wait_until

RESTRICTED = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


@pytest.fixture
def run_pod(cluster, namespace):
    """Create a pod with one volume, at /data. Returns a function that reads the pod back."""

    def run(volume, command=("sleep", "600"), security=RESTRICTED):
        container = {
            "name": "main",
            "image": "unused",
            "command": command,
            "securityContext": security,
            "volumeMounts": [{"name": "data", "mountPath": "/data"}],
        }
        spec = {"containers": [container], "volumes": [{"name": "data", **volume}]}
        cluster.api.create("pods", {"metadata": {"name": "pod"}, "spec": spec}, namespace)
        return lambda: cluster.api.get("pods", "pod", namespace)

    return run


def test_variables_and_mount_paths_are_replaced_once():
    assert expand("$(A) $$(A) $(B) $$", {"A": "$(A)x"}) == "$(A)x $(A) $(B) $"
    mounts = {"/tmp": Path("/tmp/pod/a"), "/tmp/b": Path("/tmp/pod/b")}
    given = ["/tmp/x", "--file=/tmp/b/x", "/tmpx", "ws://host/tmp"]
    assert [translate(text, mounts) for text in given] == [
        "/tmp/pod/a/x",
        "--file=/tmp/pod/b/x",
        *given[2:],
    ]


def test_a_pod_that_is_not_restricted_is_refused(run_pod):
    with pytest.raises(ApiError, match="violates PodSecurity"):
        run_pod({"emptyDir": {}}, security={})


def test_a_pod_waits_for_its_secret_and_key(cluster, namespace, run_pod):
    items = [{"key": "wanted", "path": "file"}]
    command = ["sh", "-c", 'cat "$0"; exec sleep 600', "/data/file"]
    pod = run_pod({"secret": {"secretName": "login", "items": items}}, command)

    def warned(text):
        events = cluster.api.list("events", namespace, fields="reason=FailedMount")
        return any(event["message"].endswith(text) for event in events)

    wait_until(lambda: warned('secret "login" not found'))
    cluster.put_secret("login", namespace, {"other": "x"})
    wait_until(lambda: warned("references non-existent secret key: wanted"))
    assert pod()["status"]["phase"] == "Pending"

    cluster.put_secret("login", namespace, {"wanted": "contents"})
    wait_for(lambda: cluster.kubelet.logs(pod()), "contents")


def test_a_change_arrives_when_the_pod_changes_or_after_the_set_delay(cluster, namespace, run_pod):
    api, kubelet = cluster.api, cluster.kubelet
    api.create("configmaps", {"metadata": {"name": "map"}, "data": {"key": "1"}}, namespace)
    run_pod({"configMap": {"name": "map"}})
    [pod] = cluster.wait_for_pods(namespace, 1)
    file = kubelet.path(pod, "/data/key")

    def change(value):
        api.patch("configmaps", "map", namespace, {"data": {"key": value}})
        api.patch("pods", "pod", namespace, {"metadata": {"annotations": {"seen": value}}})
        wait_for(file.read_text, value, timeout=kubelet.sync_period / 2)

    change("2")
    kubelet.volume_delay, began = 1.5, time.monotonic()
    change("3")
    assert time.monotonic() - began >= 1.5


def test_a_killed_container_restarts_and_a_deleted_one_is_asked_to_stop(
    cluster, namespace, run_pod
):
    script = "trap 'echo stopping; exit' TERM; echo started; sleep 600 & wait"
    pod = run_pod({"emptyDir": {}}, ["sh", "-c", script])
    [first] = cluster.wait_for_pods(namespace, 1)
    wait_for(lambda: cluster.kubelet.logs(first), "started\n")

    cluster.kubelet.kill(first)
    wait_for(lambda: pod()["status"]["containerStatuses"][0]["restartCount"], 1)
    assert pod()["status"]["containerStatuses"][0]["lastState"]["terminated"]["exitCode"] == 137

    wait_for(lambda: cluster.kubelet.logs(first), "started\n" * 2)
    cluster.api.delete("pods", "pod", namespace)
    wait_for(pod, None)
    assert cluster.kubelet.logs(first).endswith("stopping\n")
