"""`Auto` on the real control plane, with real workers, real Kafka and a store that is slowed."""

import time
from functools import partial

import pytest

from tests.harness.nsq import Nsq
from tests.harness.proxy import INSERT
from tests.harness.waiting import wait_until
from tests.operator.writer import Traffic, Writer, kafka_source, operator_metric, store

# With this fixed cost for each statement, a larger batch is faster on any machine.
STATEMENT_S = 0.25
ROLLOUT = {"interval": "3s", "maxFlushLatency": "2s"}


@pytest.fixture
def cost(proxy):
    with proxy.delay(INSERT, seconds=STATEMENT_S) as delay:
        yield delay


@pytest.fixture
def create(cluster, release, namespace, database, proxy, cost):
    def create(source, workers, rollout=None):
        return Writer(
            cluster,
            namespace,
            source=source,
            tdengine=store(cluster, namespace, database, proxy.url),
            workers=workers,
            writers=2 // workers,
            rollout=ROLLOUT | (rollout or {}),
        )

    return create


@pytest.fixture
def start(create, kafka):
    """Starts paused, so that a test can look around before the first step."""

    def start(workers=1):
        topic = kafka.create_topic(partitions=workers)
        writer = create(kafka_source(kafka, topic), workers, {"paused": True})
        writer.wait_for_status(readyWorkers=workers)
        kafka.wait_for_members(writer.group, workers)
        return writer, Traffic.on_kafka(kafka, topic, writer.group)

    return start


def sizes(writer):
    return [move["toSize"] for move in writer.moves()]


def restart_operator(cluster, release):
    (operator,) = release.pods()
    cluster.kubelet.kill(operator)
    cluster.api.delete("leases", release.name, release.namespace)  # spares the wait for its term


def test_a_backlog_takes_it_to_500_and_latency_back_to_100(
    cluster, release, kafka, database, cost, start
):
    writer, traffic = start(workers=2)
    pods, group = writer.incarnations(), kafka.describe_group(writer.group)
    rebalances = kafka.rebalances(writer.group)
    with traffic:
        writer.edit(rollout={"paused": False})
        writer.wait_for_delivery(200)
        before_kill = writer.moves()
        restart_operator(cluster, release)
        writer.wait_for_delivery(500)
        assert sizes(writer) == [100, 200, 350, 500]
        assert writer.moves()[:2] == before_kill[:2]
        for step in writer.moves()[1:]:
            assert (step["action"], step["figures"]["backlog"]) == ("StepUp", True)

        # The guards stay on while it is paused.
        writer.edit(rollout={"paused": True})
        writer.wait_for_rollout(phase="Paused")
        cost.change(seconds=2.5)
        writer.wait_for_rollout(batchSize=100)
        cost.release()
    writer.wait_for_delivery(100)
    traffic.wait_until_stored(database)

    rollback = writer.moves()[-1]
    assert (rollback["action"], rollback["reason"]) == ("RollBack", "LatencyOverBound")
    assert rollback["figures"]["p99Ms"] > 2000
    assert writer.incarnations() == pods
    assert kafka.describe_group(writer.group) == group
    assert kafka.rebalances(writer.group) == rebalances > 0

    events = [event for event in writer.events() if event["reason"] in ("StepUp", "RollBack")]
    assert [event["type"] for event in events] == ["Normal", "Normal", "Normal", "Warning"]
    for event, move in zip(events, writer.moves()[1:], strict=True):
        assert move["message"] in event["message"]
    series = f'{{action="RollBack",writer="fleet",writer_namespace="{writer.namespace}"}}'
    (operator,) = release.pods()
    assert operator_metric(operator, f"history_operator_rollout_decisions_total{series}") == 1


def test_it_holds_without_metrics_and_leaves_a_step_that_crashes_workers(
    cluster, database, cost, start
):
    writer, traffic = start()
    (pod,) = writer.pods()
    with traffic:
        with cluster.kubelet.unreachable(pod):
            writer.wait_for_rollout(reason="MetricsMissing")
            writer.edit(rollout={"paused": False})
            writer.wait_for_rollout(reason="MetricsMissing", phase="Holding")
            # Two intervals, either of which would have earned a step.
            deadline = time.monotonic() + 6
            wait_until(lambda: sizes(writer) != [100] or time.monotonic() > deadline)
            assert sizes(writer) == [100]

        writer.wait_for_delivery(200)
        cluster.kubelet.kill(pod)  # as the kernel does when a batch does not fit in memory
        writer.wait_for_rollout(batchSize=100)
        cost.release()
    rollback = writer.moves()[-1]
    assert rollback["action"] == "RollBack"
    assert rollback["reason"] in ("WorkersCrashed", "WorkersUnready")
    assert [each["size"] for each in writer.rollout()["cooldowns"]] == [200]
    writer.wait_for_delivery(100)
    traffic.wait_until_stored(database)


def test_a_backlog_on_nsq_takes_it_to_500(database, cost, create):
    with Nsq(nodes=2) as nsq:
        topic = nsq.create_topic(channel=None)
        lookupd = [each.http_address for each in nsq.lookupds]
        writer = create({"nsq": {"lookupd": lookupd, "topics": [topic]}}, workers=2)
        traffic = Traffic(partial(nsq.publish, topic), partial(nsq.lag, topic, writer.group))
        writer.wait_for_status(readyWorkers=2)
        pods = writer.incarnations()
        with traffic:
            writer.wait_for_delivery(500)
            cost.release()
        traffic.wait_until_stored(database)
    assert sizes(writer) == [100, 200, 350, 500]
    assert writer.incarnations() == pods
    # Both workers see both channels, and their depth is still counted once.
    assert all(step["figures"]["lag"] < 1.25 * traffic.backlog for step in writer.moves()[1:])


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_a_step_that_takes_90_seconds_to_arrive_is_judged_only_then(cluster, database, cost, start):
    writer, traffic = start()
    pods = writer.incarnations()
    cluster.kubelet.volume_delay = 90
    with traffic:
        writer.edit(rollout={"paused": False})
        writer.wait_for_rollout(batchSize=200, phase="Delivering")
        requested = time.monotonic()
        writer.wait_for_delivery(200, timeout=180)
        assert time.monotonic() - requested > 85
        cluster.kubelet.volume_delay = None
        writer.wait_for_delivery(500)
        cost.release()
    assert sizes(writer) == [100, 200, 350, 500]
    assert writer.incarnations() == pods
    traffic.wait_until_stored(database)


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_a_step_that_never_arrives_is_reported(cluster, start):
    writer, _ = start()
    cluster.kubelet.volume_delay = 3600
    writer.edit(rollout={"stage": "Full"})
    wait_until(lambda: writer.condition("Degraded").get("status") == "True", "a report", 300, 1)
    assert writer.condition("Degraded")["reason"] == "StepNotDelivered"
    assert writer.condition("Ready")["status"] == "True"
