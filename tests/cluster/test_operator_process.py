"""The operator's own life: election, probes, upgrade and removal."""

import shutil
import signal

import pytest

from tests.harness.cluster.release import CHART, IMAGE, operator_settings
from tests.harness.waiting import wait_for, wait_until
from tests.operator.writer import CHILDREN, Writer, ask_operator, operator_metric

CRD = "historywriters.historywriter.io"


@pytest.fixture(scope="module")
def pair(release):
    """Two operator pods with short patience. Later tests get the usual release back."""
    settings = operator_settings(POLL_SECONDS=1, LEASE_SECONDS=6, STALE_SECONDS=4)
    release.install({"replicas": 2, **settings})
    yield release
    release.install()


@pytest.fixture
def writer(cluster, pair, namespace):
    cluster.kubelet.ignored_namespaces.add(namespace)
    return Writer(cluster, namespace).wait_until_applied()


def leader(release):
    """The pod that the Lease names, if it is one of today's."""
    lease = release.cluster.api.get("leases", release.name, release.namespace)
    holder = lease["spec"].get("holderIdentity", "").partition("_")[0]
    return next((pod for pod in release.pods() if pod["metadata"]["name"] == holder), None)


def writes_by(release, pod):
    """The pods share one ServiceAccount, so their logs tell which of them wrote."""
    return release.cluster.kubelet.logs(pod).count('"event": "applied"')


def replicas(writer):
    return writer.child("deployments")["spec"]["replicas"]


def test_two_pods_never_both_act(cluster, pair, writer):
    first = leader(pair)
    (second,) = (pod for pod in pair.pods() if pod["metadata"]["uid"] != first["metadata"]["uid"])
    assert [operator_metric(pod, "history_operator_leader") for pod in (first, second)] == [1, 0]
    assert writes_by(pair, second) == 0
    applied = writes_by(pair, first)
    assert applied >= len(CHILDREN)

    # The leader freezes, as in a long pause of its machine, and wakes with work to do.
    cluster.kubelet.kill(first, signal.SIGSTOP)
    try:
        writer.edit(workers=1)
        wait_for(lambda: replicas(writer), 1, "the replicas")
    finally:
        cluster.kubelet.kill(first, signal.SIGCONT)
    wait_until(lambda: "lost the Lease" in cluster.kubelet.logs(first), "the old leader to stop")
    assert writes_by(pair, first) == applied
    # The successor found the other three objects as they should be, and left them alone.
    assert writes_by(pair, second) == 1
    assert leader(pair)["metadata"]["name"] == second["metadata"]["name"]


def test_a_dead_watch_fails_the_probe(cluster, pair, writer):
    operator = leader(pair)
    wait_until(lambda: ask_operator(operator, "/healthz")[0] == 200, "the probe to pass")
    labels = f"app.kubernetes.io/instance={pair.name}"
    (binding,) = cluster.api.list("clusterrolebindings", labels=labels)
    role = cluster.api.get("clusterroles", binding["roleRef"]["name"])

    def grant(rules):
        cluster.api.patch("clusterroles", role["metadata"]["name"], None, {"rules": rules})

    def watch_was_refused():
        return any(
            (event["verb"], event["responseStatus"]["code"]) == ("watch", 403)
            and event["objectRef"]["resource"] == "historywriters"
            for event in pair.requests()[earlier:]
        )

    def fails_for_the_watch():
        status, _ = ask_operator(operator, "/healthz")
        return status == 503 and "has not been up to date" in cluster.kubelet.logs(operator)

    earlier = len(pair.requests())
    # Watches can no longer be renewed, while lists, writes and the Lease all go on working.
    grant([rule | {"verbs": [v for v in rule["verbs"] if v != "watch"]} for rule in role["rules"]])
    try:
        wait_until(watch_was_refused, "a 403", interval=0.5)
        writer.edit(workers=1)
        wait_until(fails_for_the_watch, "the probe to fail")
        assert replicas(writer) == 3
    finally:
        grant(role["rules"])
    wait_for(lambda: replicas(writer), 1, "the replicas")


@pytest.mark.slow
def test_an_api_outage_stops_the_leader_and_fails_the_probe_of_the_standby(cluster, pair, writer):
    pods, first = pair.wait_until_ready(), leader(pair)
    (second,) = (pod for pod in pods if pod["metadata"]["uid"] != first["metadata"]["uid"])
    losses = cluster.kubelet.logs(first).count("lost the Lease")
    with cluster.control_plane.frozen():
        wait_until(lambda: ask_operator(second, "/healthz")[0] == 503, "the probe to fail")
        wait_until(lambda: cluster.kubelet.logs(first).count("lost the Lease") > losses, "an exit")
    writer.edit(workers=1)
    wait_for(lambda: replicas(writer), 1, "the replicas", timeout=120)


def test_upgrade_renews_the_crd_and_uninstall_strands_nothing(cluster, pair, writer, tmp_path):
    chart = shutil.copytree(CHART, tmp_path / "chart")
    template = chart / "templates/crd.yaml"
    template.write_text(template.read_text().replace("- hw\n", "- hw\n    - hwnext\n"))
    state = writer.rollout()["requestedAt"]

    pair.install({"image": IMAGE | {"tag": "next"}}, chart=chart)
    assert (
        "hwnext" in cluster.api.get("customresourcedefinitions", CRD)["spec"]["names"]["shortNames"]
    )

    def image():
        return writer.child("deployments")["spec"]["template"]["spec"]["containers"][0]["image"]

    wait_for(image, f"{IMAGE['repository']}:next", "the workers' image")
    assert writer.rollout()["requestedAt"] == state

    pair.uninstall()
    assert cluster.api.get("customresourcedefinitions", CRD)
    assert all(map(writer.child, CHILDREN))
    cluster.kubectl("delete", "hw", writer.name, "-n", writer.namespace, "--timeout=60s")
    wait_until(lambda: not any(map(writer.child, CHILDREN)), "the objects to be collected", 120)
