"""The programs that are compared. Each has a topic and a database of its own."""

import json
import signal
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import quote, urlsplit

from benchmarks import encodings
from benchmarks.queues import KafkaQueue, NsqQueue
from benchmarks.rig import PATIENCE_S, BenchmarkError
from benchmarks.usage import PeakMemory, family_cpu
from history_writer.settings import HistorySettings, TDengineSettings
from tests.harness.process import Process, clean_environment
from tests.harness.worker import Worker

PROGRAMS = Path(__file__).with_name("programs")
# What the worker gives a database that it creates.
_LIKE_THE_WORKERS = (
    f"VGROUPS {TDengineSettings.model_fields['vgroups'].default} WAL_LEVEL 2 WAL_FSYNC_PERIOD 0"
)


class Contender(ExitStack):
    """Entering starts it, and leaving removes its process, topic and database."""

    encode = None
    share = 1  # of each measured backlog: less for those that would take minutes
    pays_for_flush = True  # its fixed cost would swamp a small share
    stores = True
    consumers = 1
    locations = "locations"

    def __init__(self, rig, name):
        super().__init__()
        self.rig, self.name = rig, name
        self.sent = self._latitudes = 0

    def __enter__(self):
        try:
            self.database = self.enter_context(self.rig.tdengine.database())
            self.queue = self.open_queue()
            self.callback(self.queue.close)
            self.process = self.enter_context(self.launch())
            self.wait_until(lambda: self.queue.has_consumers(self.consumers), "its consumers")
        except BaseException:
            self.close()
            raise
        self.memory = PeakMemory(self.process.pid)
        return self

    def open_queue(self):
        return KafkaQueue(self.rig.kafka)

    def launch(self):
        raise NotImplementedError

    def warmed_up(self):
        """Called between the warm-up and the first measured backlog."""

    def create_database(self, precision):
        create = f"CREATE DATABASE {self.database.name} PRECISION '{precision}'"
        self.rig.tdengine.query(f"{create} {_LIKE_THE_WORKERS}")

    def messages(self, backlog):
        """What to publish for a backlog, which from now on counts as sent."""
        self.sent += len(backlog)
        self._latitudes += backlog.latitudes()
        return backlog.encoded(self.encode)

    @contextmanager
    def paused(self):
        self.process.signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.signal(signal.SIGCONT)

    def wait_until(self, condition, what):
        self.process.wait_until(condition, f"{self.name}: {what}", PATIENCE_S)

    def cpu(self):
        return family_cpu(self.process.pid) | self.rig.server_cpu()

    def verify(self):
        if not self.stores:
            return
        checksum = "SUM(CAST(ROUND(latitude * 1000000) AS BIGINT))"
        query = f"SELECT COUNT(*), {checksum} FROM {self.locations}"
        found = (self.database.count("raw_frames"), *self.database.query(query)[0])
        if found != (wanted := (self.sent, self.sent, self._latitudes)):
            raise BenchmarkError(
                f"{self.name} stored (frames, locations, sum of latitudes) {found}, not {wanted}"
            )


class HistoryWriter(Contender):
    """`history-writer run`, with its defaults but for `settings` and a batch size of 500."""

    def __init__(self, rig, name, encode=None, **settings):
        super().__init__(rig, name)
        self.encode = encode
        self.settings = {"HISTORY_BATCH_SIZE": 500} | dict(rig.options.set) | settings
        self.consumers = self.setting("workers")

    def setting(self, name):
        default = HistorySettings.model_fields[name].default
        return int(self.settings.get(f"HISTORY_{name.upper()}", default))

    def launch(self):
        # A pause must not look like a store that does not answer.
        patient = {"HISTORY_OPERATION_TIMEOUT_MS": 600_000}
        return Worker(**self.database.settings | self.queue.settings | patient | self.settings)

    def verify(self):
        super().verify()
        count = self.database.count
        [chunks] = self.database.column("SELECT SUM(chunk_count) FROM raw_frames")
        if count("dead_letters") or count("raw_frame_payload_chunks") != chunks:
            raise BenchmarkError(f"{self.name} left dead letters, or lost chunks")


class Single(HistoryWriter):
    """Warms up in batches, and then follows its tuning file into `single` mode."""

    share, pays_for_flush = 0.02, False

    def launch(self):
        self._tuning = self.rig.directory / f"{self.database.name}.json"
        self._tuning.write_text("{}")
        self.settings["HISTORY_TUNING_FILE"] = self._tuning
        return super().launch()

    def warmed_up(self):
        self._tuning.write_text(json.dumps({"mode": "single"}))
        self.wait_until(lambda: self.process.metric("active_batch_size") == 1, "single mode")


class PerTable(HistoryWriter):
    """The same worker and batches, but with one INSERT for each child table."""

    share, pays_for_flush = 0.05, False

    def launch(self):
        self._switch = self.rig.directory / f"{self.database.name}.switch"
        self.settings |= {"PYTHONPATH": PROGRAMS / "per_table", "PER_TABLE_SWITCH": self._switch}
        return super().launch()

    def warmed_up(self):
        self._switch.touch()

    def verify(self):
        super().verify()
        if not self._switch.stat().st_size:
            raise BenchmarkError("the writers did not load programs/per_table/sitecustomize.py")


class OnNsq(HistoryWriter):
    def open_queue(self):
        return NsqQueue()


class CustomMapping(HistoryWriter):
    locations = "track"

    def __init__(self, rig, name):
        super().__init__(rig, name, encodings.custom, HISTORY_MAPPING=PROGRAMS / "mapping.yaml")

    def launch(self):
        self.create_database("ms")
        self.database.query(
            "CREATE STABLE track (ts TIMESTAMP, fix_key BIGINT PRIMARY KEY, longitude DOUBLE, "
            "latitude DOUBLE, speed FLOAT, heading SMALLINT, altitude INT, soc TINYINT) "
            "TAGS (sim NCHAR(20))"
        )
        return super().launch()


class BareConsumer(Contender):
    stores = False

    def launch(self, url=None):
        where = self.rig.kafka.brokers, self.queue.group, self.queue.topic
        command = [sys.executable, "-P", PROGRAMS / "consume.py", *where]
        return Process(command, clean_environment(BASELINE_URL=url))


class LineWriter(Contender):
    """Reads line protocol, one row in each message."""

    encode = staticmethod(encodings.lines)

    def messages(self, backlog):
        return [(vehicle, line) for vehicle, pair in super().messages(backlog) for line in pair]


class SchemalessBaseline(LineWriter, BareConsumer):
    stores = True

    def launch(self):
        self.create_database("ns")
        server = self.rig.tdengine
        parts = urlsplit(server.url)
        login = f"{quote(server.user, safe='')}:{quote(server.password, safe='')}"
        return super().launch(f"{parts.scheme}://{login}@{parts.netloc}/{self.database.name}")
