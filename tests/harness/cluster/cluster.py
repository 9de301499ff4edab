"""The whole local cluster, driven as a user drives one: by kubectl and Helm."""

import contextlib
import json
import subprocess
import tempfile
import uuid
from pathlib import Path

from tests.harness.cluster.api import ApiError
from tests.harness.cluster.control_plane import ControlPlane
from tests.harness.cluster.kubelet import Kubelet
from tests.harness.cluster.programs import program
from tests.harness.waiting import wait_until


class CommandFailed(Exception):
    """kubectl or Helm exited with an error. The message is what it printed."""


def run_tool(name, *arguments, stdin=None, home, kubeconfig=None):
    """Run kubectl or helm, which see no configuration but `kubeconfig`, and return the output."""
    result = subprocess.run(
        [*program(name), *map(str, arguments)],
        input=stdin if isinstance(stdin, str) else json.dumps(stdin),
        env={"HOME": str(home), "KUBECONFIG": str(kubeconfig or home / "none")},
        capture_output=True,
        text=True,
        timeout=240,
    )
    if result.returncode:
        raise CommandFailed(result.stdout + result.stderr)
    return result.stdout


def is_ready(pod):
    conditions = pod["status"].get("conditions", [])
    return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)


class Cluster:
    """`with Cluster() as cluster:` starts it. `stdin` is text, or an object to send as JSON."""

    def __enter__(self):
        with contextlib.ExitStack() as started:
            scratch = tempfile.TemporaryDirectory(prefix="history-cluster-")
            self.directory = Path(started.enter_context(scratch))
            self.control_plane = started.enter_context(ControlPlane(self.directory))
            self.api = self.control_plane.api
            self.kubelet = started.enter_context(Kubelet(self.api, self.directory / "pods"))
            self._started = started.pop_all()
        return self

    def __exit__(self, *_):
        self._started.close()

    def kubectl(self, *arguments, stdin=None):
        return self._run("kubectl", arguments, stdin)

    def helm(self, *arguments, stdin=None):
        return self._run("helm", arguments, stdin)

    def apply(self, manifest, namespace, *flags):
        return self.kubectl("apply", "-n", namespace, "-f", "-", *flags, stdin=manifest)

    def create_namespace(self, name=None):
        """Create a namespace, wait until it can hold pods, and return its name."""
        name = name or f"test-{uuid.uuid4().hex[:8]}"
        self.api.create("namespaces", {"metadata": {"name": name}})
        wait_until(lambda: self.api.get("serviceaccounts", "default", name), "the namespace")
        return name

    def discard_namespace(self, name):
        """Delete a namespace without the usual wait: its processes are gone when this returns."""
        with contextlib.suppress(ApiError):  # there may be no such kind
            self.api.delete("historywriters", None, name)
        self.api.delete("namespaces", name)
        self.kubelet.abandon(name)

    def put_secret(self, name, namespace, values):
        """Create the Secret, or set these keys in it."""
        if self.api.get("secrets", name, namespace):
            self.api.patch("secrets", name, namespace, {"stringData": values})
        else:
            secret = {"metadata": {"name": name}, "stringData": values}
            self.api.create("secrets", secret, namespace)

    def pods(self, namespace, labels=None):
        """The pods that are not being deleted."""
        found = self.api.list("pods", namespace, labels)
        return [pod for pod in found if "deletionTimestamp" not in pod["metadata"]]

    def wait_for_pods(self, namespace, count, labels=None, timeout=120):
        """Wait until there are just `count` pods and all are ready, and return them."""

        def ready():
            pods = self.pods(namespace, labels)
            return len(pods) == count and all(map(is_ready, pods)) and [pods]

        return wait_until(ready, f"{count} ready pods in {namespace}", timeout, interval=0.2)[0]

    def _run(self, name, arguments, stdin):
        kubeconfig = self.control_plane.kubeconfig
        return run_tool(name, *arguments, stdin=stdin, home=self.directory, kubeconfig=kubeconfig)
