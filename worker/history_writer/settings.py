"""Every setting of the worker, described once. The reference page and the CRD derive from here."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from history_writer.credentials import Secret
from history_writer.errors import UserError

MIB = 1024 * 1024
MAX_BATCH_SIZE = 10_000
METRICS_PORT = 9464
DATABASE_PATTERN = r"^[A-Za-z_][A-Za-z0-9_]{0,63}$"
KAFKA_TOPIC_PATTERN = r"^[A-Za-z0-9._-]{1,249}$"
NSQ_NAME_PATTERN = r"^[A-Za-z0-9._-]{1,64}$"

Mode = Literal["batch", "single"]
Format = Literal["envelope", "emqx-jt808", "emqx-gbt32960"]
SaslMechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]
CacheModel = Literal["none", "last_row", "last_value", "both"]


def split_address(address: str) -> tuple[str, int]:
    """Split `host:port` or `[v6]:port`. The error omits the value, which may hold a password."""
    match = re.fullmatch(r"(?:\[([0-9A-Fa-f:.]+)\]|([A-Za-z0-9._-]+)):([0-9]{1,5})", address)
    if not match or int(match[3]) > 65535:
        raise ValueError("must be host:port")
    return match[1] or match[2], int(match[3])


def _checked_address(address: str) -> str:
    split_address(address)
    return address


def _comma_list(value: Any) -> Any:
    if isinstance(value, str):
        return list(dict.fromkeys(filter(None, map(str.strip, value.split(",")))))
    return value


def _comma_pairs(value: Any) -> Any:
    if isinstance(value, str):
        pairs = (item.partition("=") for item in _comma_list(value))
        return {key.strip(): choice.strip() for key, _, choice in pairs}
    return value


Address = Annotated[str, AfterValidator(_checked_address)]
_Item = TypeVar("_Item")
CommaList = Annotated[list[_Item], NoDecode, BeforeValidator(_comma_list)]


class Tuning(BaseModel):
    """The settings that a running worker takes from `HISTORY_TUNING_FILE` without a restart."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    mode: Mode = Field(
        "batch", description="`batch`, or `single`: one message in flight and a commit for each."
    )
    batch_size: int = Field(200, ge=1, le=MAX_BATCH_SIZE, description="Most frames in a batch.")
    location_batch_size: int = Field(
        500, ge=1, le=100_000, description="Most location rows in one statement."
    )
    batch_wait_ms: int = Field(
        20, ge=0, le=60_000, description="Longest that a frame waits for its batch to fill."
    )
    batch_bytes: int = Field(
        2 * MIB, ge=1024, le=64 * MIB, description="Message bytes at which a batch is full."
    )


class Section(BaseSettings):
    """The variables that share one prefix."""

    model_config = SettingsConfigDict(env_ignore_empty=True, frozen=True)


class HistorySettings(Section, Tuning):
    model_config = SettingsConfigDict(env_prefix="HISTORY_")

    workers: int = Field(3, ge=1, le=64, description="Kafka consumers, all in one group.")
    writers: int | None = Field(
        None,
        ge=1,
        le=64,
        description="Writer processes, so batches in flight. Unset: one more than the consumers.",
    )
    operation_timeout_ms: int = Field(
        5000, ge=100, le=600_000, description="Longest wait for one statement."
    )
    shutdown_timeout_ms: int = Field(
        20_000, ge=0, le=600_000, description="Longest wait for the last flush after SIGTERM."
    )
    max_sql_bytes: int = Field(
        8_000_000,
        ge=256 * 1024,
        le=8 * MIB,
        description="Largest statement. The worker lowers it to what the server takes.",
    )
    format: Format = Field("envelope", description="The shape of the messages.")
    topic_formats: Annotated[dict[str, Format], NoDecode, BeforeValidator(_comma_pairs)] = Field(
        {}, description="Topics that have another shape, as `topic=format,...`."
    )
    timezone: str | None = Field(
        None, description="IANA zone of times that name none. Unset, such a time is a bad value."
    )
    mapping: Path | None = Field(None, description="YAML file that maps your JSON and tables.")
    tuning_file: Path | None = Field(
        None, description="JSON file, reread every second, that overrides the batch settings."
    )
    metrics_address: Address = Field(
        f"127.0.0.1:{METRICS_PORT}", description="Where metrics and probes are served."
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "info", description="Least severe level that is logged."
    )

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        try:
            return name and ZoneInfo(name).key
        except (KeyError, ValueError, OSError):
            raise ValueError("must be an IANA zone, such as Asia/Shanghai or UTC") from None


