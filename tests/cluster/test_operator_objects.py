"""The objects that the operator keeps. No worker has to run for these."""

import json

import pytest

from tests.harness.waiting import wait_for, wait_until
from tests.operator.writer import CHILDREN, NOWHERE, Writer, operator_metric

SCHEDULING = {
    "resources": {"requests": {"cpu": "0.5", "memory": "1024Mi"}, "limits": {"cpu": 2}},
    "nodeSelector": {"pool": "ingest"},
    "tolerations": [{"key": "ingest", "operator": "Exists", "value": ""}],
    "affinity": {
        "podAntiAffinity": {
            "requiredDuringSchedulingIgnoredDuringExecution": [
                {"topologyKey": "kubernetes.io/hostname", "labelSelector": {}}
            ]
        }
    },
    "topologySpreadConstraints": [
        {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway"}
    ],
    "podLabels": {"team": "maps"},
}


@pytest.fixture
def create(cluster, release, namespace):
    """Makes HistoryWriters whose pods stay Pending."""
    cluster.kubelet.ignored_namespaces.add(namespace)
    return lambda name="fleet", **spec: Writer(
        cluster, namespace, name, **spec
    ).wait_until_applied()


def pod_spec(writer):
    return writer.child("deployments")["spec"]["template"]["spec"]


def writes(release, namespace):
    return [
        (event["objectRef"]["resource"], event["objectRef"].get("subresource"))
        for event in release.requests()
        if event["verb"] not in ("get", "list", "watch")
        and event["objectRef"].get("namespace") == namespace
    ]


def test_it_owns_four_objects_and_never_writes_the_spec(create, release, namespace):
    writer = create(**SCHEDULING)
    resource = writer.get()
    for kind in CHILDREN:
        (owner,) = writer.child(kind)["metadata"]["ownerReferences"]
        assert (owner["uid"], owner["controller"]) == (resource["metadata"]["uid"], True)
    assert pod_spec(writer)["affinity"] == SCHEDULING["affinity"]

    assert resource["metadata"]["generation"] == 1
    assert not {"finalizers", "annotations"} & resource["metadata"].keys()
    assert {part for kind, part in writes(release, namespace) if kind == "historywriters"} == {
        "status"
    }


def test_it_writes_nothing_when_nothing_changed(cluster, create, release, namespace):
    writer = create(**SCHEDULING)

    def written():
        return sorted(kind for kind, _ in writes(release, namespace) if kind in CHILDREN)

    # Another's annotation gives each object a new version, which the operator must compare.
    for kind in CHILDREN:
        note = {"metadata": {"annotations": {"team": "maps"}}}
        cluster.api.patch(kind, writer.child_name, namespace, note)
    passes = 'history_operator_reconciles_total{result="success"}'
    (operator,) = release.pods()
    start = operator_metric(operator, passes)
    wait_until(lambda: operator_metric(operator, passes) >= start + 4, "four more passes")
    assert written() == sorted(CHILDREN)


def test_it_repairs_what_is_edited_or_deleted(cluster, create, namespace):
    writer = create()
    name, image = writer.child_name, pod_spec(writer)["containers"][0]["image"]

    cluster.kubectl("set", "image", "-n", namespace, f"deployment/{name}", "worker=other")
    wait_for(lambda: pod_spec(writer)["containers"][0]["image"], image, "the image")
    cluster.api.patch("deployments", name, namespace, {"spec": {"replicas": 9}}, "scale")
    wait_for(lambda: writer.child("deployments")["spec"]["replicas"], 3, "the replicas")
    tuning = {"data": {"tuning.json": json.dumps({"batch_size": 7})}}
    cluster.api.patch("configmaps", name, namespace, tuning)
    wait_for(lambda: writer.tuning()["batch_size"], 100, "the batch size")
    cluster.api.patch("services", name, namespace, {"spec": {"selector": {"more": "x"}}})
    wait_until(lambda: "more" not in writer.child("services")["spec"]["selector"], "the selector")
    # Without its labels an object drops out of the operator's watch.
    cluster.api.patch("services", name, namespace, {"metadata": {"labels": None}})
    wait_until(lambda: "labels" in writer.child("services")["metadata"], "the labels")

    for kind in CHILDREN:
        cluster.api.delete(kind, name, namespace)
    wait_until(lambda: all(map(writer.child, CHILDREN)), "the objects to be made again")


def test_a_field_that_leaves_the_spec_leaves_the_pods(create):
    writer = create(nodeSelector={"pool": "ingest"})
    assert pod_spec(writer)["nodeSelector"] == {"pool": "ingest"}
    writer.edit(nodeSelector=None)
    assert "nodeSelector" not in pod_spec(writer.wait_until_applied())


def test_it_does_not_take_over_an_object_of_the_same_name(cluster, create, namespace):
    theirs = {"metadata": {"name": "fleet-writer"}, "spec": {"ports": [{"port": 80}]}}
    theirs = cluster.api.create("services", theirs, namespace)
    writer = create()
    condition = writer.wait_for_condition("Degraded", "True", "NameConflict")
    assert "The Service fleet-writer exists" in condition["message"]
    assert writer.child("services") == theirs
    assert writer.child("deployments") is None

    cluster.api.delete("services", "fleet-writer", namespace)
    writer.wait_for_condition("Degraded", "False", "AsExpected")


def test_broken_resources_say_why_and_hold_up_no_other(create):
    broken = {
        ("InvalidSpec", "spec.timezone: must be an IANA zone"): create("a", timezone="Beijing"),
        ("InvalidSpec", "no_such_key"): create("b", mapping={"no_such_key": 1}),
        ("ApplyRefused", "nodeAfinity"): create("c", affinity={"nodeAfinity": {}}),
        ("ApplyRefused", "less than or equal to cpu limit"): create(
            "d", resources={"requests": {"cpu": 2}, "limits": {"cpu": 1}}
        ),
    }
    sound = create()
    assert all(map(sound.child, CHILDREN))
    for (reason, words), writer in broken.items():
        assert words in writer.wait_for_condition("Degraded", "True", reason)["message"]
        assert writer.condition("Ready")["status"] == "False"


def test_an_invalid_edit_leaves_the_fleet_as_it_is(create):
    writer = create()
    before = pod_spec(writer)
    writer.edit(timezone="Beijing", logLevel="debug")
    condition = writer.wait_for_condition("Degraded", "True", "InvalidSpec")
    assert condition["observedGeneration"] == 2
    assert pod_spec(writer) == before

    writer.edit(timezone="Asia/Shanghai")
    writer.wait_for_condition("Degraded", "False", "AsExpected")
    assert pod_spec(writer) != before


def test_a_missing_secret_or_key_is_named(cluster, release, namespace):
    tdengine = NOWHERE["tdengine"] | {"credentialsSecret": "store-login"}
    writer = Writer(cluster, namespace, tdengine=tdengine, workers=1)
    assert "store-login" in writer.wait_for_condition("Ready", "False", "SecretMissing")["message"]

    cluster.put_secret("store-login", namespace, {"password": "under-another-key"})
    condition = writer.wait_for_condition("Ready", "False", "SecretKeyMissing")
    assert "tdengine-password" in condition["message"]
    assert not [
        e for e in release.requests() if e.get("objectRef", {}).get("resource") == "secrets"
    ]
