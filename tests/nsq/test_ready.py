"""Max-in-flight, as real nsqd sees it."""

import re

from history_writer.settings import MIB
from tests.harness.waiting import wait_for, wait_until
from tests.nsq.consumer import numbered


def ready_counts(nsq, topic):
    return [sum(client["ready_count"] for client in node.clients(topic)) for node in nsq.nodes]


def test_it_follows_the_batch_size_within_each_servers_limit(start_nsq, consume):
    nsq = start_nsq()
    nsq.add_node(max_rdy_count=150)
    topic = nsq.create_topic()
    consumer = consume(nsq.settings(topic), batch_size=100)
    wait_for(lambda: ready_counts(nsq, topic), [100, 100])
    consumer.tune(batch_size=500)
    wait_for(lambda: ready_counts(nsq, topic), [850, 150])
    consumer.tune(batch_size=5000)
    wait_for(lambda: ready_counts(nsq, topic), [2500, 150])


def test_one_busy_node_among_idle_ones_fills_batches(start_nsq, consume):
    nsq = start_nsq(nodes=4)
    topic = nsq.create_topic()
    consumer = consume(nsq.settings(topic), batch_size=100, batch_wait_ms=60_000)
    wait_for(lambda: ready_counts(nsq, topic), [50] * 4)
    nsq.nodes[2].publish(topic, numbered(1000))
    consumer.wait_for_stored(numbered(1000))
    assert consumer.batches == [100] * 10


def test_single_mode_holds_one_message_and_starves_no_node(start_nsq, consume):
    nsq = start_nsq(nodes=3)
    topic = nsq.create_topic()
    consumer = consume(nsq.settings(topic), mode="single")
    consumer.stalled = True
    nsq.publish(topic, numbered(30))
    wait_for(lambda: consumer.pending, 1)
    # Its turn ends, and no other begins while it holds the message.
    wait_for(lambda: ready_counts(nsq, topic), [0, 0, 0])
    assert consumer.pending == 1
    consumer.stalled = False
    consumer.wait_for_stored(numbered(30))


def test_a_store_failure_gives_rdy_0_then_a_probe_then_full_flow(start_nsq, consume):
    nsq = start_nsq(log_level="debug")
    topic, node = nsq.create_topic(), nsq.nodes[0]
    consumer = consume(nsq.settings(topic), batch_size=100)
    wait_for(lambda: ready_counts(nsq, topic), [200])

    def commands():
        return " ".join(re.findall(r"\[RDY (\d+)\]", node.process.output))

    consumer.down = True
    node.publish(topic, numbered(5))
    wait_until(lambda: "200 0 1 0" in commands(), "a probe that fails")
    node.publish(topic, numbered(5, 5))
    consumer.down = False
    node.wait_until_finished(topic)
    assert re.fullmatch(r"200( 0 1)+ 200", commands())
    assert sorted(consumer.stored) == numbered(10)
    assert node.channel_stats(topic)["requeue_count"] == 0


def test_large_messages_are_bounded_in_bytes(start_nsq, consume):
    nsq = start_nsq()
    topic, node = nsq.create_topic(), nsq.nodes[0]
    values = [number.ljust(MIB // 2) for number in numbered(160)]
    node.publish(topic, values)
    consumer = consume(nsq.settings(topic), stalled=True)
    wait_until(lambda: consumer.pending and ready_counts(nsq, topic) == [0], "RDY 0")
    wait_until(lambda: node.channel_stats(topic)["in_flight_count"] == consumer.pending, "quiet")
    assert consumer.pending <= 50
    consumer.stalled = False
    node.wait_until_finished(topic)
    assert sorted(consumer.stored) == values


def test_a_server_with_other_limits_on_buffering_is_read(start_nsq, consume):
    nsq = start_nsq(min_output_buffer_timeout="100ms", max_output_buffer_size=20_000)
    topic = nsq.create_topic()
    nsq.publish(topic, numbered(3))
    consume(nsq.settings(topic)).wait_for_stored(numbered(3))