class TlsSection(Section):
    """A client's TLS settings. The server's certificate and name are always verified."""

    tls: bool = Field(False, description="Connect with TLS. Any TLS file turns this on.")
    tls_ca_file: Path | None = Field(
        None, description="PEM authorities to trust. Unset: the system's."
    )
    tls_cert_file: Path | None = Field(None, description="PEM client certificate.")
    tls_key_file: Path | None = Field(None, description="PEM key of the client certificate.")

    @property
    def uses_tls(self) -> bool:
        return self.tls or bool(self.tls_ca_file or self.tls_cert_file)

    @model_validator(mode="after")
    def _key_has_certificate(self) -> Self:
        if self.tls_key_file and not self.tls_cert_file:
            prefix = self.model_config["env_prefix"]
            raise ValueError(f"{prefix}TLS_KEY_FILE needs {prefix}TLS_CERT_FILE")
        return self


class KafkaSettings(TlsSection):
    model_config = SettingsConfigDict(env_prefix="KAFKA_")

    brokers: CommaList[Address] = Field(min_length=1, description="Brokers, as `host:port,...`.")
    topics: CommaList[Annotated[str, Field(pattern=KAFKA_TOPIC_PATTERN)]] = Field(
        min_length=1, description="Topics to store, separated by commas."
    )
    group_id: str = Field(
        max_length=255, description="Consumer group. A new group starts at the earliest offset."
    )
    session_timeout_ms: int = Field(
        30_000, ge=1000, le=1_800_000, description="Silence after which the group drops a worker."
    )
    sasl_mechanism: SaslMechanism | None = Field(None, description="Turns SASL on.")
    sasl_username: str | None = Field(None, description="SASL user.")
    sasl_password: SecretStr | None = Field(None, description="SASL password.")
    sasl_password_file: Path | None = Field(None, description="File that holds the password.")

    @property
    def sasl_secret(self) -> Secret | None:
        return _secret(self.sasl_password, self.sasl_password_file)

    @model_validator(mode="after")
    def _sasl_is_whole(self) -> Self:
        parts = (self.sasl_mechanism, self.sasl_username, self.sasl_secret)
        if any(parts) and not all(parts):
            raise ValueError(
                "SASL needs KAFKA_SASL_MECHANISM, KAFKA_SASL_USERNAME and "
                "KAFKA_SASL_PASSWORD (or KAFKA_SASL_PASSWORD_FILE)"
            )
        return self


