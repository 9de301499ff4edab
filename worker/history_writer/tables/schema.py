"""The built-in tables. DDL, the start-up check, rendering and SQLite all derive from these."""

from dataclasses import dataclass
from typing import Literal

Role = Literal["frames", "locations", "chunks", "dead_letters"]

TEXT_TYPES = ("VARCHAR", "NCHAR")
SIZED_TYPES = (*TEXT_TYPES, "VARBINARY")
PIECE_BYTES = 60_000


@dataclass(frozen=True)
class Column:
    name: str
    type: str  # as DESCRIBE spells it; empty where SQLite takes any value
    width: int = 0
    field: str = ""  # what the default mapping puts in it

    @property
    def declared(self) -> str:
        return f"{self.type}({self.width})" if self.type in SIZED_TYPES else self.type


@dataclass(frozen=True)
class Table:
    name: str
    columns: tuple[Column, ...]  # the timestamp comes first
    tags: tuple[Column, ...]
    composite_key: bool = True  # the second column is part of the key


def _columns(*declarations: tuple[str, str | int] | tuple[str, int, str]) -> tuple[Column, ...]:
    """A number in place of a type is the width of a VARCHAR."""
    columns = []
    for name, kind, *field in declarations:
        width = kind if isinstance(kind, int) else PIECE_BYTES if kind == "VARBINARY" else 0
        sql_type = "VARCHAR" if isinstance(kind, int) else kind
        columns.append(Column(name, sql_type, width, str(field[0]) if field else name))
    return tuple(columns)


_VEHICLE_TAGS = _columns(("protocol", 64), ("vehicle_id", 256))

BUILT_IN: dict[Role, Table] = {
    # The widths add up to just under the server's 65,531 bytes for a row.
    "frames": Table(
        "raw_frames",
        _columns(
            ("ts", "TIMESTAMP"),
            ("event_key", "BIGINT"),
            ("event_id", 256),
            ("message_type", 64),
            ("event_time", "TIMESTAMP"),
            ("raw_hex", 16_384),
            ("parsed_json", 30_000, "parsed"),
            ("parsed_fields", 8192),
            ("extra_json", 8192, "extra"),
            ("parse_status", 64),
            ("parse_error", 1024),
            ("source_topic", 255),
            ("chunk_count", "INT"),
        ),
        _VEHICLE_TAGS,
    ),
    "locations": Table(
        "locations",
        _columns(
            ("ts", "TIMESTAMP"),
            ("event_key", "BIGINT"),
            ("event_id", 256),
            ("latitude", "DOUBLE"),
            ("longitude", "DOUBLE"),
            ("speed_kmh", "DOUBLE"),
            ("direction", "DOUBLE"),
            ("altitude_m", "DOUBLE"),
        ),
        _VEHICLE_TAGS,
    ),
    "chunks": Table(
        "raw_frame_payload_chunks",
        _columns(
            ("ts", "TIMESTAMP"),
            ("chunk_key", "BIGINT"),
            ("event_key", "BIGINT"),
            ("column_name", 256),
            ("piece", "INT"),
            ("pieces", "INT"),
            ("payload", "VARBINARY"),
        ),
        _VEHICLE_TAGS,
    ),
    "dead_letters": Table(
        "dead_letters",
        _columns(
            ("ts", "TIMESTAMP"),
            ("piece_key", "BIGINT"),
            ("message_key", "BIGINT"),
            ("piece", "INT"),
            ("pieces", "INT"),
            ("payload", "VARBINARY"),
            ("detail", 2048),
            ("source_topic", 1024),
            ("source_origin", 1024),
            ("source_position", 64),
            ("broker_time_ms", "BIGINT"),
            ("frame_ts", "TIMESTAMP"),
            ("replayed_at", "TIMESTAMP"),
        ),
        _columns(("reason", 32)),
    ),
}
