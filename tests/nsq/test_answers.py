"""FIN, REQ and TOUCH."""

import re

import pytest

from tests.harness.proxy import INSERT
from tests.harness.waiting import wait_for, wait_until
from tests.nsq.consumer import numbered
from tests.worker.envelopes import encoded, envelopes
from tests.worker.stored import assert_stored_once, dead_letters

AMBIGUOUS, BAD_ROW = 0x0200, 0x2653


@pytest.fixture
def one_node(start_nsq):
    """Gives the node, its topic, and the settings that read it."""

    def start(**options):
        nsq = start_nsq(log_level="debug", **options)
        topic, node = nsq.create_topic(), nsq.nodes[0]
        # Timeouts and delays begin to work up to 5 s after a channel is made, or at a start.
        node.stop()
        return node.start(), topic, nsq.settings(topic)

    return start


def delays(node):
    return [int(delay) for delay in re.findall(r"\[REQ \w+ (\d+)\]", node.process.output)]


def test_a_message_that_waits_is_touched_and_does_not_time_out(one_node, consume):
    node, topic, settings = one_node(msg_timeout="2s")
    consumer = consume(settings, stalled=True)
    node.publish(topic, numbered(1))
    wait_until(lambda: node.process.output.count("[TOUCH ") >= 5, "more than the timeout to pass")
    consumer.stalled = False
    node.wait_until_finished(topic)
    assert node.channel_stats(topic)["timeout_count"] == 0
    assert consumer.stored == numbered(1)


def test_e_fin_failed_does_not_close_the_connection(one_node, consume, logs):
    node, topic, settings = one_node(msg_timeout="500ms", max_msg_timeout="500ms")
    consumer = consume(settings, stalled=True)
    node.publish(topic, numbered(1))
    wait_until(lambda: consumer.pending >= 2, "the message to come again")
    [client] = node.clients(topic)
    consumer.stalled = False
    wait_until(lambda: "E_FIN_FAILED" in node.process.output, "a FIN that fails")

    node.publish(topic, numbered(3, 1))
    node.wait_until_finished(topic)
    consumer.wait_for_stored(numbered(4))
    assert [each["remote_address"] for each in node.clients(topic)] == [client["remote_address"]]
    assert any("timed out" in line["event"] for line in logs)


def test_a_refused_message_is_requeued_with_no_backoff_and_may_pass(one_node, consume):
    node, topic, settings = one_node()
    consumer = consume(settings | {"NSQ_REQUEUE_DELAY_MS": 20, "NSQ_MAX_ATTEMPTS": 100})
    values = numbered(9)
    consumer.refused = {values[4]}
    node.publish(topic, values)
    wait_until(lambda: len(delays(node)) >= 3, "three requeues")
    assert delays(node)[:3] == [20, 40, 80]
    assert sorted(consumer.stored) == values[:4] + values[5:]

    consumer.refused = set()
    node.wait_until_finished(topic)
    assert (sorted(consumer.stored), consumer.dead_letters) == (values, [])
    assert "[RDY 0]" not in node.process.output


def test_only_those_on_their_last_attempt_become_dead_letters(one_node, consume):
    node, topic, settings = one_node()
    consumer = consume(settings | {"NSQ_REQUEUE_DELAY_MS": 0, "NSQ_MAX_ATTEMPTS": 3}, batch_size=20)
    values = numbered(300)
    consumer.refused = set(values[::3])
    node.publish(topic, values)
    wait_for(lambda: sorted(consumer.dead_letters), values[::3])
    node.wait_until_finished(topic)
    assert sorted(consumer.stored + consumer.dead_letters) == values
    assert node.channel_stats(topic)["requeue_count"] == 2 * 100


def test_deliveries_that_the_store_did_not_refuse_use_up_no_attempts(one_node, consume):
    node, topic, settings = one_node()
    settings |= {"NSQ_REQUEUE_DELAY_MS": 10, "NSQ_MAX_ATTEMPTS": 3}
    node.publish(topic, numbered(1))
    for _ in range(4):
        earlier = consume(settings, stalled=True)
        wait_for(lambda held=earlier: held.pending, 1)
        earlier.close()
    consumer = consume(settings, stalled=True)
    consumer.refused, consumer.down, consumer.stalled = set(numbered(1)), True, False
    wait_until(lambda: consumer.pipeline.backoff_level >= 3, "three failures of the store")
    consumer.down = False
    node.wait_until_finished(topic)
    assert delays(node) == [0, 0, 0, 0, 10, 20]
    assert consumer.dead_letters == numbered(1)


def test_on_shutdown_what_is_left_is_requeued_at_once(one_node, consume):
    node, topic, settings = one_node()
    consumer = consume(settings, stalled=True, batch_size=10)
    node.publish(topic, numbered(50))
    wait_for(lambda: consumer.pending, 20)
    consumer.close()
    stats = node.channel_stats(topic)
    assert (stats["depth"], stats["in_flight_count"], stats["requeue_count"]) == (50, 0, 20)


def test_an_outage_longer_than_the_timeout_loses_nothing(one_node, database, proxy, launch_worker):
    node, topic, settings = one_node(msg_timeout="400ms", max_msg_timeout="400ms")
    settings |= database.settings | {"TDENGINE_URL": proxy.url, "HISTORY_WRITERS": 1}
    worker = launch_worker(**settings, NSQ_MAX_ATTEMPTS=2).wait_until_ready()
    messages = envelopes(20)
    with proxy.hold(INSERT):
        node.publish(topic, map(encoded, messages))
        wait_until(lambda: node.channel_stats(topic)["timeout_count"] >= 3 * 20, "redeliveries")
        proxy.refuse()
        worker.wait_until_unready("StoreUnavailable")
    proxy.accept()
    node.wait_until_finished(topic)
    assert_stored_once(database, messages)
    assert dead_letters(database) == []


def test_the_limit_on_attempts_gives_a_dead_letter_and_a_bad_row_gets_one_at_once(
    one_node, database, proxy, launch_worker
):
    node, topic, settings = one_node()
    settings |= database.settings | {"TDENGINE_URL": proxy.url, "HISTORY_WRITERS": 1}
    worker = launch_worker(**settings, NSQ_MAX_ATTEMPTS=3, NSQ_REQUEUE_DELAY_MS=30)
    doubtful, bad, *sound = envelopes(6)
    proxy.fail(f"^INSERT.*{doubtful['event_id']}", AMBIGUOUS)
    proxy.fail(f"^INSERT.*{bad['event_id']}", BAD_ROW)
    node.publish(topic, map(encoded, [doubtful, bad, *sound]))
    node.wait_until_finished(topic)

    assert_stored_once(database, sound)
    letters = sorted((letter.payload, letter.reason) for letter in dead_letters(database))
    assert letters == sorted((encoded(each), "refused") for each in (doubtful, bad))
    assert delays(node) == [30, 60]
    assert worker.metric("batch_flush_total", status="error") == 0
