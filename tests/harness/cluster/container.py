"""One run of a container: a local process group, and the probes that judge it."""

import contextlib
import functools
import os
import signal
import subprocess
import sys
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path

import requests

from tests.harness.cluster.api import write_kubeconfig
from tests.harness.cluster.environment import expand, translate
from tests.harness.ports import LOOPBACK
from tests.harness.process import Process

TOKEN_MOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
# Kubernetes clients look for their token at a fixed path, so the process gets its own /var/run.
_WITH_TOKEN = (
    *("unshare", "--map-root-user", "--mount", "sh", "-c"),
    f"mount -t tmpfs none /var/run && mkdir -p {Path(TOKEN_MOUNT).parent} && "
    f'ln -s "$0" {TOKEN_MOUNT} && exec "$@"',
)


def timestamp():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@functools.cache
def can_mount_token():
    try:
        return not subprocess.run([*_WITH_TOKEN, "/", "true"], capture_output=True).returncode
    except FileNotFoundError:
        return False


class Probe:
    """An HTTP probe. `passing` is None until it has passed once, or failed for long enough."""

    def __init__(self, spec, url, period=None):
        self.passing = None
        self._url, self._timeout = url, spec["timeoutSeconds"]
        self._period = min(spec["periodSeconds"], period or spec["periodSeconds"])
        self._patience = spec["periodSeconds"] * (spec["failureThreshold"] - 1)
        self._due = time.monotonic() + spec.get("initialDelaySeconds", 0)
        self._failing_since = None

    def poll(self):
        if (now := time.monotonic()) < self._due:
            return
        self._due = now + self._period
        if self._answers():
            self.passing, self._failing_since = True, None
        else:
            self._failing_since = self._failing_since or now
            if now - self._failing_since >= self._patience:
                self.passing = False

    def _answers(self):
        with requests.Session() as session, contextlib.suppress(requests.RequestException):
            session.trust_env = False
            return session.get(self._url, timeout=self._timeout).ok
        return False


class Container:
    """The image is this checkout's virtual environment; none of the host's variables get in."""

    def __init__(self, spec, variables, mounts, pod_ip, api_port, directory):
        argv = [*spec.get("command", []), *spec.get("args", [])]
        argv = [translate(expand(word, variables), mounts) for word in argv]
        self.environment = {
            "PATH": f"{Path(sys.executable).parent}:{os.defpath}",
            "HOME": str(directory),
            "HOSTNAME": directory.name,
            "KUBERNETES_SERVICE_HOST": LOOPBACK,
            "KUBERNETES_SERVICE_PORT": str(api_port),
            **{name: translate(value, mounts) for name, value in variables.items()},
        }
        if account := mounts.get(TOKEN_MOUNT):
            if can_mount_token():
                argv = [*_WITH_TOKEN, str(account), *argv]
            else:
                url, token = f"https://{LOOPBACK}:{api_port}", (account / "token").read_text()
                config = write_kubeconfig(directory / "kubeconfig", url, account / "ca.crt", token)
                self.environment["KUBECONFIG"] = str(config)

        self.id = f"local://{uuid.uuid4().hex}"
        self.started_at = timestamp()
        self._spec, self._pod_ip, self._kill_at = spec, pod_ip, None
        # Asking more often finds a healthy pod sooner. A failing one gets its full time.
        self._startup = self._probe("startupProbe", period=0.2)
        self._readiness = self._probe("readinessProbe", period=0.5)
        self._liveness = self._probe("livenessProbe")
        self.process = Process(argv, env=self.environment, cwd=directory)

    @property
    def started(self):
        return self._startup is None or self._startup.passing is True

    @property
    def ready(self):
        return self.started and (self._readiness is None or self._readiness.passing is True)

    def probe(self):
        """Run the probes that are due. False means that the container must be restarted."""
        for probe in (self._readiness, self._liveness) if self.started else (self._startup,):
            if probe:
                probe.poll()
        return not any(p and p.passing is False for p in (self._startup, self._liveness))

    def terminate(self, grace_seconds):
        """Send SIGTERM once. `exit_code` kills what outlives the grace period."""
        deadline = time.monotonic() + grace_seconds
        if self._kill_at is None:
            self.process.signal(signal.SIGTERM)
        self._kill_at = min(deadline, self._kill_at or deadline)

    def exit_code(self):
        """None while it runs. As in a container, the other processes end with the first."""
        overdue = self._kill_at is not None and time.monotonic() >= self._kill_at
        if self.process.running and not overdue:
            return None
        code = self.process.kill()
        return 128 - code if code < 0 else code

    def _probe(self, kind, period=None):
        if kind not in self._spec:
            return None
        request = self._spec[kind]["httpGet"]
        ports = {port.get("name"): port["containerPort"] for port in self._spec.get("ports", [])}
        url = f"http://{self._pod_ip}:{ports.get(request['port'], request['port'])}"
        return Probe(self._spec[kind], url + request["path"], period)
