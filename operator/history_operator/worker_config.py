"""A spec, translated into the variables and files that a worker reads."""

import hashlib
import json
from dataclasses import dataclass, field

from history_operator.duration import milliseconds
from history_operator.resource.source import Kafka, Nsq, Tls
from history_operator.resource.spec import Spec
from history_writer.settings import (
    HistorySettings,
    KafkaSettings,
    Mode,
    NsqSettings,
    Section,
    TDengineSettings,
    Tuning,
)

CONFIG_DIRECTORY = "/etc/history-writer"
SECRETS_DIRECTORY = "/var/run/history-writer"
TUNING_FILE = "tuning.json"
MAPPING_FILE = "mapping.json"
_MAX_CHANNEL_LENGTH = 64


@dataclass(frozen=True)
class SecretMount:
    """Some keys of one Secret. The resource names the Secret, but never a key."""

    volume: str
    secret: str
    keys: tuple[str, ...]

    @property
    def directory(self) -> str:
        return f"{SECRETS_DIRECTORY}/{self.volume}"


@dataclass
class Environment:
    """What a worker reads once, at start. A change to it replaces the pods."""

    variables: dict[str, str] = field(default_factory=dict)
    secrets: list[SecretMount] = field(default_factory=list)

    def set(self, section: type[Section], **values: object) -> None:
        for name, value in values.items():
            if isinstance(value, dict):
                value = [f"{key}={choice}" for key, choice in sorted(value.items())]
            if isinstance(value, list):
                value = ",".join(value)
            if value not in (None, ""):
                self.variables[f"{section.model_config['env_prefix']}{name.upper()}"] = str(value)

    def mount(self, section: type[Section], secret: str | None, **keys: str) -> None:
        """Point each of the given file settings at a key of the Secret."""
        if secret:
            self.set(section, **dict(zip(keys, self.paths(secret, *keys.values()), strict=True)))

    def paths(self, secret: str, *keys: str) -> list[str]:
        """Mount these keys of the Secret, and give the path of each."""
        mount = SecretMount(keys[0].removesuffix(".crt"), secret, keys)
        self.secrets.append(mount)
        return [f"{mount.directory}/{key}" for key in keys]


def environment(spec: Spec, namespace: str, name: str) -> Environment:
    store, result = spec.tdengine, Environment()
    result.set(
        HistorySettings,
        workers=1,
        writers=spec.writers,
        operation_timeout_ms=milliseconds(store.operation_timeout),
        shutdown_timeout_ms=milliseconds(spec.shutdown_timeout),
        max_sql_bytes=store.max_sql_bytes,
        format=spec.format,
        topic_formats=spec.topic_formats,
        timezone=spec.timezone,
        mapping=None if spec.mapping is None else f"{CONFIG_DIRECTORY}/{MAPPING_FILE}",
        tuning_file=f"{CONFIG_DIRECTORY}/{TUNING_FILE}",
        log_level=spec.log_level,
    )
    result.set(
        TDengineSettings,
        url=store.url,
        database=store.database,
        user=store.user,
        keep_days=store.keep_days,
        replicas=store.replicas,
        vgroups=store.vgroups,
        cache_model=store.cache_model,
    )
    result.mount(TDengineSettings, store.credentials_secret, password_file="tdengine-password")
    if store.ca_secret:  # the client's trust is set by this variable, which is no setting of ours
        [result.variables["SSL_CERT_FILE"]] = result.paths(store.ca_secret, "tdengine-ca.crt")
    if spec.source.kafka:
        _add_kafka(result, spec.source.kafka, f"{namespace}.{name}")
    if spec.source.nsq:
        _add_nsq(result, spec.source.nsq, f"{namespace}.{name}")
    return result


def files(spec: Spec, mode: Mode, batch_size: int) -> dict[str, str]:
    """The content of the ConfigMap. Workers reread the tuning file while they run."""
    tuning = Tuning(
        mode=mode,
        batch_size=batch_size,
        location_batch_size=spec.batch.location_size,
        batch_wait_ms=milliseconds(spec.batch.wait),
        batch_bytes=spec.batch.max_bytes,
    )
    result = {TUNING_FILE: tuning.model_dump_json()}
    if spec.mapping is not None:
        # The worker reads it as YAML, which does not join the surrogate pairs of escaped JSON.
        result[MAPPING_FILE] = json.dumps(spec.mapping, ensure_ascii=False, sort_keys=True)
    return result


def digest(document: object) -> str:
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()[:16]


def _add_kafka(result: Environment, kafka: Kafka, default_group: str) -> None:
    result.set(
        KafkaSettings,
        brokers=kafka.brokers,
        topics=kafka.topics,
        group_id=kafka.group_id or default_group,
        session_timeout_ms=milliseconds(kafka.session_timeout),
    )
    if sasl := kafka.sasl:
        result.set(KafkaSettings, sasl_mechanism=sasl.mechanism, sasl_username=sasl.username)
        result.mount(KafkaSettings, sasl.credentials_secret, sasl_password_file="kafka-password")
    _add_tls(result, KafkaSettings, "kafka", kafka.tls)


def _add_nsq(result: Environment, nsq: Nsq, default_channel: str) -> None:
    if len(default_channel) > _MAX_CHANNEL_LENGTH:
        suffix = f"-{digest(default_channel)}"
        default_channel = default_channel[: _MAX_CHANNEL_LENGTH - len(suffix)] + suffix
    result.set(
        NsqSettings,
        lookupd=nsq.lookupd,
        nsqd=nsq.nsqd,
        http_port=nsq.http_port,
        topics=nsq.topics,
        channel=nsq.channel or default_channel,
        requeue_delay_ms=milliseconds(nsq.requeue_delay),
        max_attempts=nsq.max_attempts,
    )
    result.mount(NsqSettings, nsq.auth_secret, auth_secret_file="nsq-auth-secret")
    _add_tls(result, NsqSettings, "nsq", nsq.tls)


def _add_tls(result: Environment, section: type[Section], broker: str, tls: Tls | None) -> None:
    if tls:
        result.set(section, tls="true")
        result.mount(section, tls.ca_secret, tls_ca_file=f"{broker}-ca.crt")
        result.mount(
            section,
            tls.certificate_secret,
            tls_cert_file=f"{broker}-tls.crt",
            tls_key_file=f"{broker}-tls.key",
        )
