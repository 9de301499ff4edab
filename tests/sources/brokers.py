"""Each broker behind the few operations that the source contract is stated in."""

from contextlib import contextmanager

from tests.harness.kafka import Message
from tests.harness.nsq import Nsq
from tests.worker.envelopes import fresh


class KafkaTopic:
    def __init__(self, kafka):
        self._kafka, self._group = kafka, fresh("group-")
        self.name = kafka.create_topic(partitions=2)
        self.origins = {"0", "1"}
        self.settings = {
            "KAFKA_BROKERS": kafka.brokers,
            "KAFKA_TOPICS": self.name,
            "KAFKA_GROUP_ID": self._group,
            "KAFKA_SESSION_TIMEOUT_MS": 3000,
            "HISTORY_WORKERS": 1,
        }

    def publish(self, values):
        spread = [Message(value, partition=n % 2) for n, value in enumerate(values)]
        self._kafka.produce(self.name, spread)

    def unacknowledged(self):
        return self._kafka.lag(self._group, self.name)

    def wait_until_acknowledged(self):
        self._kafka.wait_until_committed(self._group, self.name)


class NsqTopic:
    def __init__(self, nsq):
        self._nsq = nsq
        self.name = nsq.create_topic()
        self.origins = {node.address for node in nsq.nodes}
        self.settings = nsq.settings(self.name)

    def publish(self, values):
        self._nsq.publish(self.name, values)

    def unacknowledged(self):
        return self._nsq.lag(self.name)

    def wait_until_acknowledged(self):
        self._nsq.wait_until_finished(self.name)


@contextmanager
def two_part_topic(kind, request):
    """A topic with two partitions, or on two nsqd."""
    if kind == "kafka":
        yield KafkaTopic(request.getfixturevalue("kafka"))
    else:
        with Nsq(nodes=2, msg_timeout="3s") as nsq:
            yield NsqTopic(nsq)
