"""A mapping once it is checked and its defaults are filled in."""

from typing import Any, Literal

from msgspec import Struct

from history_writer.decode.paths import Path
from history_writer.tables.schema import Role

TEXT_FIELDS = (
    *("event_id", "protocol", "vehicle_id", "message_type"),
    *("raw_hex", "parse_status", "parse_error"),
)
JSON_FIELDS = ("parsed", "parsed_fields")
ENVELOPE_FIELDS = (*TEXT_FIELDS, "received_at", "event_time", *JSON_FIELDS)
LOCATION_FIELDS = ("latitude", "longitude", "speed_kmh", "direction", "altitude_m")
# The worker makes these; a mapping can store them, but cannot say where they are.
DERIVED_FIELDS = ("ts", "event_key", "vehicle_key", "source_topic", "extra", "chunk_count")


class FieldSource(Struct, frozen=True):
    """A place in the message or, with no path, a constant."""

    path: Path | None = None
    value: Any = None
    scale: float = 1
    offset: float = 0


class TableMapping(Struct, frozen=True):
    name: str
    child: str  # the pattern of child names, such as "d_{vehicle_id}"
    columns: dict[str, str]  # column to field
    tags: dict[str, str]
    managed: bool  # it has the built-in schema, and is created when missing
    timestamps: Literal["unique", "last-write-wins"] | None = None


class Mapping(Struct, frozen=True):
    fields: dict[str, FieldSource]  # only those that differ from the format's own
    tables: dict[Role, TableMapping]


def flat_fields(within: Path) -> dict[str, FieldSource]:
    return {name: FieldSource((*within, name)) for name in (*LOCATION_FIELDS, "fix_valid")}


DEFAULT_FIELDS = {name: FieldSource((name,)) for name in ENVELOPE_FIELDS}
DEFAULT_FIELDS |= flat_fields(("parsed_fields",))
