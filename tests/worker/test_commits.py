"""An offset is committed only when every row of every message before it is stored."""

import signal

import psutil
import pytest

from tests.harness.proxy import INSERT
from tests.harness.waiting import wait_for, wait_until
from tests.worker.envelopes import envelope, envelopes, ids
from tests.worker.stored import assert_stored_once, dead_letters, stored_ids

UNREACHABLE = 0x000B


def location_of(message):
    return rf"\bloc_[^'`]*{message['vehicle_id']}"


@pytest.mark.parametrize("code", [UNREACHABLE, 0x7A7A], ids=["unreachable", "unknown code"])
def test_a_failed_write_commits_nothing_and_is_tried_again(rig, code):
    messages = envelopes(20)
    with rig.proxy.fail(INSERT, code) as failure:
        rig.send(messages)
        failure.wait_for_hits(4)
        assert rig.committed() == 0
        assert stored_ids(rig.database, messages) == []
    rig.settle()
    assert_stored_once(rig.database, messages)
    assert rig.increase("dead_letters_total") == 0


def test_a_later_batch_that_ends_first_commits_nothing(rig):
    first, later = envelope(), envelopes(5)
    with rig.proxy.hold(first["event_id"]) as hold:
        rig.send([first])
        hold.wait_for_hits()
        rig.send(later)
        wait_for(lambda: rig.increase("batch_rows_total", status="success"), 5, "the rows stored")
        rig.commit_elsewhere()
        assert_stored_once(rig.database, later)
        assert rig.committed() == 0
    wait_for(rig.committed, 6, "the offset")
    assert_stored_once(rig.database, [first, *later])


def test_a_raw_row_without_its_location_is_not_committed(rig):
    # The sixth location is the first that does not share a statement with the raw rows.
    rig.tune(batch_size=10, location_batch_size=5, batch_wait_ms=60_000)
    messages = envelopes(10)
    with rig.proxy.fail(location_of(messages[5]), UNREACHABLE) as failure:
        rig.send(messages)
        failure.wait_for_hits()
        rig.tune()
        failure.wait_for_hits(3)
        assert stored_ids(rig.database, messages) == ids(messages)
        assert stored_ids(rig.database, messages[5:6], "locations") == []
        assert rig.committed() <= 5
    rig.settle()
    assert_stored_once(rig.database, messages)


def test_a_bad_message_is_not_committed_before_its_dead_letter_is_stored(rig):
    with rig.proxy.fail("^INSERT.*dead_", UNREACHABLE) as failure:
        rig.send([b"not JSON"])
        failure.wait_for_hits(3)
        assert rig.committed() == 0
    rig.settle()
    assert [letter.payload for letter in rig.dead_letters(0)] == [b"not JSON"]


def test_a_writer_process_that_dies_loses_nothing(rig):
    messages = envelopes(5)
    with rig.proxy.fail(INSERT, UNREACHABLE) as failure, rig.proxy.hold("^SELECT") as hold:
        rig.send(messages)
        failure.wait_for_hits()
        hold.wait_for_hits()
        for pid in rig.worker.child_pids():
            psutil.Process(pid).kill()
        wait_until(lambda: rig.increase("write_errors_total", class_="writer_crash"))
        assert rig.committed() == 0
    rig.settle()
    assert_stored_once(rig.database, messages)


def test_transaction_markers_are_passed_and_aborted_messages_are_not_stored(rig):
    kept, aborted = envelopes(3), envelopes(3)
    rig.send(kept, transaction="commit")
    rig.send(aborted, transaction="abort")
    wait_for(rig.committed, 8, "the offset after six messages and two markers")
    assert stored_ids(rig.database, kept + aborted) == ids(kept)
    wait_for(lambda: rig.worker.metric("kafka_lag"), 0, "the lag")


def test_a_replay_adds_no_rows(start_worker, kafka, topic, group, database, store):
    moment = envelope()["received_at"]
    twins = envelopes(2, vehicle_id="V1", received_at=moment, event_time=moment)
    anonymous = envelope(event_id=None, received_at=None, event_time=None)
    oversized = envelope(raw_hex="ab" * 50_000)
    tables = ("raw_frames", "locations", "raw_frame_payload_chunks", "dead_letters")

    worker = start_worker()
    store([*twins, anonymous, oversized, b"\xff"])
    assert [database.count(table) for table in tables] == [4, 4, 2, 1]
    assert worker.stop() == 0

    kafka.reset_group(group, topic)
    worker = start_worker()
    kafka.wait_until_committed(group, topic)
    assert worker.metric("batch_rows_total", status="success") == 5
    assert [database.count(table) for table in tables] == [4, 4, 2, 1]
    assert_stored_once(database, twins)
    assert [letter.payload for letter in dead_letters(database)] == [b"\xff"]


def test_sigterm_flushes_commits_and_leaves_the_group(
    start_worker, kafka, topic, group, database, send
):
    # Only a member that says goodbye is gone from the group before its session ends.
    worker = start_worker(HISTORY_BATCH_WAIT_MS=60_000, KAFKA_SESSION_TIMEOUT_MS=600_000)
    messages = envelopes(7)
    send(messages)
    wait_for(lambda: worker.metric("pending_messages"), 7, "the pending count")
    assert database.count("raw_frames") == 0
    children = worker.child_pids()

    worker.signal(signal.SIGTERM)
    assert worker.wait() == 0
    assert_stored_once(database, messages)
    assert kafka.committed(group, topic) == {0: 7}
    assert kafka.describe_group(group).members == {}
    assert children
    assert not any(map(psutil.pid_exists, children))


def test_sigterm_with_a_frozen_store_commits_nothing(
    start_worker, kafka, topic, group, proxy, send
):
    worker = start_worker(HISTORY_SHUTDOWN_TIMEOUT_MS=200, HISTORY_OPERATION_TIMEOUT_MS=600_000)
    hold = proxy.hold(INSERT)
    send(envelopes(3))
    hold.wait_for_hits()
    worker.signal(signal.SIGTERM)
    worker.wait()
    assert kafka.committed(group, topic) == {0: 0}
    assert "Traceback" not in worker.output