class NsqSettings(TlsSection):
    model_config = SettingsConfigDict(env_prefix="NSQ_")

    lookupd: CommaList[Address] = Field(
        [], description="HTTP addresses of nsqlookupd, as `host:port,...`."
    )
    nsqd: CommaList[Address] = Field([], description="TCP addresses of nsqd, as `host:port,...`.")
    http_port: int | None = Field(
        None,
        ge=1,
        le=65535,
        description="HTTP port of the nsqd that are given directly, for the lag. "
        "Unset: one above the TCP port.",
    )
    topics: CommaList[Annotated[str, Field(pattern=NSQ_NAME_PATTERN)]] = Field(
        min_length=1, description="Topics to store, separated by commas."
    )
    channel: str = Field(pattern=NSQ_NAME_PATTERN, description="Channel that the workers share.")
    auth_secret: SecretStr | None = Field(None, description="Secret for AUTH.")
    auth_secret_file: Path | None = Field(None, description="File that holds the secret.")
    requeue_delay_ms: int = Field(
        1000,
        ge=0,
        le=600_000,
        description="Delay before a message that may pass later is tried again. It doubles.",
    )
    max_attempts: int = Field(
        5, ge=1, le=100, description="Refusals after which such a message is a dead letter."
    )

    @property
    def secret(self) -> Secret | None:
        return _secret(self.auth_secret, self.auth_secret_file)

    @model_validator(mode="after")
    def _has_a_server(self) -> Self:
        if not (self.lookupd or self.nsqd):
            raise ValueError("set NSQ_LOOKUPD or NSQ_NSQD")
        return self


class TDengineSettings(Section):
    model_config = SettingsConfigDict(env_prefix="TDENGINE_")

    url: str = Field(description="taosAdapter, as `ws://host:6041` or `wss://host:port`.")
    database: str = Field(pattern=DATABASE_PATTERN, description="Created if it is missing.")
    user: str = Field("root", description="User to log in as.")
    password: SecretStr = Field(
        SecretStr("taosdata"), description="Its password. Unset: a new server's own default."
    )
    password_file: Path | None = Field(
        None, description="File that holds the password, reread on every reconnect."
    )
    keep_days: int = Field(3650, ge=1, le=365_000, description="KEEP of a new database.")
    replicas: int = Field(1, ge=1, le=3, description="REPLICA of a new database.")
    vgroups: int = Field(2, ge=1, le=1024, description="VGROUPS of a new database.")
    cache_model: CacheModel = Field("none", description="Last-row cache of a new database.")

    @property
    def secret(self) -> Secret:
        return Secret(self.password.get_secret_value(), self.password_file)

    @field_validator("url")
    @classmethod
    def _plain_websocket_url(cls, url: str) -> str:
        if "@" in url or "?" in url:
            raise ValueError("must hold no credentials or parameters; use TDENGINE_PASSWORD")
        try:
            parts = urlsplit(url.strip())
            port = parts.port or (443 if parts.scheme == "wss" else 6041)
        except ValueError:
            raise ValueError("has a bad host or port") from None
        if parts.scheme not in ("ws", "wss") or not parts.hostname or parts.path.strip("/"):
            raise ValueError("must look like ws://host:6041 or wss://host:port")
        host = f"[{parts.hostname}]" if ":" in parts.hostname else parts.hostname
        return f"{parts.scheme}://{host}:{port}"


def _secret(value: SecretStr | None, file: Path | None) -> Secret | None:
    return Secret(value.get_secret_value() if value else "", file) if value or file else None


_Section = TypeVar("_Section", bound=Section)


def is_set(section: type[Section]) -> bool:
    """Whether the environment has any of a section's variables."""
    prefix = section.model_config["env_prefix"]
    return any(os.environ.get(prefix + name.upper()) for name in section.model_fields)


def load(section: type[_Section], **overrides: Any) -> _Section:
    """Read one section from the environment, or say in one line what is wrong with it."""
    try:
        return section(**overrides)
    except ValidationError as error:
        prefix = section.model_config["env_prefix"]
        raise UserError(explain(error, prefix)) from None


def explain(error: ValidationError, prefix: str = "") -> str:
    """Name each bad setting and its rule, but never its value, which may be a credential."""
    lines = []
    for detail in error.errors():
        name = str(detail["loc"][0]) if detail["loc"] else ""
        name = prefix + name.upper() if prefix and name else name
        rule = "is required" if detail["type"] == "missing" else detail["msg"]
        rule = re.sub(r"^(Value error, |Input |String |Value )", "", rule)
        lines.append(f"{name} {rule}".strip())
    return "; ".join(lines)
