"""A HistoryWriter on the local cluster, and the traffic that it stores."""

import contextlib
import http.client
import itertools
import json
import threading
import time

from tests.harness.kafka import Message
from tests.harness.waiting import wait_for, wait_until

# For tests whose pods never run.
NOWHERE = {
    "source": {"kafka": {"brokers": ["kafka.invalid:9092"], "topics": ["frames"]}},
    "tdengine": {"url": "ws://tdengine.invalid:6041", "database": "vehicle"},
}
CHILDREN = ("deployments", "configmaps", "services", "poddisruptionbudgets")
PATIENCE_S = 120


def manifest(name="fleet", **spec):
    return {
        "apiVersion": "historywriter.io/v1alpha1",
        "kind": "HistoryWriter",
        "metadata": {"name": name},
        "spec": NOWHERE | spec,
    }


def kafka_source(kafka, topic):
    """The short session lets a killed worker's successor in soon."""
    return {"kafka": {"brokers": [kafka.brokers], "topics": [topic], "sessionTimeout": "6s"}}


def store(cluster, namespace, database, url=None):
    """`spec.tdengine` for a test database, with its password in the Secret `tdengine`."""
    server = database.server
    cluster.put_secret("tdengine", namespace, {"tdengine-password": server.password})
    return {
        "url": url or server.url,
        "database": database.name,
        "user": server.user,
        "credentialsSecret": "tdengine",
    }


class Writer:
    def __init__(self, cluster, namespace, name="fleet", **spec):
        self.cluster, self.namespace, self.name = cluster, namespace, name
        self.child_name = f"{name}-writer"
        # The consumer group or channel that it gets by default.
        self.group = f"{namespace}.{name}"
        cluster.api.create("historywriters", manifest(name, **spec), namespace)

    def get(self):
        return self.cluster.api.get("historywriters", self.name, self.namespace)

    def edit(self, **spec):
        self.cluster.api.patch("historywriters", self.name, self.namespace, {"spec": spec})

    def child(self, kind):
        return self.cluster.api.get(kind, self.child_name, self.namespace)

    def pods(self):
        return self.cluster.pods(self.namespace, f"historywriter.io/writer={self.name}")

    def incarnations(self):
        """Each pod and its restarts: equal before and after means that nothing restarted."""
        return {
            pod["metadata"]["uid"]: pod["status"]["containerStatuses"][0]["restartCount"]
            for pod in self.pods()
        }

    def tuning(self):
        return json.loads(self.child("configmaps")["data"]["tuning.json"])

    def status(self):
        """The status, or nothing while it describes an earlier spec."""
        resource = self.get()
        status = resource.get("status", {})
        is_current = status.get("observedGeneration") == resource["metadata"]["generation"]
        return status if is_current else {}

    def rollout(self):
        return self.get().get("status", {}).get("rollout", {})

    def moves(self):
        """The decisions that changed the size."""
        return [each for each in self.rollout().get("history", []) if each["action"] != "Hold"]

    def events(self):
        fields = f"involvedObject.kind=HistoryWriter,involvedObject.name={self.name}"
        return self.cluster.api.list("events", self.namespace, fields=fields)

    def condition(self, kind):
        return next((c for c in self.status().get("conditions", []) if c["type"] == kind), {})

    def wait_for_condition(self, kind, status, reason):
        def read():
            found = self.condition(kind)
            return found.get("status"), found.get("reason")

        wait_for(read, (status, reason), f"the {kind} condition", PATIENCE_S, interval=0.1)
        return self.condition(kind)

    def wait_for_status(self, **fields):
        self._wait_for_fields(self.status, fields)

    def wait_for_rollout(self, **fields):
        self._wait_for_fields(self.rollout, fields)

    def wait_for_delivery(self, size, timeout=PATIENCE_S):
        """Wait until every ready worker reports that it runs with this size."""

        def delivered():
            rollout = self.rollout()
            return "arrivedAt" in rollout and rollout["batchSize"]

        wait_for(delivered, size, "the delivered size", timeout, interval=0.1)

    def wait_until_applied(self):
        wait_until(self.status, "the spec to be applied")
        return self

    def _wait_for_fields(self, read, fields):
        def chosen():
            found = read()
            return {name: found.get(name) for name in fields}

        wait_for(chosen, fields, "the status", PATIENCE_S, interval=0.1)


class Traffic:
    """Publishes distinct frames. Inside a `with`, it keeps a backlog however fast they are read."""

    VEHICLES = 20

    # Lag is a backlog only above 5 s of traffic. Two writers whose statements are delayed by 0.2 s
    # store up to 3,500 frames a second at 350, the last size that must step up.
    def __init__(self, publish, lag, backlog=30_000):
        self._publish, self._lag, self.backlog = publish, lag, backlog
        self._numbers = itertools.count()
        self._start_ms = int(time.time() * 1000) - 3_600_000
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._keep_backlog)
        self.sent = 0

    @classmethod
    def on_kafka(cls, kafka, topic, group):
        partitions = itertools.cycle(kafka.partitions(topic))

        def publish(frames):
            # Keyed as a gateway's are, so that workers read a backlog ahead and sort it.
            keyed = [(each, json.loads(each)["vehicle_id"]) for each in frames]
            kafka.produce(topic, [Message(*each, next(partitions)) for each in keyed])

        return cls(publish, lambda: kafka.lag(group, topic))

    def __enter__(self):
        self.send(self.backlog)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()

    def send(self, count):
        self._publish([self._frame(next(self._numbers)) for _ in range(count)])
        self.sent += count

    def wait_until_stored(self, database):
        wait_until(lambda: self._lag() == 0, "the backlog to be stored", PATIENCE_S, interval=0.2)
        assert database.count("raw_frames") == self.sent

    def _keep_backlog(self):
        while not self._stop.wait(0.3):
            if (missing := self.backlog - self._lag()) > 0:
                self.send(missing)

    def _frame(self, number):
        frame = {
            "event_id": f"e{number}",
            "protocol": "jt808",
            "vehicle_id": f"v{number % self.VEHICLES}",
            "received_at": self._start_ms + number,
            "raw_hex": "7e0002",
        }
        return json.dumps(frame).encode()


def ask_operator(pod, path):
    """The status and body of one of an operator pod's endpoints."""
    connection = http.client.HTTPConnection(pod["status"]["podIP"], 9465, timeout=30)
    with contextlib.closing(connection):
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()


def operator_metric(pod, series):
    """The value of a series, spelled as in the exposition, or None."""
    lines = (line.rpartition(" ") for line in ask_operator(pod, "/metrics")[1].splitlines())
    return next((float(value) for name, _, value in lines if name == series), None)
