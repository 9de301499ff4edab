"""What Helm makes of the chart's values, with no cluster."""

import json
import re

import pytest
import yaml

from tests.harness.cluster.cluster import CommandFailed, run_tool
from tests.harness.cluster.release import CHART, IMAGE, render
from tests.harness.process import CHECKOUT

DIGEST = "sha256:" + "0" * 64
MINIMAL = yaml.safe_load((CHECKOUT / "examples/minimal.yaml").read_text())["spec"]
EVERYTHING = {
    "image": IMAGE | {"digest": DIGEST, "pullPolicy": "Always", "pullSecrets": ["one", "two"]},
    "watchNamespace": "123",
    "workerResources": {"limits": {"memory": "1Gi"}},
    "podLabels": {"team": "a: b", "app.kubernetes.io/component": "stolen"},
    "podAnnotations": {"note": "{{ .Release.Name }}"},
    "priorityClassName": "high",
    "nodeSelector": {"pool": "system"},
    "tolerations": [{"key": "system", "operator": "Exists"}],
    "writer": {"spec": MINIMAL},
    **{name: {"enabled": True} for name in ("podMonitor", "alerts", "dashboard")},
}


def only(kind, objects):
    [found] = [each for each in objects if each["kind"] == kind]
    return found


@pytest.mark.parametrize("values", [{"image": IMAGE}, EVERYTHING], ids=["defaults", "everything"])
def test_helm_lint_passes(values, tmp_path):
    output = run_tool("helm", "lint", "--strict", CHART, "-f", "-", stdin=values, home=tmp_path)

    assert "0 chart(s) failed" in output


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"image": {}}, "set image.repository"),
        ({"image": {"repository": "registry.example/history-writer:1.0"}}, "/image/repository"),
        ({"image": IMAGE | {"pullPolicy": "Sometimes"}}, "/image/pullPolicy"),
        ({"replicaCount": 2}, "'replicaCount' not allowed"),
        ({"replicas": -1}, "/replicas"),
        ({"watchNamespace": "a,b"}, "/watchNamespace"),
        ({"serviceAccount": {"create": False}}, "set serviceAccount.name"),
        ({"writer": {"spec": {"workers": 2}}}, "'source', 'tdengine'"),
        ({"podMonitor": {"interval": "often"}}, "/podMonitor/interval"),
    ],
)
def test_bad_values_are_refused(values, complaint, tmp_path):
    with pytest.raises(CommandFailed, match=complaint):
        render(values, tmp_path)


def test_values_reach_the_pod_unchanged(tmp_path):
    deployment = only("Deployment", render(EVERYTHING, tmp_path))
    template = deployment["spec"]["template"]
    [container] = template["spec"]["containers"]
    given = {
        variable["name"].removeprefix("HISTORY_OPERATOR_"): variable.get("value")
        for variable in container["env"]
    }

    assert container["image"] == given["WORKER_IMAGE"] == f"{IMAGE['repository']}@{DIGEST}"
    assert container["imagePullPolicy"] == given["WORKER_PULL_POLICY"] == "Always"
    assert template["spec"]["imagePullSecrets"] == [{"name": "one"}, {"name": "two"}]
    assert given["WORKER_PULL_SECRETS"] == "one,two"
    assert given["WATCH_NAMESPACE"] == "123"
    assert json.loads(given["WORKER_RESOURCES"]) == EVERYTHING["workerResources"]
    for key in ("priorityClassName", "nodeSelector", "tolerations"):
        assert template["spec"][key] == EVERYTHING[key]
    assert template["metadata"]["annotations"] == EVERYTHING["podAnnotations"]
    assert template["metadata"]["labels"]["team"] == "a: b"
    selector = deployment["spec"]["selector"]["matchLabels"]
    assert selector.items() <= template["metadata"]["labels"].items()


def test_the_dashboard_is_shipped_as_it_is(tmp_path):
    data = only("ConfigMap", render(EVERYTHING, tmp_path))["data"]

    assert data["history-writer.json"] == (CHART / "files/dashboard.json").read_text()


def test_a_release_for_one_namespace_needs_nothing_cluster_wide(tmp_path):
    objects = render({"watchNamespace": "fleet", "crd": {"install": False}}, tmp_path)

    assert {each["metadata"].get("namespace") for each in objects} == {"default", "fleet"}


def test_the_chart_has_the_version_of_the_package():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())

    assert f'\nversion = "{chart["appVersion"]}"\n' in (CHECKOUT / "pyproject.toml").read_text()


def test_every_value_is_in_the_manual():
    manual = (CHECKOUT / "docs/kubernetes.md").read_text()
    documented = set(re.findall(r"`([\w.]+)`", manual))
    for key, value in yaml.safe_load((CHART / "values.yaml").read_text()).items():
        is_section = isinstance(value, dict) and value and key != "resources"
        assert ({f"{key}.{name}" for name in value} if is_section else {key}) <= documented
