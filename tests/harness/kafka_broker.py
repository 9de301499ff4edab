"""One real Apache Kafka node, from Maven Central."""

import shutil
import tempfile
from pathlib import Path

from tests.harness.certificates import Certificates
from tests.harness.install import cached, debian_program, run_quietly
from tests.harness.ports import LOOPBACK, free_port
from tests.harness.process import Process

VERSION = "4.1.1"
SASL_USER = "writer"
SASL_PASSWORD = "kafka-s3cret-of-the-tests"

# The first compiler tier and the serial collector start fastest on two cores.
QUICK_JVM = ("-Xms256m", "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")
FULL_JVM = ("-Xms1g", "-Xmx1g")

_CLUSTER_ID = "aGlzdG9yeS13cml0ZXItMQ"
_ARTIFACTS = (
    ("org.apache.kafka", "kafka_2.13", VERSION),
    ("org.apache.kafka", "kafka-tools", VERSION),
    ("org.apache.logging.log4j", "log4j-slf4j-impl", "2.24.3"),
)
_LISTENERS = {
    "PLAINTEXT": "PLAINTEXT",
    "SSL": "SSL",
    "MUTUAL_TLS": "SSL",
    "SASL_PLAINTEXT": "SASL_PLAINTEXT",
    "SASL_SSL": "SASL_SSL",
    "CONTROLLER": "PLAINTEXT",
}
_SCRAM = ("SCRAM-SHA-256", "SCRAM-SHA-512")
_ONE_SMALL_NODE = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "auto.create.topics.enable": "false",
    "num.network.threads": 1,
    "num.io.threads": 2,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "log.cleaner.backoff.ms": 200,
    "log.cleaner.dedupe.buffer.size": 4 * 1024 * 1024,
    "log.index.size.max.bytes": 1024 * 1024,
    # Tests publish old timestamps, and retention goes by them.
    "log.retention.ms": -1,
    "message.max.bytes": 32 * 1024 * 1024,
    # A restarted node may register only once its last session has lapsed.
    "broker.heartbeat.interval.ms": 250,
    "broker.session.timeout.ms": 6000,
    "connection.failed.authentication.delay.ms": 0,
}
_LOGGING = """\
rootLogger.level=WARN
rootLogger.appenderRef.out.ref=out
appender.out.type=Console
appender.out.name=out
appender.out.layout.type=PatternLayout
appender.out.layout.pattern=%d %p %m%n
logger.start.name=kafka.server.KafkaRaftServer
logger.start.level=INFO
logger.groups.name=org.apache.kafka.coordinator.group.GroupMetadataManager
logger.groups.level=INFO
"""


def java():
    return debian_program("java", "default-jre-headless")


def maven_jars(name, artifacts):
    """A cached directory of the jars `(group, artifact, version)` and all that they need."""

    def install(directory):
        java()
        dependencies = "".join(
            f"<dependency><groupId>{group}</groupId><artifactId>{artifact}</artifactId>"
            f"<version>{version}</version></dependency>"
            for group, artifact, version in artifacts
        )
        (directory / "pom.xml").write_text(
            "<project><modelVersion>4.0.0</modelVersion><groupId>tests</groupId>"
            "<artifactId>jars</artifactId><version>1</version>"
            f"<dependencies>{dependencies}</dependencies></project>"
        )
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
        maven = debian_program("mvn", "maven")
        run_quietly(maven, "--batch-mode", goal, "-DoutputDirectory=.", cwd=directory)

    return cached(name, install)


def kafka_jars():
    return maven_jars(f"apache-kafka-{VERSION}", _ARTIFACTS)


class KafkaBroker:
    """A broker that keeps its ports and data from `start` to `close`, across stops and kills."""

    def __init__(self, jvm_options=QUICK_JVM, config=None):
        self.directory = Path(tempfile.mkdtemp(prefix="history-kafka-"))
        self.certificates = Certificates(self.directory / "tls")
        self.ports = {listener: free_port() for listener in _LISTENERS}
        self.process = None
        self._jvm_options = jvm_options
        self._properties = self.directory / "server.properties"
        config = _ONE_SMALL_NODE | self._listener_config() | (config or {})
        self._properties.write_text("".join(f"{k}={v}\n" for k, v in config.items()))
        (self.directory / "log4j2.properties").write_text(_LOGGING)

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_):
        self.close()

    @property
    def brokers(self):
        return self.address("PLAINTEXT")

    def address(self, listener):
        """Where PLAINTEXT, SSL, MUTUAL_TLS, SASL_PLAINTEXT or SASL_SSL listens."""
        return f"{LOOPBACK}:{self.ports[listener]}"

    def java_command(self, main_class, *arguments):
        """The command for one of Kafka's programs, such as a tool in `org.apache.kafka.tools`."""
        logging = f"-Dlog4j2.configurationFile={self.directory / 'log4j2.properties'}"
        classes = f"{kafka_jars()}/*"
        return [java(), *self._jvm_options, logging, "-cp", classes, main_class, *arguments]

    def start(self):
        if not (self.directory / "data").exists():
            self._format()
        process = self.process = Process(self.java_command("kafka.Kafka", self._properties))
        process.wait_until(lambda: "Kafka Server started" in process.output, "Kafka", timeout=180)
        return self

    def stop(self):
        self.process.stop()

    def kill(self):
        self.process.kill()

    def close(self):
        if self.process:
            self.kill()
        shutil.rmtree(self.directory, ignore_errors=True)

    def _format(self):
        users = [f"--add-scram={m}=[name={SASL_USER},password={SASL_PASSWORD}]" for m in _SCRAM]
        options = ["--cluster-id", _CLUSTER_ID, "--config", self._properties, *users]
        run_quietly(*self.java_command("kafka.tools.StorageTool", "format", *options))

    def _listener_config(self):
        config = {
            "log.dirs": self.directory / "data",
            "controller.quorum.voters": f"1@{self.address('CONTROLLER')}",
            "listeners": ",".join(f"{name}://{self.address(name)}" for name in _LISTENERS),
            "listener.security.protocol.map": ",".join(f"{k}:{v}" for k, v in _LISTENERS.items()),
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self.certificates.server_bundle,
            "listener.name.mutual_tls.ssl.client.auth": "required",
            "listener.name.mutual_tls.ssl.truststore.type": "PEM",
            "listener.name.mutual_tls.ssl.truststore.location": self.certificates.ca,
            "sasl.enabled.mechanisms": ",".join(("PLAIN", *_SCRAM)),
        }
        security = "org.apache.kafka.common.security"
        logins = dict.fromkeys(_SCRAM, f"{security}.scram.ScramLoginModule required;")
        logins["PLAIN"] = (
            f'{security}.plain.PlainLoginModule required user_{SASL_USER}="{SASL_PASSWORD}";'
        )
        for listener in ("sasl_plaintext", "sasl_ssl"):
            for mechanism, login in logins.items():
                config[f"listener.name.{listener}.{mechanism.lower()}.sasl.jaas.config"] = login
        return config
