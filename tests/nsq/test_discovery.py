"""Nodes that appear, vanish and return, and the lag that they hold."""

import math
import signal

from history_writer.metrics import ASSIGNED_PARTITIONS
from history_writer.sources.nsq import connection
from tests.harness.nsq import CHANNEL, fresh_topic
from tests.harness.ports import LOOPBACK, free_port
from tests.harness.waiting import wait_for, wait_until
from tests.nsq.consumer import numbered


def said(logs, words):
    return [line for line in logs if words in line["event"]]


def test_nodes_that_appear_vanish_and_return_are_followed(start_nsq, consume):
    nsq = start_nsq(lookupds=1)
    topic = nsq.create_topic()
    consumer = consume(nsq.settings(topic))
    nsq.nodes[0].wait_for_clients(topic)

    late = nsq.add_node()
    late.publish(topic, numbered(5))
    consumer.wait_for_stored(numbered(5))

    late.stop()
    wait_for(lambda: consumer.call(lambda: consumer.metrics.value(ASSIGNED_PARTITIONS)), 1)
    assert consumer.problem is None
    late.start().publish(topic, numbered(5, 5))
    consumer.wait_for_stored(numbered(10))


def test_each_lookupd_adds_its_nodes_and_none_is_needed_to_go_on(start_nsq, consume, logs):
    one, other = start_nsq(lookupds=1), start_nsq(lookupds=1)
    topic = other.create_topic(one.create_topic())
    addresses = [each.lookupds[0].http_address for each in (one, other)]
    consumer = consume(one.settings(topic) | {"NSQ_LOOKUPD": ",".join(addresses)})
    for each in (one, other):
        each.nodes[0].wait_for_clients(topic)

    one.lookupds[0].kill()
    wait_until(lambda: said(logs, "cannot look up"), "a warning")
    one.publish(topic, numbered(5))
    consumer.wait_for_stored(numbered(5))
    assert consumer.problem is None

    other.lookupds[0].kill()
    other.nodes[0].stop()
    other.nodes[0].start().publish(topic, numbered(5, 5))
    consumer.wait_for_stored(numbered(10))


def test_a_topic_that_does_not_exist_is_waited_for_with_one_line(start_nsq, consume, logs):
    nsq = start_nsq(lookupds=2)
    early, late = nsq.create_topic(), fresh_topic()
    consumer = consume(nsq.settings(f"{early},{late}"))
    lookupd = nsq.lookupds[0]
    lookupd.options["log_level"] = "info"
    lookupd.stop()
    lookupd.start()
    wait_until(lambda: lookupd.process.output.count(f"topic={late}") >= 4, "several lookups")
    assert [line["topic"] for line in said(logs, "waiting for it")] == [late]
    assert consumer.problem is None
    assert nsq.nodes[0].topic_stats(late) == {}

    nsq.publish(late, numbered(3))
    nsq.publish(early, numbered(3, 3))
    consumer.wait_for_stored(numbered(6))


def test_an_unreachable_broadcast_address_is_named(start_nsq, consume, logs):
    closed = free_port()
    nsq = start_nsq(lookupds=1, broadcast_tcp_port=closed)
    consumer = consume(nsq.settings(nsq.create_topic()))
    message = consumer.wait_for_problem("SourceUnavailable")
    assert f"broadcast address {LOOPBACK}:{closed}" in message
    assert "--broadcast-address" in message
    assert [line["error"] for line in said(logs, "cannot read;")] == [message]


def test_a_port_of_the_wrong_kind_is_named(start_nsq, consume):
    nsq = start_nsq(lookupds=1)
    names = {"NSQ_TOPICS": nsq.create_topic(), "NSQ_CHANNEL": CHANNEL}
    for address in (nsq.nodes[0].http_address, nsq.lookupds[0].address):
        consumer = consume(names | {"NSQ_NSQD": address})
        assert "not the TCP port of an nsqd" in consumer.wait_for_problem("SourceMisconfigured")
    for address in (nsq.lookupds[0].address, nsq.nodes[0].http_address):
        consumer = consume(names | {"NSQ_LOOKUPD": address})
        assert "takes its HTTP port" in consumer.wait_for_problem("SourceUnavailable")


def test_what_a_killed_nsqd_had_in_flight_is_still_stored(start_nsq, consume):
    nsq = start_nsq()
    topic, node = nsq.create_topic(), nsq.nodes[0]
    consumer = consume(nsq.settings(topic), batch_size=5)
    consumer.stalled = True
    node.publish(topic, numbered(10))
    wait_for(lambda: consumer.pending, 10)
    node.kill()
    assert node.address in consumer.wait_for_problem("SourceUnavailable")

    consumer.stalled = False
    node.start().publish(topic, numbered(5, 10))
    consumer.wait_for_stored(numbered(15))
    assert consumer.problem is None


def test_heartbeats_keep_an_idle_connection_and_their_absence_ends_it(
    start_nsq, consume, logs, monkeypatch
):
    monkeypatch.setitem(connection._IDENTITY, "heartbeat_interval", 1000)
    nsq = start_nsq(log_level="debug")
    topic, node = nsq.create_topic(), nsq.nodes[0]
    consumer = consume(nsq.settings(topic))
    monkeypatch.setattr(connection, "_SILENCE_SECONDS", 2.0)
    wait_until(lambda: "[NOP]" in node.process.output, "the answer to a heartbeat")

    node.process.signal(signal.SIGSTOP)
    wait_until(lambda: said(logs, "lost an nsqd"), "the silence to be noticed")
    assert "no heartbeat" in said(logs, "lost an nsqd")[0]["error"]
    node.process.signal(signal.SIGCONT)
    node.publish(topic, numbered(3))
    consumer.wait_for_stored(numbered(3))


def test_messages_in_a_paused_topic_are_lag_and_other_channels_are_not(start_nsq, consume):
    nsq = start_nsq()
    topic, node = nsq.create_topic(), nsq.nodes[0]
    node.create_topic(topic, "other")
    consumers = [consume(nsq.settings(topic)) for _ in range(3)]
    node.publish(topic, numbered(7))
    node.wait_until_finished(topic)
    node.call("POST", "/topic/pause", topic=topic)
    node.publish(topic, numbered(12))
    wait_for(lambda: [each.lag for each in consumers], [4, 4, 4])


def test_a_direct_nsqd_may_have_its_http_port_anywhere(start_nsq, consume):
    port = free_port()
    nsq = start_nsq(http_port=port)
    topic = nsq.create_topic()
    nsq.publish(topic, numbered(4))
    consumer = consume(nsq.settings(topic) | {"NSQ_HTTP_PORT": port}, stalled=True)
    wait_for(lambda: consumer.lag, 4)


def test_a_lag_that_cannot_be_read_is_not_zero(start_nsq, consume, logs):
    closed = free_port()
    nsq = start_nsq(lookupds=1, broadcast_http_port=closed)
    topic = nsq.create_topic()
    consumer = consume(nsq.settings(topic))
    nsq.publish(topic, numbered(3))
    consumer.wait_for_stored(numbered(3))
    [warning] = wait_until(lambda: said(logs, "cannot read the lag"), "a warning")
    assert f"HTTP port {closed}" in warning["error"]
    assert math.isnan(consumer.lag)
