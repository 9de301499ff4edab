"""TDengine's Kafka Connect sink, from a directory in which it is already built."""

from dataclasses import dataclass
from urllib.parse import urlsplit

import requests

from benchmarks.contenders import LineWriter, SchemalessBaseline
from benchmarks.rig import PATIENCE_S, BenchmarkError
from tests.harness.kafka_broker import java
from tests.harness.ports import LOOPBACK, free_port
from tests.harness.process import Process
from tests.harness.worker import http_get

_JVM = ("-Xms1g", "-Xmx1g", "-XX:+UseParallelGC")
_STRINGS = "org.apache.kafka.connect.storage.StringConverter"


@dataclass(frozen=True)
class PeerSettings:
    """The defaults are the best that the `sweep` section found."""

    native: bool = True
    batch_size: int = 30_000
    tasks: int = 2
    grouped: bool = False  # runs of raw rows and of location rows, in place of one of each in turn

    def __str__(self):
        tasks = f"{self.tasks} task{'s' * (self.tasks > 1)}"
        order = "rows grouped by table" if self.grouped else "rows alternating"
        transport = "native" if self.native else "WebSocket"
        return f"{transport}, batch {self.batch_size:,}, {tasks}, {order}"


def rival(rig):
    """The peer, or the baseline if none is given."""
    return Peer(rig, "peer") if rig.options.peer else SchemalessBaseline(rig, "baseline")


def peer_version(directory):
    found = sorted(directory.glob("plugins/*/kafka-connect-tdengine-*.jar"))
    if not found or not any(directory.glob("connect-libs/connect-runtime-*.jar")):
        raise BenchmarkError(
            f"{directory} must hold plugins/NAME/ with the sink's jars, "
            "and connect-libs/ with those of Kafka Connect"
        )
    return found[0].stem


class Peer(LineWriter):
    def launch(self):
        self.create_database("ns")
        self._home = self.rig.directory / self.database.name
        self._home.mkdir()
        self._api = f"http://{LOOPBACK}:{free_port()}"
        options, kafka = self.rig.options, self.rig.kafka
        worker = {
            "bootstrap.servers": kafka.brokers,
            "listeners": self._api,
            "plugin.path": options.peer / "plugins",
            "plugin.discovery": "only_scan",
            "key.converter": "org.apache.kafka.connect.converters.ByteArrayConverter",
            "value.converter": _STRINGS,
            "offset.storage.file.filename": self._home / "offsets",
            # A backlog ends with its commit, so the default of a minute would count against it.
            "offset.flush.interval.ms": 100,
            "consumer.max.partition.fetch.bytes": 16 * 1024 * 1024,
            "consumer.session.timeout.ms": 600_000,
            "consumer.request.timeout.ms": 600_000,
        }
        # The native client must find no other server, and write its log nowhere else.
        client = dict.fromkeys(("firstEp", "secondEp"), self.rig.native_address)
        client |= {"logDir": self._home, "tempDir": self._home, "crashReporting": 0}
        for name, values in (("worker.properties", worker), ("taos.cfg", client)):
            (self._home / name).write_text("".join(f"{k} {v}\n" for k, v in values.items()))
        self.process = Process(
            [
                *(java(), *_JVM, f"-Djava.library.path={options.native_client or self._home}"),
                f"-Dlog4j2.configurationFile={kafka.directory / 'log4j2.properties'}",
                *("-cp", options.peer / "connect-libs/*"),
                *("org.apache.kafka.connect.cli.ConnectStandalone", "worker.properties"),
            ],
            cwd=self._home,
        )
        self.callback(self.process.kill)
        self.wait_until(lambda: http_get(f"{self._api}/health")[0] == 200, "Kafka Connect")
        self.tune(PeerSettings(native=PeerSettings.native and bool(options.native_client)))
        return self.process

    def tune(self, settings):
        """Restart the connector with other settings, in the same warm JVM."""
        self.settings, self.consumers = settings, settings.tasks
        server = self.rig.tdengine
        url = (
            f"jdbc:TAOS://{self.rig.native_address}/?cfgdir={self._home}"
            if settings.native
            else f"jdbc:TAOS-RS://{urlsplit(server.url).netloc}/?batchfetch=true"
        )
        connector = {
            "connector.class": "com.taosdata.kafka.connect.sink.TDengineSinkConnector",
            "tasks.max": settings.tasks,
            "topics": self.queue.topic,
            "connection.url": url,
            "connection.user": server.user,
            "connection.password": server.password,
            "connection.database": self.database.name,
            "db.schemaless": "line",
            "data.precision": "ns",
            "batch.size": settings.batch_size,
            "consumer.override.max.poll.records": settings.batch_size,
        }
        if self._call("DELETE", "").ok:
            self.wait_until(lambda: self.queue.has_consumers(0), "its tasks to stop")
        self._call("PUT", "/config", {k: str(v) for k, v in connector.items()}).raise_for_status()
        self.wait_until(lambda: self.queue.has_consumers(settings.tasks), "its tasks")

    def messages(self, backlog):
        messages = super().messages(backlog)
        return messages[::2] + messages[1::2] if self.settings.grouped else messages

    def wait_until(self, condition, what):
        """Kafka Connect outlives a task that has failed."""

        def holds():
            if "Task is being killed" in (output := self.process.output):
                raise BenchmarkError(f"a task of the peer failed:\n{output[-3000:]}")
            return condition()

        super().wait_until(holds, what)

    def _call(self, method, path, body=None):
        with requests.Session() as session:
            session.trust_env = False
            url = f"{self._api}/connectors/{self.queue.topic}{path}"
            return session.request(method, url, json=body, timeout=PATIENCE_S)
