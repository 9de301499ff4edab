"""The operator's whole story on the local control plane: python -m tests.harness.cluster.demo"""

import sys
import textwrap
import time
from contextlib import ExitStack

import yaml

from tests.harness.cluster.cluster import Cluster
from tests.harness.cluster.release import Release
from tests.harness.kafka import Kafka
from tests.harness.proxy import INSERT, StoreProxy
from tests.harness.tdengine import chosen_server
from tests.harness.waiting import wait_until
from tests.operator.writer import Traffic, kafka_source, manifest, store

NAMESPACE, NAME, WORKERS = "default", "fleet", 2
GROUP = f"{NAMESPACE}.{NAME}"
# A fixed cost for each statement, as a distant store has, makes larger batches faster.
USUAL_S, SLOW_S = 0.2, 2.5
ROLLOUT = {"interval": "5s", "maxFlushLatency": "2s"}
PATIENCE_S = 180
BEGAN = time.monotonic()


class StoryFailed(Exception):
    pass


def say(text):
    print(f"\n[{time.monotonic() - BEGAN:3.0f} s] {text}", flush=True)


def show(text):
    print(textwrap.indent(text.rstrip(), " " * 8), flush=True)


def expect(what, found, expected):
    if found != expected:
        raise StoryFailed(f"{what}: expected {expected}, found {found}")


class Story:
    def __init__(self, servers):
        say("Starting Kubernetes, Kafka and the store. The first run installs them.")
        self.cluster = servers.enter_context(Cluster())
        self.kafka = servers.enter_context(Kafka())
        tdengine = servers.enter_context(chosen_server())
        self.database = servers.enter_context(tdengine.database())
        self.proxy = servers.enter_context(StoreProxy(tdengine.url, record=False))
        servers.callback(self.cluster.kubelet.abandon, NAMESPACE)
        self.topic = self.kafka.create_topic("vehicle.raw", partitions=WORKERS)
        self._shown = []
        show(f"The API server is real, and pods are local processes.\nTDengine: {tdengine}")

    def tell(self):
        latency = self.proxy.delay(INSERT, seconds=USUAL_S)
        self._install()
        before = self._pods_and_rebalances()

        say("Gateways send more than the workers store, and a backlog builds.")
        show(
            f"The demo delays each statement by {USUAL_S * 1000:.0f} ms, so larger batches are "
            "faster.\nThe operator measures each batch size before it tries the next:"
        )
        with Traffic.on_kafka(self.kafka, self.topic, GROUP) as traffic:
            self._follow_rollout(to=500)
            say(f"The store slows to {SLOW_S:g} s a statement, which is over maxFlushLatency.")
            latency.change(seconds=SLOW_S)
            self._follow_rollout(to=100)
            moves = [(each["action"], each["toSize"]) for each in self._shown]
        climb = [("StepUp", size) for size in (200, 350, 500)]
        expect("the rollout", moves, [("Set", 100), *climb, ("RollBack", 100)])

        say("The store recovers, the gateways stop, and the workers catch up.")
        latency.release()
        self.kafka.wait_until_committed(GROUP, self.topic, PATIENCE_S)
        stored = self.database.count("raw_frames")
        expect("frames stored", stored, traffic.sent)
        expect("pods, restarts and rebalances", self._pods_and_rebalances(), before)
        say(f"{traffic.sent:,} frames sent, {stored:,} stored.")
        show("No change of size restarted a pod or rebalanced the consumer group.")

    def _install(self):
        say("Installing the operator: helm install history-writer charts/history-writer")
        Release(self.cluster).install()
        writer = manifest(
            NAME,
            source=kafka_source(self.kafka, self.topic),
            tdengine=store(self.cluster, NAMESPACE, self.database, self.proxy.url),
            workers=WORKERS,
            writers=1,
            rollout=ROLLOUT,
        )
        say("Asking it for a fleet of workers: kubectl apply -f -")
        show(yaml.safe_dump(writer, default_flow_style=None, sort_keys=False))
        self.cluster.apply(writer, NAMESPACE)
        wait_until(lambda: self._status().get("readyWorkers") == WORKERS, "workers", PATIENCE_S)
        self.kafka.wait_for_members(GROUP, WORKERS)

    def _follow_rollout(self, to):
        def arrived():
            rollout = self._status()["rollout"]
            for decision in rollout["history"]:
                if decision["action"] != "Hold" and decision not in self._shown:
                    self._shown.append(decision)
                    show(decision["message"])
            return rollout["batchSize"] == to and "arrivedAt" in rollout

        wait_until(arrived, f"a batch size of {to}", PATIENCE_S, interval=0.2)
        show(f"\n$ kubectl get hw\n{self.cluster.kubectl('get', 'hw')}")

    def _status(self):
        return self.cluster.api.get("historywriters", NAME, NAMESPACE).get("status", {})

    def _pods_and_rebalances(self):
        pids = sorted(self.cluster.kubelet.pid(pod) or 0 for pod in self.cluster.pods(NAMESPACE))
        return pids, self.kafka.rebalances(GROUP)


def main():
    with ExitStack() as servers:
        story = Story(servers)
        try:
            story.tell()
        except (StoryFailed, TimeoutError) as error:
            namespaces = {NAMESPACE, Release.NAMESPACE}
            for pod, tail in story.cluster.kubelet.log_tails(namespaces, lines=15).items():
                print(f"\n{pod}\n{tail}", file=sys.stderr)
            sys.exit(f"\nThe demo failed: {error}")


if __name__ == "__main__":
    main()
