"""The chart and the examples on a real API server."""

import pytest
import yaml

from tests.harness.cluster.cluster import Cluster
from tests.harness.cluster.release import Release
from tests.harness.process import CHECKOUT
from tests.harness.waiting import wait_until
from tests.operator.writer import NOWHERE, manifest

EXAMPLES = sorted((CHECKOUT / "examples").glob("*.yaml"))


def allowed(cluster, user, verb, resource, namespace=None, name=None):
    """Ask the API server. `resource` is written `plural[.group][/subresource]`."""
    resource, _, subresource = resource.partition("/")
    resource, _, group = resource.partition(".")
    attributes = {"verb": verb, "group": group, "resource": resource, "subresource": subresource}
    attributes |= {"namespace": namespace, "name": name}
    review = {"spec": {"user": user, "resourceAttributes": attributes}}
    path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    return cluster.api.request("POST", path, json=review).json()["status"]["allowed"]


def test_the_operator_has_no_right_beyond_its_job(cluster, release):
    def may(verb, resource, namespace="default", name=None):
        return allowed(cluster, release.user, verb, resource, namespace, name)

    assert may("patch", "historywriters.historywriter.io/status")
    assert may("update", "leases.coordination.k8s.io", release.namespace, release.name)
    refused = [
        *((verb, "secrets") for verb in ("get", "list", "watch")),
        *((verb, "historywriters.historywriter.io") for verb in ("patch", "update", "delete")),
        ("patch", "historywriters.historywriter.io/scale"),
        ("delete", "deployments.apps"),
        ("create", "pods"),
        ("create", "pods/exec"),
        ("create", "serviceaccounts/token"),
        ("list", "namespaces", None),
        ("patch", "customresourcedefinitions.apiextensions.k8s.io", None),
        ("create", "leases.coordination.k8s.io"),
        ("update", "leases.coordination.k8s.io", release.namespace, "another"),
    ]
    assert [request for request in refused if may(*request)] == []


def test_the_built_in_roles_cover_history_writers(cluster, release, namespace):
    for role in ("view", "edit"):
        binding = ("rolebinding", role, f"--clusterrole={role}", f"--user={role}")
        cluster.kubectl("create", *binding, "-n", namespace)

    def may(user, verb, subresource=""):
        resource = f"historywriters.historywriter.io/{subresource}"
        return allowed(cluster, user, verb, resource, namespace)

    wait_until(lambda: may("view", "list") and may("edit", "list") and may("edit", "create"))
    assert may("edit", "patch", "scale")
    assert not may("edit", "patch", "status")
    assert not may("view", "patch")


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_is_accepted(example, cluster, release):
    [writer] = [d for d in yaml.safe_load_all(example.read_text()) if d["kind"] == "HistoryWriter"]

    output = cluster.apply(writer, "default", "--dry-run=server", "--validate=strict")

    assert "created (server dry run)" in output


def test_a_first_install_for_one_namespace_brings_its_own_writer():
    """On a cluster of its own, since the point is that the CRD is not there yet."""
    with Cluster() as cluster:
        api, watched, other = cluster.api, cluster.create_namespace(), cluster.create_namespace()
        spec = NOWHERE | {"workers": 0}
        release = Release(cluster, values={"watchNamespace": watched, "writer": {"spec": spec}})
        release.install(flags=["--wait"])
        first = api.get("historywriters", "fleet", watched)
        api.create("historywriters", manifest(workers=0), other)

        release.install({"writer": {"spec": spec | {"batch": {"size": 300}}}})

        def reconciled():
            writer = api.get("historywriters", "fleet", watched)
            return writer.get("status", {}).get("observedGeneration") == 2 and writer

        upgraded = wait_until(reconciled, "the operator to see the upgrade")
        assert upgraded["metadata"]["uid"] == first["metadata"]["uid"]
        assert upgraded["spec"]["batch"]["size"] == 300
        assert len(api.list("deployments", watched)) == 1
        assert api.list("deployments", other) == []
        assert not allowed(cluster, release.user, "list", "pods", other)
        assert [e["requestURI"] for e in release.requests() if _forbidden(e)] == []


def _forbidden(audit_event):
    return audit_event["responseStatus"]["code"] == 403
