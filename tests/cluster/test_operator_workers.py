"""Real workers under the operator, between real Kafka and the store."""

import json

import pytest

from tests.harness.waiting import wait_until
from tests.operator.writer import Traffic, Writer, kafka_source, store


@pytest.fixture
def create(cluster, release, namespace, kafka, topic, database):
    spec = {"source": kafka_source(kafka, topic), "workers": 1, "writers": 1}
    spec["tdengine"] = store(cluster, namespace, database)
    return lambda **changes: Writer(cluster, namespace, **spec | changes)


def test_stages_restart_nothing_and_scale_works_down_to_zero(
    cluster, namespace, create, kafka, topic, database
):
    writer = create(rollout={"stage": "Fallback"})
    traffic = Traffic.on_kafka(kafka, topic, writer.group)
    writer.wait_for_condition("Ready", "True", "WorkersReady")
    pods = writer.incarnations()

    for stage, mode, size in [
        ("Fallback", "single", 1),
        ("Canary", "batch", 100),
        ("Full", "batch", 500),
    ]:
        writer.edit(rollout={"stage": stage})
        writer.wait_for_delivery(size)
        assert writer.tuning()["mode"] == mode
        traffic.send(20)
        traffic.wait_until_stored(database)
    writer.edit(batch={"size": 300, "wait": "50ms"})
    writer.wait_for_delivery(300)
    assert writer.incarnations() == pods

    writer.wait_for_status(phase="Fixed", lag=0)
    wait_until(lambda: "flushP99" in writer.status(), "a latency")
    header, row = map(str.split, cluster.kubectl("get", "hw", "-n", namespace).splitlines())
    shown = dict(zip(header, row, strict=True))
    assert shown["P99"].endswith("ms")
    expected = {"READY": "1", "STAGE": "Full", "BATCH": "300", "LAG": "0", "PHASE": "Fixed"}
    assert expected.items() <= shown.items()

    cluster.kubectl("scale", "hw", writer.name, "-n", namespace, "--replicas=2")
    writer.wait_for_status(readyWorkers=2)
    kafka.wait_for_members(writer.group, 2)
    condition = writer.wait_for_condition("Degraded", "True", "MoreWorkersThanPartitions")
    assert condition["message"].startswith("2 workers share 1 partition")
    assert writer.condition("Ready")["status"] == "True"
    path = f"/apis/historywriter.io/v1alpha1/namespaces/{namespace}/historywriters/fleet/scale"
    scale = cluster.api.request("GET", path).json()["status"]
    assert scale["replicas"] == len(cluster.pods(namespace, scale["selector"])) == 2

    cluster.kubectl("scale", "hw", writer.name, "-n", namespace, "--replicas=0")
    writer.wait_for_status(phase="Stopped", replicas=0, readyWorkers=0)
    assert writer.condition("Ready")["reason"] == "ScaledToZero"
    assert kafka.describe_group(writer.group).members == {}


def test_ready_means_able_to_write(cluster, namespace, create, kafka, topic, database, proxy):
    """One running pod goes through a wrong password, a wrong schema and an outage."""
    database.create()
    database.query("CREATE STABLE raw_frames (ts TIMESTAMP, other INT) TAGS (tag_a INT)")
    tdengine = store(cluster, namespace, database, proxy.url)
    cluster.put_secret("tdengine", namespace, {"tdengine-password": "Wrong-pass-1"})
    cluster.kubelet.sync_period = 1
    writer = create(tdengine=tdengine)
    traffic = Traffic.on_kafka(kafka, topic, writer.group)
    traffic.send(10)

    writer.wait_for_condition("Ready", "False", "AuthenticationFailed")
    pods = writer.incarnations()
    assert writer.status()["phase"] == "Degraded"
    assert "Wrong-pass-1" not in json.dumps([writer.get(), writer.events()])

    cluster.put_secret("tdengine", namespace, {"tdengine-password": database.server.password})
    assert "raw_frames" in writer.wait_for_condition("Ready", "False", "SchemaMismatch")["message"]

    database.query("DROP STABLE raw_frames")
    writer.wait_for_condition("Ready", "True", "WorkersReady")
    traffic.wait_until_stored(database)

    proxy.refuse()
    traffic.send(10)
    writer.wait_for_condition("Ready", "False", "StoreUnavailable")
    proxy.accept()
    writer.wait_for_condition("Degraded", "False", "AsExpected")
    traffic.wait_until_stored(database)
    assert writer.incarnations() == pods
    warnings = {event["reason"] for event in writer.events() if event["type"] == "Warning"}
    assert {"AuthenticationFailed", "SchemaMismatch", "StoreUnavailable"} <= warnings


@pytest.mark.slow
def test_a_bad_edit_keeps_the_old_pod_and_a_new_mapping_replaces_it(
    cluster, namespace, create, kafka, topic, database
):
    writer = create()
    traffic = Traffic.on_kafka(kafka, topic, writer.group)
    writer.wait_for_condition("Ready", "True", "WorkersReady")
    (first,) = writer.incarnations()

    cluster.put_secret("stale", namespace, {"tdengine-password": "Wrong-pass-1"})
    writer.edit(tdengine={"credentialsSecret": "stale"})
    writer.wait_for_condition("Degraded", "True", "AuthenticationFailed")
    assert writer.condition("Ready")["status"] == "True"
    traffic.send(10)
    traffic.wait_until_stored(database)
    assert writer.incarnations()[first] == 0

    mapping = {"fields": {"vehicle_id": "car.plate"}, "tables": {"frames": {"name": "archive"}}}
    writer.edit(tdengine={"credentialsSecret": "tdengine"}, mapping=mapping)
    writer.wait_for_condition("Progressing", "True", "UpdatingWorkers")
    wait_until(lambda: writer.condition("Progressing").get("reason") != "UpdatingWorkers")
    assert first not in writer.incarnations()
    kafka.produce(topic, [json.dumps({"car": {"plate": "沪A12345"}}).encode()])
    kafka.wait_until_committed(writer.group, topic)
    assert database.column("SELECT vehicle_id FROM archive") == ["沪A12345"]
