"""When a batch is written, and how the tuning file changes that in a running worker."""

from tests.harness.proxy import INSERT
from tests.harness.waiting import wait_for, wait_until
from tests.worker.envelopes import encoded, envelope, envelopes, ids
from tests.worker.stored import assert_stored_once, stored_ids

NEVER_MS = 60_000


def flushes(rig):
    triggers = ("count", "bytes", "wait")
    found = {name: rig.increase("batch_trigger_total", trigger=name) for name in triggers}
    return {name: count for name, count in found.items() if count}


def of_size(size):
    padding = size - len(encoded(envelope(parse_error="")))
    return envelope(parse_error="x" * padding)


def assert_two_batches_of_ten_and_five_waiting(rig, messages, trigger):
    rig.send(messages[:25])
    wait_for(rig.committed, 20, "the offset")
    wait_for(lambda: rig.worker.metric("pending_messages"), 5, "the pending count")
    assert stored_ids(rig.database, messages) == ids(messages[:20])
    assert flushes(rig) == {trigger: 2}

    rig.store(messages[25:])
    assert flushes(rig) == {trigger: 3}
    assert_stored_once(rig.database, messages)


def test_a_batch_flushes_when_it_has_its_count(rig):
    rig.tune(batch_size=10, batch_wait_ms=NEVER_MS)
    assert_two_batches_of_ten_and_five_waiting(rig, envelopes(30), "count")


def test_a_batch_flushes_when_it_has_its_bytes(rig):
    rig.tune(batch_size=1000, batch_bytes=10_000, batch_wait_ms=NEVER_MS)
    assert_two_batches_of_ten_and_five_waiting(rig, [of_size(1000) for _ in range(30)], "bytes")


def test_a_batch_that_is_not_full_flushes_after_its_wait(rig):
    rig.tune(batch_size=1000, batch_wait_ms=100)
    messages = envelopes(3)
    rig.store(messages)
    assert_stored_once(rig.database, messages)
    assert flushes(rig).keys() == {"wait"}


def test_a_batch_of_many_vehicles_is_one_statement(rig):
    rig.tune(batch_size=300, batch_wait_ms=NEVER_MS)
    messages = envelopes(300)
    rig.store(messages)
    assert len(rig.proxy.statements(INSERT)) == 1
    assert_stored_once(rig.database, messages)


def test_single_mode_commits_each_message_before_it_takes_the_next(rig):
    rig.tune(mode="single")
    assert rig.worker.metric("active_batch_size") == 1
    # A poll that began before the change still asks for a whole batch. This ends it.
    rig.store([envelope()])
    rig.begin()
    messages = envelopes(8)
    with rig.proxy.hold(messages[3]["event_id"]) as hold:
        rig.send(messages)
        hold.wait_for_hits()
        assert rig.committed() == 3
        assert rig.worker.metric("pending_messages") == 1
        assert stored_ids(rig.database, messages) == ids(messages[:3])
    rig.settle()
    assert len(rig.proxy.statements(INSERT)) == 8
    assert_stored_once(rig.database, messages)


def test_tuning_restarts_nothing_and_a_bad_file_changes_nothing(rig):
    members = rig.kafka.wait_for_members(rig.group, 1).members
    rebalances = rig.kafka.rebalances(rig.group)
    rig.tune(batch_size=37)
    assert rig.worker.metric("active_batch_size") == 37

    rig.tuning_file.write_text('{"batch_size": 0}')
    wait_until(lambda: any("batch_size" in line.get("error", "") for line in rig.worker.logs()))
    assert rig.worker.metric("active_batch_size") == 37
    assert rig.worker.ready
    assert rig.kafka.describe_group(rig.group).members == members
    assert rig.kafka.rebalances(rig.group) == rebalances > 0
