"""The life of one pod on the stand-in node, from binding to deletion."""

import contextlib
import random
import threading
import time
import traceback

import requests

from tests.harness.cluster.api import ApiError
from tests.harness.cluster.container import Container, timestamp
from tests.harness.cluster.environment import NotFound, Volume, variables

NODE = "stand-in"
TICK_SECONDS = 0.1
RETRY_SECONDS = 1


def loopback_address():
    """Drawn from ten million, so that control planes side by side do not collide."""
    draw = random.SystemRandom().randint
    return f"127.{draw(100, 250)}.{draw(0, 255)}.{draw(2, 254)}"


class Pod(threading.Thread):
    def __init__(self, kubelet, manifest):
        metadata, spec = manifest["metadata"], manifest["spec"]
        super().__init__(name=metadata["name"], daemon=True)
        self.namespace, self.uid = metadata["namespace"], metadata["uid"]
        self.manifest = manifest
        self.ip = self.published_ip = loopback_address()
        self.directory = kubelet.directory / self.uid[:8] / self.name
        self.directory.mkdir(parents=True)
        self.runs = []
        self.container = None
        self.abandoned = threading.Event()

        self._kubelet, self._api = kubelet, kubelet.api
        self._spec = spec["containers"][0]
        self._volumes = [
            Volume(self._api, manifest, volume, self.directory / "volumes" / volume["name"])
            for volume in spec.get("volumes", [])
        ]
        directories = {volume.name: volume.directory for volume in self._volumes}
        self.mounts = {
            mount["mountPath"]: directories[mount["name"]] / mount.get("subPath", "")
            for mount in self._spec.get("volumeMounts", [])
        }
        self._bound = "nodeName" in spec
        self._created_at = self._ready_changed_at = timestamp()
        self._waiting, self._last_exit = {"reason": "ContainerCreating"}, None
        self._start_due = 0
        self._synced_at, self._synced_metadata = 0, None
        self._reported, self._was_ready, self._warnings = None, False, set()

    @property
    def output(self):
        return "".join(run.output for run in self.runs)

    def run(self):
        try:
            spec = self.manifest["spec"]
            if len(spec["containers"]) > 1 or "initContainers" in spec:
                raise NotImplementedError("the kubelet stand-in runs one container a pod")
            while not self.abandoned.wait(TICK_SECONDS):
                # Like a real kubelet, carry on while the API server is away or the pod is gone.
                with contextlib.suppress(requests.RequestException, ApiError):
                    self._step()
        except Exception:
            self._kubelet.faults.append(f"{self.name}: {traceback.format_exc()}")
        finally:
            if self.container:
                self.container.process.kill()

    def _step(self):
        metadata = self.manifest["metadata"]
        deleting = "deletionTimestamp" in metadata
        if self.container:
            self._tend(metadata["deletionGracePeriodSeconds"] if deleting else None)
        elif deleting:
            only_this = {"gracePeriodSeconds": 0, "preconditions": {"uid": self.uid}}
            self._api.delete("pods", self.name, self.namespace, **only_this)
            return
        elif not self._bound:
            binding = {"metadata": {"name": self.name}, "target": {"kind": "Node", "name": NODE}}
            self._bound = "nodeName" in self.manifest["spec"] or bool(
                self._api.post("pods", self.name, self.namespace, "binding", binding)
            )
        elif time.monotonic() >= self._start_due:
            self._start()
        self._report()

    def _start(self):
        self._start_due = time.monotonic() + RETRY_SECONDS
        # A restarted container finds the volumes as the last one left them.
        if not self.runs and not self._sync_volumes(delay=0):
            return
        try:
            given = variables(self._api, self.manifest, self._spec, self.ip)
        except NotFound as error:
            self._waiting = {"reason": "CreateContainerConfigError", "message": str(error)}
            self._warn("Failed", f"Error: {error}")
            return
        port = self._kubelet.api_port
        self.container = Container(self._spec, given, self.mounts, self.ip, port, self.directory)
        self.runs.append(self.container.process)

    def _tend(self, deletion_grace):
        container = self.container
        if deletion_grace is not None:
            container.terminate(deletion_grace)
        elif not container.probe():
            container.terminate(self.manifest["spec"]["terminationGracePeriodSeconds"])
        if (code := container.exit_code()) is None:
            self._refresh_volumes()
            return
        self.container = None
        self._last_exit = {
            "exitCode": code,
            "reason": "Error" if code else "Completed",
            "startedAt": container.started_at,
            "finishedAt": timestamp(),
            "containerID": container.id,
        }
        backoff = min(2 ** (len(self.runs) - 1), 10)
        self._start_due = time.monotonic() + backoff
        message = f"back-off {backoff}s restarting failed container={self._spec['name']}"
        self._waiting = {"reason": "CrashLoopBackOff", "message": message}

    def _refresh_volumes(self):
        delay = self._kubelet.volume_delay
        period = self._kubelet.sync_period if delay is None else RETRY_SECONDS
        changed = self._metadata() != self._synced_metadata
        if changed or time.monotonic() >= self._synced_at + period:
            self._sync_volumes(delay or 0)
        for volume in self._volumes:
            volume.deliver()

    def _metadata(self):
        return [self.manifest["metadata"].get(key) for key in ("labels", "annotations")]

    def _sync_volumes(self, delay):
        metadata, whole = self._metadata(), True
        for volume in self._volumes:
            try:
                volume.fetch(delay)
                volume.deliver()
            except NotFound as error:
                whole = False
                message = f'MountVolume.SetUp failed for volume "{volume.name}" : {error}'
                self._warn("FailedMount", message)
        self._synced_at, self._synced_metadata = time.monotonic(), metadata
        return whole

    def _warn(self, reason, message):
        if message in self._warnings:
            return
        pod = {"kind": "Pod", "name": self.name, "namespace": self.namespace, "uid": self.uid}
        event = {
            "metadata": {"generateName": f"{self.name}."},
            "involvedObject": {"apiVersion": "v1", **pod},
            "source": {"component": "kubelet", "host": NODE},
            "type": "Warning",
            "reason": reason,
            "message": message,
            "count": 1,
            **dict.fromkeys(("firstTimestamp", "lastTimestamp"), timestamp()),
        }
        self._api.create("events", event, self.namespace)
        self._warnings.add(message)

    def _report(self):
        status = self._status()
        if status != self._reported:
            patch = {"metadata": {"uid": self.uid}, "status": status}
            self._api.patch("pods", self.name, self.namespace, patch, "status")
            self._reported = status

    def _status(self):
        container = self.container
        deleting = "deletionTimestamp" in self.manifest["metadata"]
        ready = bool(container and container.ready and not deleting)
        if ready != self._was_ready:
            self._was_ready, self._ready_changed_at = ready, timestamp()
        conditions = [
            *((kind, True, self._created_at) for kind in ("PodScheduled", "Initialized")),
            *((kind, ready, self._ready_changed_at) for kind in ("ContainersReady", "Ready")),
        ]
        running = container and {"running": {"startedAt": container.started_at}}
        # A pod has no address until its volumes are mounted.
        ip = self.published_ip if self.runs else None
        return {
            "phase": "Running" if self.runs else "Pending",
            "startTime": self._created_at,
            "podIP": ip,
            "podIPs": ip and [{"ip": ip}],
            "conditions": [
                {"type": kind, "status": str(true), "lastTransitionTime": since}
                for kind, true, since in conditions
            ],
            "containerStatuses": [
                {
                    "name": self._spec["name"],
                    "image": self._spec["image"],
                    "imageID": "",
                    "containerID": container.id if container else "",
                    "started": bool(container and container.started),
                    "ready": ready,
                    "restartCount": max(len(self.runs) - 1, 0),
                    "state": running or {"waiting": self._waiting},
                    "lastState": {"terminated": self._last_exit} if self._last_exit else {},
                }
            ],
        }
