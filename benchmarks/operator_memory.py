"""The operator's memory, CPU and API writes with many HistoryWriters.

    .venv/bin/python -m benchmarks.operator_memory [--resources 200]

The operator runs from the chart on the local control plane. So many workers do not fit on one
machine, so their pods are only marked as running, at the address of one server that answers for
all of them with a worker's own metrics, which keep changing.
"""

import argparse
import functools
import multiprocessing
import time
from collections import Counter
from pathlib import Path

import psutil
from aiohttp import web
from prometheus_client import generate_latest

from history_writer.metrics import SUCCESS, Metrics
from history_writer.settings import METRICS_PORT
from tests.harness.cluster.cluster import Cluster
from tests.harness.cluster.pod import loopback_address
from tests.harness.cluster.release import Release
from tests.harness.waiting import wait_until
from tests.operator.writer import CHILDREN, Writer, operator_metric

WORKERS = 3
LIMIT_MB = 200


def serve_as_workers(address):
    metrics = Metrics()
    metrics.ready.set(1)
    metrics.batch_size.set(100)
    metrics.assigned_partitions.set(4)

    @functools.lru_cache(maxsize=1)
    def exposition(second):
        for partition in range(4):
            metrics.lag.labels("frames", partition).set(second % 37)
        for _ in range(10):
            metrics.rows.labels(SUCCESS).inc(100)
            metrics.flush_duration.labels(SUCCESS).observe(20)
        return generate_latest(metrics.registry)

    async def answer(_):
        return web.Response(body=exposition(int(time.time())))

    app = web.Application()
    app.router.add_get("/metrics", answer)
    web.run_app(app, host=address, port=METRICS_PORT, backlog=1024, print=None)


def mark_running(cluster, namespace, address):
    """Returns how many pods there are."""
    container = {"name": "worker", "ready": True, "restartCount": 0, "state": {"running": {}}}
    status = {
        "phase": "Running",
        "podIP": address,
        "conditions": [{"type": "Ready", "status": "True"}],
        "containerStatuses": [container | {"image": "worker", "imageID": ""}],
    }
    pods = cluster.pods(namespace)
    for pod in pods:
        if pod["status"]["phase"] != "Running":
            name = pod["metadata"]["name"]
            cluster.api.patch("pods", name, namespace, {"status": status}, "status")
    return len(pods)


def peak_mb(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) * 1024 / 1e6


def writes(operator):
    kinds = ("Deployment", "ConfigMap", "Service", "PodDisruptionBudget", "Pod", "HistoryWriter")
    series = 'history_operator_writes_total{{kind="{}"}}'
    return Counter(
        {kind: int(operator_metric(operator, series.format(kind)) or 0) for kind in kinds}
    )


def measure(cluster, address, resources, seconds):
    release = Release(cluster, values={"extraEnv": []})
    release.install()
    (operator,) = release.pods()
    process = psutil.Process(cluster.kubelet.pid(operator))
    namespace = cluster.create_namespace()
    cluster.kubelet.ignored_namespaces.add(namespace)
    print(f"at start: {peak_mb(process.pid):.0f} MB")

    def count(kind):
        return len(cluster.api.list(kind, namespace, "historywriter.io/writer"))

    def all_ready():
        found = cluster.api.list("historywriters", namespace)
        return all(each["status"]["readyWorkers"] == WORKERS for each in found)

    started = time.monotonic()
    for number in range(resources):
        Writer(cluster, namespace, f"fleet-{number}", workers=WORKERS)
    wait_until(lambda: {count(kind) for kind in CHILDREN} == {resources}, "objects", 600, 2)
    print(f"{resources * len(CHILDREN)} objects applied in {time.monotonic() - started:.0f} s")
    pods = resources * WORKERS
    wait_until(lambda: mark_running(cluster, namespace, address) == pods, "pods", 900, 5)
    wait_until(all_ready, "every status to count its workers", 600, 5)

    time.sleep(30)  # the controller manager is still catching up
    before, cpu = writes(operator), sum(process.cpu_times()[:2])
    time.sleep(seconds)
    cores = (sum(process.cpu_times()[:2]) - cpu) / seconds
    print(
        f"{seconds} s with {pods} pods: {cores:.2f} cores, writes {dict(writes(operator) - before)}"
    )
    peak = peak_mb(process.pid)
    print(f"peak resident memory: {peak:.0f} MB")

    cluster.api.delete("pods", operator["metadata"]["name"], release.namespace)
    wait_until(release.pods, "a new operator pod")
    (operator,) = cluster.wait_for_pods(release.namespace, 1)
    passes = 'history_operator_reconciles_total{result="success"}'
    wait_until(lambda: operator_metric(operator, passes) > 3 * resources, "passes", 300, 2)
    restarted = peak_mb(cluster.kubelet.pid(operator))
    print(f"after a restart: {restarted:.0f} MB, writes {dict(+writes(operator))}")
    return max(peak, restarted)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--resources", type=int, default=200)
    parser.add_argument("--seconds", type=int, default=180, help="length of the steady state")
    arguments = parser.parse_args()
    address = loopback_address()
    multiprocessing.Process(target=serve_as_workers, args=[address], daemon=True).start()
    with Cluster() as cluster:
        try:
            peak = measure(cluster, address, arguments.resources, arguments.seconds)
        except Exception:
            print(*cluster.kubelet.log_tails({Release.NAMESPACE}).values(), sep="\n")
            raise
    if peak > LIMIT_MB:
        raise SystemExit(f"over {LIMIT_MB} MB")


if __name__ == "__main__":
    main()
