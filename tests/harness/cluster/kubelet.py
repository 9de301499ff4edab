"""A stand-in for the scheduler and the kubelet: it runs each pod as a local process.

It enforces no resource limit and no security context, and pulls no image.
"""

import contextlib
import signal
import threading
from itertools import chain
from urllib.parse import urlsplit

import requests

from tests.harness.cluster.api import ApiError
from tests.harness.cluster.environment import translate
from tests.harness.cluster.pod import Pod, loopback_address

WATCH_SECONDS = 30


class Kubelet:
    """Methods that take a `pod` take the object that the API server returned for it."""

    def __init__(self, api, directory):
        self.api, self.directory = api, directory
        self.faults = []
        self.ignored_namespaces = set()  # their pods stay Pending
        self._pods = {}
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self.reset()

    def reset(self):
        """Put back every switch that a test may have turned."""
        # Volumes are refreshed this often, and at once when a pod's labels or annotations change.
        self.sync_period = 60
        # If set, every change takes this many seconds to reach a running pod, whatever else.
        self.volume_delay = None
        # Containers started from now on look for the API server here: room for a fault proxy.
        self.api_port = urlsplit(self.api.url).port

    def __enter__(self):
        threading.Thread(target=self._watch, name="kubelet", daemon=True).start()
        return self

    def __exit__(self, *_):
        with self._lock:
            self._stopping.set()
        _abandon(self._pods.values())

    def abandon(self, namespace):
        """Kill the namespace's processes, and run none of its pods again."""
        with self._lock:
            self.ignored_namespaces.add(namespace)
            pods = [pod for pod in self._pods.values() if pod.namespace == namespace]
        _abandon(pods)

    def pid(self, pod):
        """The pod's first process, or None between two runs."""
        container = self._find(pod).container
        return container and container.process.pid

    def kill(self, pod, signal_number=signal.SIGKILL):
        """Signal the pod's first process. If that ends it, the container is restarted."""
        self._find(pod).container.process.signal(signal_number)

    def environment(self, pod):
        return self._find(pod).container.environment

    def path(self, pod, path_in_container):
        """Where a file of a mounted volume is on this machine."""
        mounts = self._find(pod).mounts
        if (local := translate(path_in_container, mounts)) == path_in_container:
            raise FileNotFoundError(f"no volume holds {path_in_container}")
        return self.directory / local

    @contextlib.contextmanager
    def unreachable(self, *pods):
        """The pods stay ready, but their status names addresses where nothing listens."""
        found = [self._find(pod) for pod in pods]
        for pod in found:
            pod.published_ip = loopback_address()
        try:
            yield
        finally:
            for pod in found:
                pod.published_ip = pod.ip

    def logs(self, pod):
        """The output of every run of the pod's container, also after the pod is deleted."""
        return self._find(pod).output

    def log_tails(self, namespaces, lines=40):
        return {
            f"{pod.namespace}/{pod.name}": "\n".join(pod.output.splitlines()[-lines:])
            for pod in list(self._pods.values())
            if pod.namespace in namespaces
        }

    def _find(self, pod):
        return self._pods[pod["metadata"]["uid"]]

    def _watch(self):
        while not self._stopping.wait(0.1):
            with contextlib.suppress(requests.RequestException, ApiError):
                present, version = self.api.snapshot("pods")
                for uid in self._pods.keys() - {pod["metadata"]["uid"] for pod in present}:
                    self._pods[uid].abandoned.set()
                changes = self.api.watch("pods", version, WATCH_SECONDS)
                for change, manifest in chain((("ADDED", pod) for pod in present), changes):
                    with self._lock:
                        if self._stopping.is_set():
                            return
                        self._notice(change, manifest)

    def _notice(self, change, manifest):
        metadata = manifest["metadata"]
        if pod := self._pods.get(metadata["uid"]):
            pod.manifest = manifest
            if change == "DELETED":
                pod.abandoned.set()
        elif change != "DELETED" and metadata["namespace"] not in self.ignored_namespaces:
            pod = self._pods[metadata["uid"]] = Pod(self, manifest)
            pod.start()


def _abandon(pods):
    for pod in pods:
        pod.abandoned.set()
    for pod in pods:
        pod.join()
