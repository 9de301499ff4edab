"""`spec`: what a user asks for. Bounds and descriptions come from the worker's settings."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, ValidationError

from history_operator import names
from history_operator.duration import milliseconds
from history_operator.resource.fields import (
    Json,
    Model,
    SecretName,
    accepted_by,
    duration_field,
    duration_like,
    like,
    matching,
    rules,
)
from history_operator.resource.pods import Labels, OpenObject, Resources, Toleration, label_rules
from history_operator.resource.source import MAX_TOPICS, Source
from history_operator.rollout import Policy, Stage
from history_writer.errors import UserError
from history_writer.mapping import parse_mapping
from history_writer.settings import (
    DATABASE_PATTERN,
    MAX_BATCH_SIZE,
    CacheModel,
    Format,
    HistorySettings,
    TDengineSettings,
    Tuning,
)

MAX_WORKERS = 1000
_DEFAULT = Policy()

Url = Annotated[
    str,
    matching(
        r"^wss?://(\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9._-]+)(:[0-9]{1,5})?/?$",
        "must look like ws://host:6041 or wss://host:port, with no credentials, path or parameters",
        max_length=300,
    ),
    accepted_by(lambda url: TDengineSettings(url=url, database="any")),
]
Database = Annotated[
    str, matching(DATABASE_PATTERN, "must be letters, digits and '_', and start with no digit", 64)
]
Timezone = Annotated[str, accepted_by(lambda zone: HistorySettings(timezone=zone))]


class TDengine(Model):
    """The store to write to."""

    url: Url = like(TDengineSettings, "url")
    database: Database = Field(description=TDengineSettings.model_fields["database"].description)
    user: str = like(TDengineSettings, "user", min_length=1, max_length=255)
    credentials_secret: SecretName | None = Field(
        None,
        description="Secret whose key `tdengine-password` holds the user's password. "
        "Unset: a new server's own default.",
    )
    ca_secret: SecretName | None = Field(
        None,
        description="Secret whose key `tdengine-ca.crt` holds the PEM authorities to trust for "
        "`wss://`, in place of the system's bundle.",
    )
    keep_days: int = like(TDengineSettings, "keep_days")
    replicas: int = like(TDengineSettings, "replicas")
    vgroups: int = like(TDengineSettings, "vgroups")
    cache_model: CacheModel = like(TDengineSettings, "cache_model")
    operation_timeout: str = duration_like(HistorySettings, "operation_timeout_ms")
    max_sql_bytes: int = like(HistorySettings, "max_sql_bytes")


class Batch(Model):
    """When a batch is written. A change reaches running workers without a restart."""

    size: int = like(
        Tuning,
        "batch_size",
        default=_DEFAULT.ceiling,
        description="Most frames in a batch: the rollout's ceiling, and always its last step.",
    )
    wait: str = duration_like(Tuning, "batch_wait_ms", default_ms=100)
    location_size: int = like(Tuning, "location_batch_size")
    max_bytes: int = like(Tuning, "batch_bytes")


class Rollout(Model):
    """How the workers get to `batch.size`."""

    stage: Stage = Field(
        _DEFAULT.stage,
        description="`Fallback` writes each message by itself, `Canary` stays on the first step, "
        "`Auto` walks the steps, and `Full` goes straight to `batch.size`.",
    )
    steps: list[Annotated[int, Field(ge=1, le=MAX_BATCH_SIZE)]] = Field(
        list(_DEFAULT.steps),
        min_length=1,
        max_length=20,
        description="Batch sizes to try, rising. Those above `batch.size` are dropped.",
        json_schema_extra=rules(
            (
                "self.isSorted() && self.all(a, self.exists_one(b, a == b))",
                "each step must be larger than the one before",
            )
        ),
    )
    interval: str = duration_field(
        int(_DEFAULT.interval_s * 1000), 3000, 86_400_000, "How long a step is measured."
    )
    max_flush_latency: str = duration_field(
        int(_DEFAULT.max_flush_latency_ms),
        1,
        30_000,
        "A p99 of flush latency above this sends `Auto` back to the first step.",
    )
    paused: bool = Field(
        _DEFAULT.paused, description="Take no step up. A rollback can still happen."
    )


class Spec(Model):
    """The workers that should run."""

    model_config = ConfigDict(
        json_schema_extra=rules(
            (
                "!has(self.topicFormats) || self.topicFormats.all(topic, "
                "(has(self.source.kafka) && topic in self.source.kafka.topics) || "
                "(has(self.source.nsq) && topic in self.source.nsq.topics))",
                "topicFormats names a topic that the source does not read",
            )
        )
    )

    source: Source
    tdengine: TDengine
    workers: int = Field(
        HistorySettings.model_fields["workers"].default,
        ge=0,
        le=MAX_WORKERS,
        description="Pods, of one consumer each. `kubectl scale` and autoscalers set this.",
    )
    batch: Batch = Batch()
    rollout: Rollout = Rollout()
    format: Format = like(HistorySettings, "format")
    topic_formats: dict[str, Format] | None = Field(
        None, max_length=MAX_TOPICS, description="The format of each topic that has another."
    )
    timezone: Timezone | None = like(HistorySettings, "timezone", max_length=64)
    mapping: OpenObject | None = Field(
        None, description="Maps your JSON and your tables: the content of a mapping file."
    )
    writers: int | None = like(HistorySettings, "writers")
    shutdown_timeout: str = duration_like(HistorySettings, "shutdown_timeout_ms")
    log_level: Literal["debug", "info", "warning", "error"] = like(HistorySettings, "log_level")
    resources: Resources | None = None
    node_selector: Labels | None = Field(None, description="Labels that a worker's node must have.")
    tolerations: list[Toleration] | None = Field(
        None, max_length=64, description="Taints that workers tolerate."
    )
    affinity: OpenObject | None = Field(None, description="A pod's `affinity`, passed on as it is.")
    topology_spread_constraints: list[OpenObject] | None = Field(
        None, max_length=16, description="A pod's `topologySpreadConstraints`, passed on as it is."
    )
    pod_labels: Labels | None = Field(
        None,
        description="More labels for the worker pods.",
        json_schema_extra=label_rules(*names.labels(""), "pod-template-hash"),
    )

    @property
    def policy(self) -> Policy:
        return Policy(
            stage=self.rollout.stage,
            steps=tuple(self.rollout.steps),
            ceiling=self.batch.size,
            interval_s=milliseconds(self.rollout.interval) / 1000,
            max_flush_latency_ms=milliseconds(self.rollout.max_flush_latency),
            paused=self.rollout.paused,
        )


def parse_spec(document: Json) -> Spec:
    """Check what the API server cannot, such as the time zone and the mapping."""
    try:
        spec = Spec.model_validate(document)
    except ValidationError as error:
        raise UserError("; ".join(map(_explain, error.errors()))) from None
    if spec.mapping is not None:
        parse_mapping(spec.mapping)
    return spec


def _explain(detail: Any) -> str:
    path = ".".join(map(str, ("spec", *detail["loc"])))
    return f"{path}: {detail['msg'].removeprefix('Value error, ')}"
