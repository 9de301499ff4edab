"""`spec.source`: where the messages come from."""

from typing import Annotated

from pydantic import ConfigDict, Field

from history_operator.resource.fields import (
    Model,
    SecretName,
    accepted_by,
    duration_like,
    like,
    matching,
    rules,
)
from history_writer.settings import (
    KAFKA_TOPIC_PATTERN,
    NSQ_NAME_PATTERN,
    KafkaSettings,
    NsqSettings,
    SaslMechanism,
    split_address,
)

MAX_ADDRESSES = 64
MAX_TOPICS = 256
_NAME_CHARACTERS = "must be letters, digits, '.', '_' and '-'"

Address = Annotated[
    str,
    matching(
        r"^(\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9._-]+):[0-9]{1,5}$",
        "must be one host:port, with no scheme",
        max_length=260,
    ),
    accepted_by(split_address),
]
KafkaTopic = Annotated[str, matching(KAFKA_TOPIC_PATTERN, _NAME_CHARACTERS, 249)]
NsqName = Annotated[str, matching(NSQ_NAME_PATTERN, _NAME_CHARACTERS, 64)]


class Tls(Model):
    """Connect with TLS; `{}` is enough. The server's certificate and name are always verified."""

    ca_secret: SecretName | None = Field(
        None,
        description="Secret whose key `kafka-ca.crt` or `nsq-ca.crt` holds the PEM authorities "
        "to trust. Unset: the system's.",
    )
    certificate_secret: SecretName | None = Field(
        None,
        description="Secret with a PEM client certificate and its key, in `kafka-tls.crt` and "
        "`kafka-tls.key`, or `nsq-tls.crt` and `nsq-tls.key`.",
    )


class Sasl(Model):
    """Log in with SASL."""

    mechanism: SaslMechanism = Field(description="The mechanism that the brokers expect.")
    username: str = like(KafkaSettings, "sasl_username", default=..., min_length=1, max_length=255)
    credentials_secret: SecretName = Field(
        description="Secret whose key `kafka-password` holds the password."
    )


class Kafka(Model):
    """Read from Kafka."""

    brokers: list[Address] = Field(
        min_length=1, max_length=MAX_ADDRESSES, description="Brokers, each as `host:port`."
    )
    topics: list[KafkaTopic] = Field(
        min_length=1, max_length=MAX_TOPICS, description="Topics to store."
    )
    group_id: str | None = like(
        KafkaSettings,
        "group_id",
        default=None,
        min_length=1,
        description=f"{KafkaSettings.model_fields['group_id'].description} "
        "Unset: `<namespace>.<name>`.",
    )
    session_timeout: str = duration_like(KafkaSettings, "session_timeout_ms")
    sasl: Sasl | None = None
    tls: Tls | None = None


class Nsq(Model):
    """Read from NSQ."""

    model_config = ConfigDict(
        json_schema_extra=rules(("has(self.lookupd) || has(self.nsqd)", "set lookupd or nsqd"))
    )

    lookupd: list[Address] | None = Field(
        None,
        min_length=1,
        max_length=MAX_ADDRESSES,
        description="HTTP addresses of nsqlookupd, each as `host:port`.",
    )
    nsqd: list[Address] | None = Field(
        None,
        min_length=1,
        max_length=MAX_ADDRESSES,
        description="TCP addresses of nsqd, each as `host:port`.",
    )
    http_port: int | None = like(NsqSettings, "http_port")
    topics: list[NsqName] = Field(
        min_length=1, max_length=MAX_TOPICS, description="Topics to store."
    )
    channel: NsqName | None = Field(
        None,
        description=f"{NsqSettings.model_fields['channel'].description} "
        "Unset: `<namespace>.<name>`, shortened with a hash if that is too long.",
    )
    auth_secret: SecretName | None = Field(
        None, description="Secret whose key `nsq-auth-secret` holds the secret for AUTH."
    )
    requeue_delay: str = duration_like(NsqSettings, "requeue_delay_ms")
    max_attempts: int = like(NsqSettings, "max_attempts")
    tls: Tls | None = None


class Source(Model):
    """The broker to read from: `kafka` or `nsq`."""

    model_config = ConfigDict(
        json_schema_extra=rules(
            ("has(self.kafka) != has(self.nsq)", "set exactly one of kafka and nsq")
        )
    )

    kafka: Kafka | None = None
    nsq: Nsq | None = None
