"""A contender's own topic: filled by the benchmark, emptied by the contender."""

import re

from confluent_kafka import Consumer, TopicPartition

from benchmarks.rig import PATIENCE_S, BenchmarkError
from tests.harness.nsq import CHANNEL, Nsqd
from tests.harness.waiting import wait_until

PARTITIONS = 6


class KafkaQueue:
    def __init__(self, kafka):
        self._kafka = kafka
        self.topic = kafka.create_topic(partitions=PARTITIONS)
        self.group = f"connect-{self.topic}"  # as Kafka Connect names its groups
        self._producer = kafka.producer(
            queue_buffering_max_messages=1_000_000, delivery_report_only_error=True
        )
        self._producer.list_topics(self.topic, PATIENCE_S)
        self._sent = 0
        # It never subscribes, so it reads the group's offsets without joining it.
        self._observer = Consumer({"bootstrap.servers": kafka.brokers, "group.id": self.group})
        self.settings = {
            "KAFKA_BROKERS": kafka.brokers,
            "KAFKA_TOPICS": self.topic,
            "KAFKA_GROUP_ID": self.group,
            "KAFKA_SESSION_TIMEOUT_MS": 600_000,  # it is stopped while its backlog is produced
        }

    def close(self):
        self._observer.close()
        self._kafka.delete_topic(self.topic)

    def send(self, messages):
        """Start publishing `(key, value)` pairs."""
        for key, value in messages:
            while True:
                try:
                    self._producer.produce(self.topic, value, key)
                    break
                except BufferError:
                    self._producer.poll(0.05)
        self._sent += len(messages)

    def flush(self):
        self._producer.flush(PATIENCE_S)
        if (held := sum(self._kafka.end_offsets(self.topic).values())) != self._sent:
            raise BenchmarkError(f"Kafka has {held} of the {self._sent} messages sent")

    def waiting(self):
        partitions = [TopicPartition(self.topic, number) for number in range(PARTITIONS)]
        committed = self._observer.committed(partitions, PATIENCE_S)
        return self._sent - sum(max(each.offset, 0) for each in committed)

    def has_consumers(self, count):
        """Read from the broker's log: librdkafka can hang on describing a group as it forms."""
        settled = rf"(?:Stabilized g|G)roup {self.group} .*(?:with (\d+) members|is now empty)"
        sizes = re.findall(settled, self._kafka.process.output)
        return bool(sizes) and int(sizes[-1] or 0) == count


class NsqQueue:
    """On an nsqd of its own, which keeps the whole backlog in memory."""

    def __init__(self):
        self._nsqd = Nsqd(mem_queue_size=1_000_000).start()
        self.topic = self._nsqd.create_topic()
        self.settings = {
            "NSQ_NSQD": self._nsqd.address,
            "NSQ_TOPICS": self.topic,
            "NSQ_CHANNEL": CHANNEL,
        }

    def close(self):
        self._nsqd.close()

    def send(self, messages):
        self._nsqd.publish(self.topic, [value for _, value in messages])

    def flush(self):
        wait_until(lambda: not self._nsqd.topic_stats(self.topic)["depth"], "nsqd", PATIENCE_S)

    def waiting(self):
        # Twice, as a message that is between two of nsqd's queues is counted in neither.
        return self._nsqd.lag(self.topic) or self._nsqd.lag(self.topic)

    def has_consumers(self, _):
        return bool(self._nsqd.clients(self.topic))
