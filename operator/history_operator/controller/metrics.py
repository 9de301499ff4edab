"""The catalogue of the operator's own metrics."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from history_operator.manifests import Owner
from history_operator.resource.status import Status
from history_operator.rollout import Action

REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)

# Not `namespace`: Prometheus gives that label to the operator's own pod.
_WRITER = ("writer_namespace", "writer")


def _gauge(name: str, meaning: str, *labels: str) -> Gauge:
    return Gauge(f"history_operator_{name}", meaning, labels, registry=REGISTRY)


def _counter(name: str, meaning: str, *labels: str) -> Counter:
    return Counter(f"history_operator_{name}_total", meaning, labels, registry=REGISTRY)


LEADER = _gauge("leader", "1 while this pod holds the Lease.")
RECONCILES = _counter("reconciles", "Passes over one HistoryWriter.", "result")
RECONCILE_DURATION = Histogram(
    "history_operator_reconcile_duration_seconds", "Time of one pass.", registry=REGISTRY
)
SCRAPES = _counter("scrapes", "Attempts to read a worker's metrics.", "result")
WRITES = _counter("writes", "Write requests to the API server, the Lease aside.", "kind")
WRITER_READY = _gauge("writer_ready", "1 while the Ready condition holds.", *_WRITER)
WRITER_DEGRADED = _gauge("writer_degraded", "1 while the Degraded condition holds.", *_WRITER)
BATCH_SIZE = _gauge("batch_size", "The size that workers are told to use.", *_WRITER)
DECISIONS = _counter("rollout_decisions", "Decisions of the rollout.", *_WRITER, "action")

# A series that first appears above zero is missed by rate() and increase().
for _result in ("success", "error"):
    RECONCILES.labels(_result)
    SCRAPES.labels(_result)


def track(owner: Owner) -> None:
    for action in Action:
        DECISIONS.labels(owner.namespace, owner.name, action)


def report(owner: Owner, status: Status) -> None:
    holding = {condition.type for condition in status.conditions if condition.status == "True"}
    WRITER_READY.labels(owner.namespace, owner.name).set("Ready" in holding)
    WRITER_DEGRADED.labels(owner.namespace, owner.name).set("Degraded" in holding)
    BATCH_SIZE.labels(owner.namespace, owner.name).set(status.batch_size or 0)


def forget(owner: Owner) -> None:
    for gauge in (WRITER_READY, WRITER_DEGRADED, BATCH_SIZE):
        gauge.remove(owner.namespace, owner.name)
    for action in Action:
        DECISIONS.remove(owner.namespace, owner.name, action)
