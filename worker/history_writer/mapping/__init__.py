"""Where fields are in the messages, and which tables receive them."""

from history_writer.mapping.model import (
    DEFAULT_FIELDS,
    ENVELOPE_FIELDS,
    JSON_FIELDS,
    LOCATION_FIELDS,
    TEXT_FIELDS,
    FieldSource,
    Mapping,
    TableMapping,
)
from history_writer.mapping.parse import parse_mapping

__all__ = [
    "DEFAULT_FIELDS",
    "ENVELOPE_FIELDS",
    "JSON_FIELDS",
    "LOCATION_FIELDS",
    "TEXT_FIELDS",
    "FieldSource",
    "Mapping",
    "TableMapping",
    "parse_mapping",
]
