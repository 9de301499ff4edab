"""What holds of every source. Each test runs on real Kafka and on real NSQ."""

import json

import pytest

from tests.harness.proxy import INSERT
from tests.harness.waiting import wait_for, wait_until
from tests.harness.worker import run_command
from tests.worker.envelopes import envelope, envelopes, now_ms
from tests.worker.stored import assert_stored_once, dead_letters, frame, stored_ids


def test_every_message_is_stored_once_and_acknowledged(deployment):
    messages = envelopes(450, vehicle_id="one")
    deployment.store(messages)
    assert_stored_once(deployment.database, messages)
    assert deployment.worker.metric("assigned_partitions") == 2


def test_a_frame_has_its_topic_and_falls_back_on_the_brokers_time(deployment):
    message, before = envelope(received_at=None, event_time=None), now_ms()
    deployment.store([message])
    stored = frame(deployment.database, message)
    assert before <= stored["ts"] <= now_ms()
    assert stored["source_topic"] == deployment.topic.name


def test_a_bad_message_is_a_dead_letter_that_says_where_it_came_from(deployment):
    sound = envelopes(2)
    deployment.store([sound[0], b"\xff\x00\n", b"7e02007e", sound[1]])
    assert_stored_once(deployment.database, sound)
    letters = {letter.payload: letter.reason for letter in dead_letters(deployment.database)}
    assert letters == {b"\xff\x00\n": "not_utf8", b"7e02007e": "invalid_json"}
    places = deployment.database.query("SELECT source_origin, source_position FROM dead_letters")
    assert {origin for origin, _ in places} == deployment.topic.origins
    assert all(position for _, position in places)


def test_nothing_is_acknowledged_before_all_its_rows_are_stored(deployment):
    messages = envelopes(6)
    with deployment.proxy.hold(r"^INSERT.*loc") as held:
        deployment.send(messages)
        held.wait_for_hits()
        deployment.wait_for_metric("pending_messages", 6)
        deployment.wait_for_metric("kafka_lag", 6)
        assert deployment.topic.unacknowledged() == 6
    deployment.topic.wait_until_acknowledged()
    assert_stored_once(deployment.database, messages)


def test_lag_rises_while_the_store_is_down_and_writing_resumes(deployment):
    messages = envelopes(30)
    with deployment.proxy.fail(INSERT, 0x000B):
        deployment.send(messages[:10])
        deployment.worker.wait_until_unready("StoreUnavailable")
        deployment.send(messages[10:])
        deployment.wait_for_metric("kafka_lag", 30)
        assert deployment.worker.healthy
    deployment.topic.wait_until_acknowledged()
    assert_stored_once(deployment.database, messages)
    deployment.wait_for_metric("kafka_lag", 0)


@pytest.mark.parametrize("size", [1, 10])
def test_batches_follow_the_size_in_force(deployment, size):
    deployment.tune(size, batch_wait_ms=60_000)
    messages, before = envelopes(40, vehicle_id="one"), deployment.worker.metrics()
    deployment.store(messages)
    assert_stored_once(deployment.database, messages)
    flushes = before("batch_flush_total") + 40 / size
    deployment.wait_for_metric("batch_flush_total", flushes)


def test_sigterm_stores_and_acknowledges_a_batch_that_is_not_due(deployment):
    deployment.tune(500, batch_wait_ms=60_000)
    messages, worker = envelopes(8), deployment.worker
    deployment.send(messages)
    deployment.wait_for_metric("pending_messages", 8)
    assert stored_ids(deployment.database, messages) == []
    assert worker.stop() == 0
    assert deployment.topic.unacknowledged() == 0
    assert_stored_once(deployment.database, messages)
    deployment.tune(200)


def test_two_workers_count_the_lag_once_and_one_makes_up_for_the_others_death(deployment):
    workers = [deployment.worker, deployment.add_worker()]
    wait_until(lambda: all(each.metric("assigned_partitions") for each in workers), "both to read")
    messages = envelopes(40)
    with deployment.proxy.hold(INSERT) as held:
        deployment.send(messages)
        wait_for(lambda: sum(each.metric("kafka_lag") for each in workers), 40, "the total lag")
        held.wait_for_hits()
        max(workers, key=lambda each: each.metric("pending_messages")).kill()
    deployment.topic.wait_until_acknowledged()
    assert_stored_once(deployment.database, messages)


def test_simulate_feeds_the_worker_and_check_finds_nothing_wrong(deployment):
    before = deployment.database.count("raw_frames")
    published = run_command("simulate", "--vehicles", 20, "--frames", 100, **deployment.settings)
    assert published.returncode == 0, published.stderr
    deployment.topic.wait_until_acknowledged()
    assert deployment.database.count("raw_frames") == before + 100

    checked = run_command("check", "--json", **deployment.settings)
    findings = [json.loads(line) for line in checked.stdout.splitlines()]
    assert checked.returncode == 0, findings
    of_topic = [each for each in findings if deployment.topic.name in each["subject"]]
    assert {each["status"] for each in of_topic} == {"ok"}
