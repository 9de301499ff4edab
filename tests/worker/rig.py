"""A running worker with its topic, proxy and database, for the tests of one module to share."""

import json

from tests.harness.waiting import wait_for
from tests.harness.worker import Metrics
from tests.worker.envelopes import encoded, envelope, fresh
from tests.worker.stored import dead_letters


class Rig:
    """Tests send to partition 0, and leave all of it committed for the next test."""

    def __init__(self, kafka, database, proxy, tuning_file, launch):
        self.kafka, self.database, self.proxy = kafka, database, proxy
        self.topic, self.group = kafka.create_topic(partitions=2), fresh("group-")
        self.tuning_file = tuning_file
        self.tuning_file.write_text("{}")
        self._tuning = {}
        self.worker = launch(
            **database.settings | {"TDENGINE_URL": proxy.url},
            KAFKA_BROKERS=kafka.brokers,
            KAFKA_TOPICS=self.topic,
            KAFKA_GROUP_ID=self.group,
            HISTORY_WORKERS=1,
            HISTORY_WRITERS=3,
            HISTORY_TUNING_FILE=tuning_file,
            # A statement that a test holds must not time out, however busy the machine is.
            HISTORY_OPERATION_TIMEOUT_MS=120_000,
        )
        self._first_offset = 0
        self._first_metrics = Metrics("")

    def begin(self):
        """Count offsets, metrics and statements from here."""
        self.worker.wait_until_ready()
        self.kafka.wait_until_committed(self.group, self.topic)
        self._first_offset = self.kafka.end_offsets(self.topic)[0]
        self._first_metrics = self.worker.metrics()
        self.proxy.forget_statements()

    def tune(self, **tuning):
        """Rewrite the tuning file, and wait for the worker to take it up."""

        def changes():
            return self.worker.output.count("batch settings changed")

        if tuning != self._tuning:
            before = changes()
            self.tuning_file.write_text(json.dumps(tuning))
            wait_for(changes, before + 1, "the count of changes to the batch settings")
            self._tuning = tuning

    def send(self, messages, **options):
        self.kafka.produce(self.topic, map(encoded, messages), **{"partition": 0} | options)

    def store(self, messages, **options):
        self.send(messages, **options)
        self.settle()

    def settle(self):
        self.kafka.wait_until_committed(self.group, self.topic)

    def commit_elsewhere(self):
        """See a commit on the other partition, and so any commit that was due on this one."""
        self.send([envelope()], partition=1)
        end = self.kafka.end_offsets(self.topic)[1]
        wait_for(lambda: self.kafka.committed(self.group, self.topic)[1], end, "the offset")

    def committed(self):
        return self.kafka.committed(self.group, self.topic)[0] - self._first_offset

    def increase(self, metric, **labels):
        return self.worker.metric(metric, **labels) - self._first_metrics(metric, **labels)

    def dead_letters(self, *indexes):
        """Those of the messages with these indexes."""
        offsets = ", ".join(f"'{self._first_offset + index}'" for index in indexes)
        return dead_letters(self.database, f"source_position IN ({offsets})")
