"""The chart, installed by real Helm. Its operator pod runs on the kubelet stand-in."""

import yaml

from tests.harness.cluster.cluster import run_tool
from tests.harness.process import CHECKOUT
from tests.harness.waiting import wait_until

CHART = CHECKOUT / "charts/history-writer"
# Never pulled: the stand-in runs the commands of this checkout.
IMAGE = {"repository": "registry.example/history-writer", "tag": "test"}
QUICK = {"POLL_SECONDS": 1}


def operator_settings(**settings):
    """Chart values that set `HISTORY_OPERATOR_<NAME>` for each setting."""
    variables = [{"name": f"HISTORY_OPERATOR_{k}", "value": str(v)} for k, v in settings.items()]
    return {"extraEnv": variables}


class Release:
    NAMESPACE = "history-system"

    def __init__(self, cluster, name="history-writer", namespace=NAMESPACE, values=None):
        self.cluster, self.name, self.namespace = cluster, name, namespace
        self.values = {"image": IMAGE, **operator_settings(**QUICK), **(values or {})}
        self._labels = f"app.kubernetes.io/instance={name},app.kubernetes.io/component=operator"

    def install(self, values=None, chart=CHART, wait=True, flags=()):
        """Install or upgrade. `values` replace top-level keys of `self.values`, this once."""
        output = self.cluster.helm(
            *("upgrade", "--install", self.name, chart, "--values", "-"),
            *("--namespace", self.namespace, "--create-namespace", *flags),
            stdin=self.values | (values or {}),
        )
        if wait:
            self.wait_until_ready()
        return output

    def uninstall(self):
        """Uninstall, and wait for the operator's pods to go."""
        self.cluster.helm("uninstall", self.name, "--namespace", self.namespace)
        pods = ("pods", self.namespace, self._labels)
        wait_until(lambda: not self.cluster.api.list(*pods), "the operator to go")
        # Its rights may go before it gives up the Lease, and a successor would wait out the term.
        self.cluster.api.delete("leases", self.name, self.namespace)

    def deployment(self):
        return self.cluster.api.list("deployments", self.namespace, self._labels)[0]

    def pods(self):
        return self.cluster.pods(self.namespace, self._labels)

    def wait_until_ready(self):
        """Wait until the operator's pods are all of the latest template and ready."""

        def rolled_out():
            deployment = self.deployment()
            status, wanted = deployment["status"], deployment["spec"]["replicas"]
            counts = {status.get(k, 0) for k in ("replicas", "updatedReplicas", "readyReplicas")}
            seen = status.get("observedGeneration") == deployment["metadata"]["generation"]
            return seen and counts == {wanted}

        wait_until(rolled_out, "the operator", timeout=120, interval=0.2)
        return self.pods()

    @property
    def user(self):
        """Who the operator is to the API server."""
        account = self.deployment()["spec"]["template"]["spec"]["serviceAccountName"]
        return f"system:serviceaccount:{self.namespace}:{account}"

    def requests(self):
        """The audit events of what the operator has asked of the API server."""
        user = self.user
        return [e for e in self.cluster.control_plane.audit() if e["user"]["username"] == user]


def render(values, home, *flags):
    """The objects that `helm template` makes of the chart. It needs no cluster."""
    arguments = ("template", "history-writer", CHART, "--values", "-", *flags)
    text = run_tool("helm", *arguments, stdin={"image": IMAGE} | values, home=home)
    return [each for each in yaml.load_all(text, yaml.CSafeLoader) if each]
