"""Checks a mapping document. Every mistake is reported with its key."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import combinations
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from history_writer.decode.paths import parse_path
from history_writer.errors import UserError
from history_writer.mapping.model import (
    DEFAULT_FIELDS,
    DERIVED_FIELDS,
    ENVELOPE_FIELDS,
    JSON_FIELDS,
    FieldSource,
    Mapping,
    TableMapping,
    flat_fields,
)
from history_writer.tables.children import ChildPattern
from history_writer.tables.schema import BUILT_IN, Role

_FIELD_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")
_SQL_NAME = re.compile(r"[^`.\x00-\x1f]{1,150}")
_CHILD_PREFIX = {"frames": "raw", "locations": "loc", "chunks": "chunk", "dead_letters": "dead"}
_Factor = Annotated[float, Meta(ge=-1e18, le=1e18)]
_OWN_TABLE_KEYS = ("name", "child", "columns", "tags", "timestamps", "static_tags")


def parse_mapping(document: Any) -> Mapping:
    """The mapping that a YAML or JSON document describes. An empty one gives the default."""
    top = _section(document, "the top level", ("fields", "tables"))
    fields = {
        name: _field(name, source) for name, source in _section(top.get("fields"), "fields").items()
    }
    if "parsed_fields" in fields and (within := fields["parsed_fields"].path) is not None:
        fields = flat_fields(within) | fields
    given = _section(top.get("tables"), "tables", BUILT_IN)
    tables = {role: _table(role, given.get(role), fields) for role in BUILT_IN}

    used = {*DEFAULT_FIELDS}
    for table in tables.values():
        used.update(table.columns.values(), table.tags.values(), ChildPattern(table.child).fields)
    for name in sorted(fields.keys() - used):
        hint = _suggestion(name, DEFAULT_FIELDS)
        raise _mistake(f"fields.{name}", f"is no built-in field, and no column takes it{hint}")
    for (_, first), (role, second) in combinations(tables.items(), 2):
        if first.name == second.name:
            raise _mistake(f"tables.{role}.name", "is the name of another table")
        if ChildPattern(first.child).ends == ChildPattern(second.child).ends:
            complaint = f"needs a prefix or suffix that children of {first.name} do not have"
            raise _mistake(f"tables.{role}.child", complaint)
    return Mapping(fields, tables)


def _field(name: str, source: Any) -> FieldSource:
    key = f"fields.{name}"
    if not _FIELD_NAME.fullmatch(name):
        raise _mistake(key, "must be named with letters, digits and _")
    if name in DERIVED_FIELDS:
        hint = "; say where received_at or event_time is" if name == "ts" else ""
        raise _mistake(key, f"is made by the worker{hint}")
    source = {"path": source} if isinstance(source, str) else source
    options = _section(source, key, ("path", "value", "scale", "offset"))
    if ("path" in options) == ("value" in options):
        raise _mistake(key, "needs either a path or a value")
    with _blaming(f"{key}.scale or offset"):
        scale = _typed(options.get("scale", 1), _Factor)
        offset = _typed(options.get("offset", 0), _Factor)
    if name in ENVELOPE_FIELDS and (scale != 1 or offset):
        raise _mistake(key, "is no measurement, so it takes no scale or offset")
    if "value" in options:
        with _blaming(f"{key}.value"):
            if name in JSON_FIELDS or not isinstance(options["value"], str | int | float):
                raise ValueError("must be one plain value, for a field that is not JSON")
        return FieldSource(None, options["value"], scale, offset)
    with _blaming(key):
        path = parse_path(_typed(options["path"], str))
        if not isinstance(path[0], str) if path else name not in JSON_FIELDS:
            raise ValueError("must start with a key of the message")
    return FieldSource(path, None, scale, offset)


def _table(role: Role, document: Any, fields: dict[str, FieldSource]) -> TableMapping:
    key, built_in = f"tables.{role}", BUILT_IN[role]
    holds_frames = role in ("frames", "locations")
    options = _section(document, key, _OWN_TABLE_KEYS if holds_frames else ("name",))
    with _blaming(f"{key}.name"):
        name = _sql_name(options.get("name", built_in.name))
    prefix = _CHILD_PREFIX[role] if name == built_in.name else name
    with _blaming(f"{key}.child"):
        by = "reason" if role == "dead_letters" else "vehicle_key"
        child = _typed(options.get("child", f"{prefix}_{{{by}}}"), str)
        named = set(ChildPattern(child).fields)
        if holds_frames and not named & {"vehicle_id", "vehicle_key"}:
            raise ValueError("would merge vehicles: it needs {vehicle_id} or {vehicle_key}")
    with _blaming(f"{key}.timestamps"):
        timestamps = _typed(options.get("timestamps"), Literal["unique", "last-write-wins"] | None)
    with _blaming(f"{key}.static_tags"):
        static_tags = _typed(options.get("static_tags", False), bool)

    managed = "columns" not in options
    if managed:
        if "tags" in options:
            raise _mistake(f"{key}.tags", "needs columns beside it")
        columns = {column.name: column.field for column in built_in.columns}
        tags = {tag.name: tag.field for tag in built_in.tags}
    else:
        columns = _assignments(options["columns"], f"{key}.columns", fields)
        tags = _assignments(options.get("tags"), f"{key}.tags", fields)
    if not holds_frames:
        return TableMapping(name, child, columns, tags, managed)

    for field in sorted(named):
        _require_field(field, f"{key}.child", fields)
    fixed = named | {field for field, source in fields.items() if source.path is None}
    fixed |= {"protocol", "vehicle_id"} if "vehicle_key" in named else set()
    for tag, field in tags.items():
        if field not in fixed and not static_tags:
            raise _mistake(
                f"{key}.tags.{tag}",
                f"would keep its first value for ever, as {field} is not in the child's name; "
                "add it there, or set static_tags: true if it never changes for a vehicle",
            )
    return TableMapping(name, child, columns, tags, managed, timestamps)


def _assignments(document: Any, key: str, fields: Collection[str]) -> dict[str, str]:
    assignments = {}
    for column, field in _section(document, key).items():
        with _blaming(f"{key}.{column}"):
            assignments[_sql_name(column)] = _typed(field, str)
        _require_field(field, f"{key}.{column}", fields)
    return assignments


def _require_field(name: str, key: str, fields: Collection[str]) -> None:
    known = [*DEFAULT_FIELDS, *DERIVED_FIELDS, *fields]
    if name not in known:
        hint = _suggestion(name, known) or "; say where it is under fields"
        raise _mistake(key, f"names the unknown field {name!r}{hint}")


def _section(document: Any, key: str, allowed: Collection[str] | None = None) -> dict[str, Any]:
    with _blaming(key):
        section: dict[str, Any] = _typed(document, dict[str, Any] | None) or {}
    for name in section:
        if allowed is not None and name not in allowed:
            hint = _suggestion(name, allowed) or f"; it takes {', '.join(allowed)}"
            raise _mistake(key, f"has the unknown key {name!r}{hint}")
    if allowed is None:
        return section
    return {name: value for name, value in section.items() if value is not None}


def _sql_name(name: Any) -> str:
    if not _SQL_NAME.fullmatch(_typed(name, str)):
        raise ValueError("must be a name of up to 150 characters, with no dot or backtick")
    return str(name)


def _typed(value: Any, wanted: Any) -> Any:
    return msgspec.convert(value, wanted, strict=False)


@contextmanager
def _blaming(key: str) -> Iterator[None]:
    try:
        yield
    except msgspec.ValidationError as error:
        raise _mistake(key, f"is wrong: {error}") from None
    except ValueError as error:
        raise _mistake(key, str(error)) from None


def _suggestion(name: str, known: Collection[str]) -> str:
    return "".join(f"; did you mean {match}?" for match in get_close_matches(name, known, n=1))


def _mistake(key: str, complaint: str) -> UserError:
    return UserError(f"in the mapping, {key} {complaint}")
