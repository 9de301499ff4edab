"""From the user's settings to the parts that they describe."""

from pathlib import Path
from typing import Any

from history_writer.errors import UserError
from history_writer.mapping.file import load_mapping
from history_writer.settings import (
    HistorySettings,
    KafkaSettings,
    NsqSettings,
    TDengineSettings,
    is_set,
    load,
)
from history_writer.stores.config import SqliteConfig, StoreConfig, TDengineConfig
from history_writer.tables.planner import Reading


def reading_of(history: HistorySettings) -> Reading:
    mapping = load_mapping(history.mapping)
    return Reading(mapping, history.format, dict(history.topic_formats), history.timezone)


def store_and_reading(sqlite: Path | None) -> tuple[StoreConfig, Reading]:
    history = load(HistorySettings)
    return store_of(history, sqlite), reading_of(history)


def store_of(history: HistorySettings, sqlite: Path | None, read_seconds: int = 600) -> StoreConfig:
    """`read_seconds` is the client's own timeout. A worker enforces a shorter one."""
    if sqlite:
        return SqliteConfig(str(sqlite.absolute()))
    if not is_set(TDengineSettings):
        raise UserError("set TDENGINE_URL and TDENGINE_DATABASE, or pass --sqlite PATH")
    tdengine = load(TDengineSettings)
    tdengine.secret.read()  # a file that is missing stops the start
    fields = tdengine.model_dump(exclude={"password", "password_file"})
    return TDengineConfig(
        **fields,
        password=tdengine.secret,
        max_sql_bytes=history.max_sql_bytes,
        read_timeout_seconds=read_seconds,
    )


def has_broker() -> bool:
    return is_set(KafkaSettings) or is_set(NsqSettings)


def broker_settings(history: HistorySettings, **overrides: str) -> KafkaSettings | NsqSettings:
    """The one broker that the environment names. `overrides` apply where they are fields."""
    sections: list[Any] = [section for section in (KafkaSettings, NsqSettings) if is_set(section)]
    if len(sections) != 1:
        kafka, nsq = "KAFKA_BROKERS, KAFKA_TOPICS and KAFKA_GROUP_ID", "the NSQ_ variables"
        raise UserError(f"set either {kafka}, or {nsq}" + (", not both" if sections else ""))
    own = {name: value for name, value in overrides.items() if name in sections[0].model_fields}
    broker: KafkaSettings | NsqSettings = load(sections[0], **own)
    for topic in sorted(history.topic_formats.keys() - set(broker.topics)):
        raise UserError(f"HISTORY_TOPIC_FORMATS names {topic}, which is not among the topics")
    return broker
