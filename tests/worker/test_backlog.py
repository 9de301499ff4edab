"""A keyed backlog is sorted by vehicle, so its messages are stored out of their order."""

import re

from tests.harness.kafka import Message
from tests.harness.proxy import INSERT
from tests.harness.waiting import wait_for
from tests.worker.envelopes import encoded, envelope, fresh
from tests.worker.stored import assert_stored_once


def test_a_sorted_backlog_commits_nothing_past_a_message_that_is_not_stored(rig):
    rig.tune(batch_size=20)
    vehicles = [fresh("v") for _ in range(20)]
    messages = [envelope(vehicle_id=vehicle) for _ in range(10) for vehicle in vehicles]
    rig.store([envelope()])  # how far the worker reads ahead follows the time of its last batch
    rig.begin()
    with rig.proxy.hold(messages[3]["event_id"]) as hold:
        keyed = [Message(encoded(each), each["vehicle_id"], partition=0) for each in messages]
        rig.kafka.produce(rig.topic, keyed, transaction="commit")  # all come at once
        hold.wait_for_hits()
        wait_for(lambda: rig.increase("batch_rows_total", status="success"), 180, "the rows stored")
        rig.commit_elsewhere()
        assert rig.committed() <= 3
    rig.settle()
    assert_stored_once(rig.database, messages)
    children = [set(re.findall(r"\braw_v\w+", each)) for each in rig.proxy.statements(INSERT)]
    assert sum(map(len, children)) < len(messages) / 2
