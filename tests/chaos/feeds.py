"""A broker as a run sees it: where to publish, and how far the workers have acknowledged."""

import logging
import threading
import uuid

from tests.harness.nsq import Nsq
from tests.harness.waiting import wait_until

PATIENCE_S = 300


class KafkaFeed:
    source = "kafka"

    def __init__(self, kafka, session_s, partitions=6):
        self.kafka, self.session_s = kafka, session_s
        self.topic = kafka.create_topic(partitions=partitions)
        self.group = f"chaos-{uuid.uuid4().hex[:12]}"
        self.settings = {
            "KAFKA_BROKERS": kafka.brokers,
            "KAFKA_TOPICS": self.topic,
            "KAFKA_GROUP_ID": self.group,
            "KAFKA_SESSION_TIMEOUT_MS": int(session_s * 1000),
        }
        self._errors = []
        self._producer = kafka.producer(
            logger=logging.Logger("silent", logging.CRITICAL),  # it would report each restart
            linger_ms=50,
            message_timeout_ms=0,
            queue_buffering_max_messages=1_000_000,
            topic_metadata_refresh_interval_ms=1000,
            delivery_report_only_error=True,
        )

    def publish(self, messages):
        for key, value in messages:
            while True:
                try:
                    self._producer.produce(self.topic, value, key, on_delivery=self._report)
                    break
                except BufferError:
                    self._producer.poll(0.1)
        self._producer.poll(0)

    def flush(self):
        if (unsent := self._producer.flush(PATIENCE_S)) or self._errors:
            raise RuntimeError(f"Kafka did not take {unsent} messages; errors: {self._errors[:3]}")

    def backlog(self):
        return self.kafka.lag(self.group, self.topic)

    def wait_for_progress(self):
        """Wait for a new commit on every partition."""
        before = self._committed()

        def advanced():
            return all(
                offset > before.get(number, 0) for number, offset in self._committed().items()
            )

        wait_until(advanced, "a commit on every partition", PATIENCE_S, interval=0.1)

    def wait_until_acknowledged(self, timeout):
        wait_until(lambda: not self.backlog(), "the last commit", timeout, interval=0.2)

    def _committed(self):
        return self.kafka.committed(self.group, self.topic)

    def _report(self, error, _):
        if error:
            self._errors.append(error)


class NsqFeed:
    """`session_s` is the message timeout that the nodes were started with."""

    source = "nsq"

    def __init__(self, nsq, session_s):
        self.nsq, self.session_s = nsq, session_s
        self.topic = nsq.create_topic()
        self.settings = nsq.settings(self.topic)
        self._open_nodes = list(nsq.nodes)
        self._publishing = threading.Lock()

    def publish(self, messages):
        values = [value for _, value in messages]
        with self._publishing:
            for place, node in enumerate(self._open_nodes):
                node.publish(self.topic, values[place :: len(self._open_nodes)])

    def restart(self, node):
        """The node gets no messages meanwhile, so that none is ever in doubt."""
        with self._publishing:
            self._open_nodes.remove(node)
        node.stop()
        node.start()
        with self._publishing:
            self._open_nodes.append(node)

    def flush(self):
        pass

    def backlog(self):
        return self.nsq.lag(self.topic)

    def wait_for_progress(self):
        """Wait for a message of every node to be finished."""
        before = [self._finished(node) for node in self.nsq.nodes]

        def advanced():
            return all(
                any(count > old.get(client, 0) for client, count in self._finished(node).items())
                for node, old in zip(self.nsq.nodes, before, strict=True)
            )

        wait_until(advanced, "a FIN on every node", PATIENCE_S, interval=0.1)

    def wait_until_acknowledged(self, timeout):
        self.nsq.wait_until_finished(self.topic, timeout=timeout)

    def _finished(self, node):
        return {each["remote_address"]: each["finish_count"] for each in node.clients(self.topic)}


def two_nodes(session_s):
    return Nsq(nodes=2, lookupds=2, msg_timeout=f"{session_s}s")
