"""How the worker follows what Kafka holds: topics, partitions and offsets with gaps."""

from tests.harness.kafka import Message
from tests.harness.waiting import wait_for, wait_until
from tests.worker.envelopes import encoded, envelopes, fresh, ids, now_ms
from tests.worker.stored import assert_stored_once, stored_ids


def spread(messages, partitions):
    return [Message(encoded(each), partition=n % partitions) for n, each in enumerate(messages)]


def test_three_consumers_share_several_topics_and_find_new_partitions(
    start_worker, kafka, group, database
):
    sent = {kafka.create_topic(partitions=3): envelopes(count) for count in (60, 90)}
    for topic, messages in sent.items():
        kafka.produce(topic, spread(messages, 3))
    worker = start_worker(KAFKA_TOPICS=",".join(sent), HISTORY_WORKERS=None)
    members = kafka.wait_for_members(group, 3).members
    assert [len(partitions) for partitions in members.values()] == [2, 2, 2]

    grown, late = next(iter(sent)), envelopes(5)
    kafka.add_partitions(grown, 4)
    kafka.produce(grown, map(encoded, late), partition=3)
    sent[grown] += late
    for topic, messages in sent.items():
        kafka.wait_until_committed(group, topic)
        assert_stored_once(database, messages)
        assert database.count("raw_frames", f"source_topic = '{topic}'") == len(messages)
    wait_for(lambda: worker.metric("assigned_partitions"), 7, "the partitions")


def test_a_missing_topic_is_named_and_then_read(start_worker, kafka, group, database):
    topic, messages = fresh("late-"), envelopes(3)
    worker = start_worker(KAFKA_TOPICS=topic, ready=False)
    assert topic in worker.wait_until_unready("SourceMisconfigured")
    kafka.create_topic(topic)
    kafka.produce(topic, map(encoded, messages))
    kafka.wait_until_committed(group, topic)
    assert_stored_once(database, messages)
    worker.wait_until_ready()


def test_a_compacted_topic_is_committed_to_its_end(start_worker, kafka, group, database):
    eager = {"cleanup.policy": "compact", "segment.ms": 1000, "min.cleanable.dirty.ratio": 0}
    topic, messages = kafka.create_topic(config=eager), envelopes(12)
    keys = ["first", *["overwritten"] * 10]
    old = zip(map(encoded, messages), keys, strict=False)
    kafka.produce(topic, [Message(value, key, timestamp=now_ms() - 60_000) for value, key in old])
    # A message that is a minute younger opens a new segment, and so frees the first for cleaning.
    kafka.produce(topic, [encoded(messages[11])], key="last")
    wait_until(lambda: len(kafka.read(topic)) == 3, "compaction")

    worker = start_worker(KAFKA_TOPICS=topic)
    wait_for(lambda: kafka.committed(group, topic), {0: 12}, "the offset")
    assert stored_ids(database, messages) == ids([messages[0], *messages[10:]])
    wait_for(lambda: worker.metric("kafka_lag"), 0, "the lag")


def test_messages_that_expired_unread_are_reported_and_are_no_lag(
    start_worker, kafka, topic, group, database, proxy, send
):
    messages = envelopes(10)
    send(messages)
    kafka.reset_group(group, topic, {0: 2})
    kafka.delete_records(topic, before={0: 6})
    proxy.refuse()
    worker = start_worker(ready=False)
    worker.wait_until_unready("StoreUnavailable")
    wait_for(lambda: worker.metric("kafka_lag"), 4, "the lag")

    proxy.accept()
    kafka.wait_until_committed(group, topic)
    assert stored_ids(database, messages) == ids(messages[6:])
    assert worker.metric("expired_offsets_total") == 4
    assert any(line["level"] == "error" and line.get("count") == 4 for line in worker.logs())
