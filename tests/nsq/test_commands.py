"""What `check` and `simulate` do on NSQ."""

import pytest

from history_writer.errors import UserError
from history_writer.sources.brokers import check_broker, open_publisher
from tests.harness.nsq import CHANNEL, fresh_topic
from tests.harness.ports import LOOPBACK, free_port
from tests.harness.waiting import wait_until
from tests.nsq.consumer import nsq_settings, numbered


async def check(variables):
    return [each async for each in check_broker(nsq_settings(variables))]


async def publish(variables, frames):
    async with open_publisher(nsq_settings(variables)) as send:
        await send(variables["NSQ_TOPICS"], frames)


def wait_until_listed(nsq, words):
    def listed():
        return nsq.lookupds[0].call("GET", "/nodes").decode().count(words) == len(nsq.nodes)

    wait_until(listed, "the nodes to register")


async def test_check_gives_the_lag_and_creates_no_channel(start_nsq):
    nsq = start_nsq()
    topic = nsq.create_topic(channel=None)
    nsq.publish(topic, numbered(7))
    findings = await check(nsq.settings(topic))
    assert [each.status for each in findings] == ["ok", "ok"]
    assert "lag of 7" in findings[1].message
    assert nsq.nodes[0].channel_stats(topic) == {}


async def test_check_names_each_fault(start_nsq):
    nsq, dead = start_nsq(lookupds=1), f"{LOOPBACK}:{free_port()}"
    nsq.add_node(broadcast_tcp_port=free_port())
    topic, missing = nsq.create_topic(), fresh_topic()
    nsq.nodes[0].call("POST", "/channel/pause", topic=topic, channel=CHANNEL)
    wait_until_listed(nsq, topic)
    settings = nsq.settings(f"{topic},{missing}")
    settings["NSQ_LOOKUPD"] += f",{dead}"
    faults = [each for each in await check(settings) if each.status != "ok"]
    expected = {dead: "warning", missing: "warning", "paused": "warning", "broadcast": "error"}
    assert len(faults) == len(expected)
    for words, status in expected.items():
        assert [each.status for each in faults if words in each.subject + each.message] == [status]
    assert [each.status for each in await check(settings | {"NSQ_LOOKUPD": dead})] == ["error"]


async def test_a_new_topic_is_published_to_every_node_and_a_vehicle_keeps_to_one(start_nsq):
    nsq, topic = start_nsq(nodes=2, lookupds=1), fresh_topic()
    wait_until_listed(nsq, "broadcast_address")
    await publish(nsq.settings(topic), [(f"v{n}", b"frame") for n in range(20)])
    before = [node.lag(topic) for node in nsq.nodes]
    assert sum(before) == 20
    assert all(before)
    await publish(nsq.settings(topic), [("v1", b"frame")] * 9)
    grown = [node.lag(topic) - count for node, count in zip(nsq.nodes, before, strict=True)]
    assert sorted(grown) == [0, 9]


async def test_a_publisher_says_why_it_cannot(start_nsq):
    nsq = start_nsq(max_msg_size=100)
    with pytest.raises(UserError, match="too big"):
        await publish(nsq.settings(fresh_topic()), [("v", b"x" * 101)])
    empty = start_nsq(nodes=0, lookupds=1)
    with pytest.raises(UserError, match="knows no nsqd"):
        await publish(empty.settings(fresh_topic()), [("v", b"x")])
