"""Synchronous helpers for what tests do to topics and groups."""

import logging
import uuid
from contextlib import closing, suppress
from functools import cached_property
from typing import NamedTuple

from confluent_kafka import (
    Consumer,
    ConsumerGroupState,
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic, OffsetSpec

from tests.harness.kafka_broker import KafkaBroker
from tests.harness.waiting import DEADLINE_S, wait_until

_NOT_YET = (
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.UNKNOWN_LEADER_EPOCH,
    KafkaError.FENCED_LEADER_EPOCH,
    KafkaError.OFFSET_NOT_AVAILABLE,
    KafkaError.NOT_COORDINATOR,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError._TRANSPORT,
)


class Message(NamedTuple):
    """A message to produce, where its bytes alone do not say enough."""

    value: bytes | None
    key: bytes | str | None = None
    partition: int | None = None
    timestamp: int | None = None


class Group(NamedTuple):
    stable: bool
    # The `(topic, partition)` pairs of each member id. A restarted consumer has a new id.
    members: dict[str, set[tuple[str, int]]]


class KafkaClient:
    """Acts on the brokers at `self.brokers`. Offsets are `{partition: offset}`."""

    brokers: str

    def create_topic(self, name=None, partitions=1, config=None):
        """Create a topic, under a fresh name unless given one, and return the name."""
        name = name or f"frames-{uuid.uuid4().hex[:12]}"
        config = {key: str(value) for key, value in (config or {}).items()}
        _results(self._admin.create_topics([NewTopic(name, partitions, 1, config=config)]))
        self._await_partitions(name, partitions)
        return name

    def add_partitions(self, topic, total):
        _results(self._admin.create_partitions([NewPartitions(topic, total)]))
        self._await_partitions(topic, total)

    def delete_topic(self, topic):
        _results(self._admin.delete_topics([topic]))

    def producer(self, **config):
        """A confluent-kafka producer. Write its settings with `_` for `.`."""
        config = {key.replace("_", "."): value for key, value in config.items()}
        defaults = {"message.max.bytes": 32 * 1024 * 1024, "enable.idempotence": True}
        return Producer(self._client_config() | defaults | config)

    def produce(self, topic, messages, codec="none", transaction=None, **fields):
        """Publish bytes or `Message`s, and return once the broker has them all.

        `fields` (key, partition, timestamp) apply to plain bytes. `transaction` is "commit" or
        "abort".
        """
        config = {"transactional_id": uuid.uuid4().hex} if transaction else {}
        producer = self.producer(compression_type=codec, **config)
        # Asked for now, the topic's metadata is not left to a timer that fires once a second.
        producer.list_topics(topic, DEADLINE_S)
        if transaction:
            producer.init_transactions(DEADLINE_S)
            producer.begin_transaction()
        errors = []

        def report(error, _):
            if error:
                errors.append(error)

        for message in messages:
            message = message if isinstance(message, Message) else Message(message, **fields)
            given = {name: value for name, value in message._asdict().items() if value is not None}
            while True:
                try:
                    producer.produce(topic, **given, on_delivery=report)
                    break
                except BufferError:
                    producer.poll(0.05)
        if (unsent := producer.flush(DEADLINE_S)) or errors:
            raise RuntimeError(f"{unsent} messages were not sent; errors: {errors[:3]}")
        if transaction:
            getattr(producer, f"{transaction}_transaction")(DEADLINE_S)

    def read(self, topic):
        """Every message that the topic holds now, outside any group."""
        config = {"group.id": "unused", "enable.auto.commit": False, "enable.partition.eof": True}
        with closing(Consumer(self._client_config() | config)) as consumer:
            unfinished = self.start_offsets(topic)
            consumer.assign(_positions(topic, unfinished))
            messages = []
            while unfinished:
                if (each := consumer.poll(DEADLINE_S)) is None:
                    raise TimeoutError(f"could not read {topic} to its end")
                if not each.error():
                    stamp = each.timestamp()[1]
                    messages.append(Message(each.value(), each.key(), each.partition(), stamp))
                elif each.error().code() == KafkaError._PARTITION_EOF:
                    unfinished.pop(each.partition(), None)
        return messages

    def partitions(self, topic):
        return sorted(self._admin.list_topics(topic, DEADLINE_S).topics[topic].partitions)

    def start_offsets(self, topic):
        return self._offsets(topic, OffsetSpec.earliest())

    def end_offsets(self, topic):
        return self._offsets(topic, OffsetSpec.latest())

    def committed(self, group, topic):
        """The group's offsets. A partition with no commit has 0."""
        partitions = [TopicPartition(topic, number) for number in self.partitions(topic)]
        request = [ConsumerGroupTopicPartitions(group, partitions)]
        answer = _settled(lambda: self._admin.list_consumer_group_offsets(request))[group]
        return {each.partition: max(each.offset, 0) for each in answer.topic_partitions}

    def lag(self, group, topic):
        committed = self.committed(group, topic)
        return sum(end - committed[number] for number, end in self.end_offsets(topic).items())

    def wait_until_committed(self, group, topic, timeout=DEADLINE_S):
        """Wait for the group to commit all that the topic holds."""
        wait_until(lambda: self.lag(group, topic) == 0, f"{topic} to be committed", timeout)

    def reset_group(self, group, topic, offsets=None):
        """Move a group that has no members to `offsets`, or to the topic's start."""
        offsets = offsets or self.start_offsets(topic)
        request = [ConsumerGroupTopicPartitions(group, _positions(topic, offsets))]
        answer = _settled(lambda: self._admin.alter_consumer_group_offsets(request))[group]
        for each in answer.topic_partitions:
            if each.error:
                raise KafkaException(each.error)

    def delete_records(self, topic, before):
        """Remove what precedes the offsets `before`, as retention would."""
        _results(self._admin.delete_records(_positions(topic, before)))

    def describe_group(self, group):
        found = _settled(lambda: self._admin.describe_consumer_groups([group]))[group]
        members = {
            member.member_id: {(p.topic, p.partition) for p in member.assignment.topic_partitions}
            for member in found.members
        }
        return Group(found.state == ConsumerGroupState.STABLE, members)

    def wait_for_members(self, group, count):
        """Wait for the group to be stable with `count` members, and return it."""

        def settled():
            found = self.describe_group(group)
            return len(found.members) == count and (found.stable or not count) and found

        return wait_until(settled, f"{count} members in {group}")

    @cached_property
    def _admin(self):
        return AdminClient(self._client_config())

    def _client_config(self):
        return {
            "bootstrap.servers": self.brokers,
            "reconnect.backoff.max.ms": 500,
            "log_level": 3,
            "logger": logging.getLogger(__name__),
        }

    def _offsets(self, topic, spec):
        request = {TopicPartition(topic, number): spec for number in self.partitions(topic)}
        level = IsolationLevel.READ_UNCOMMITTED
        answer = _settled(lambda: self._admin.list_offsets(request, isolation_level=level))
        return dict(sorted((key.partition, found.offset) for key, found in answer.items()))

    def _await_partitions(self, topic, count):
        wait_until(lambda: len(self.partitions(topic)) == count, f"the partitions of {topic}")
        self.end_offsets(topic)


class Kafka(KafkaBroker, KafkaClient):
    """A broker with its helpers: `with Kafka() as kafka: kafka.create_topic()`."""

    def start(self):
        # After a restart, a client that knew the old coordinator waits for it until it times out.
        vars(self).pop("_admin", None)
        super().start()
        self._await_coordinator()
        return self

    def last_codec(self, topic, partition=0):
        """The codec of the newest batch on disk. A producer may decline to compress, silently."""
        log = max((self.directory / "data" / f"{topic}-{partition}").glob("*.log")).read_bytes()
        start = 0
        while (end := start + 12 + int.from_bytes(log[start + 8 : start + 12])) < len(log):
            start = end
        attributes = log[start + 22]
        return ("none", "gzip", "snappy", "lz4", "zstd")[attributes & 0b111]

    def rebalances(self, group):
        """How many rebalances of `group` the broker has begun since it last started."""
        return self.process.output.count(f"Preparing to rebalance group {group} in state")

    def _await_coordinator(self):
        """librdkafka's admin client can hang or crash on a coordinator that is not up yet."""
        config = self._client_config() | {"group.id": "unused", "retry.backoff.max.ms": 200}
        with closing(Consumer(config)) as consumer:

            def answers():
                with suppress(KafkaException):
                    return consumer.committed([TopicPartition("unused", 0)], timeout=2)
                return None

            wait_until(answers, "the group coordinator")


def _positions(topic, offsets):
    return [TopicPartition(topic, number, offset) for number, offset in offsets.items()]


def _results(futures):
    return {key: future.result(DEADLINE_S) for key, future in futures.items()}


def _settled(request):
    """The results of `request()`, asked again while a leader or coordinator is being elected."""

    def attempt():
        try:
            return [_results(request())]
        except KafkaException as error:
            if error.args[0].code() not in _NOT_YET:
                raise
            return None

    return wait_until(attempt, "the broker to answer")[0]
