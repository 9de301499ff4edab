"""Joins a mapping to the tables as they exist, or says why they do not fit."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from history_writer.decode.times import Time
from history_writer.decode.values import FLAG, TEXT, Kind, Number, Room, Scalar
from history_writer.errors import Cause, StoreError
from history_writer.mapping import Mapping, TableMapping
from history_writer.tables.children import ChildNamer, ChildPattern
from history_writer.tables.schema import BUILT_IN, SIZED_TYPES, TEXT_TYPES, Column, Role, Table

_INTEGER_BITS = {"TINYINT": 8, "SMALLINT": 16, "INT": 32, "BIGINT": 64}
_LARGEST = {"FLOAT": 3.4e38, "DOUBLE": 1.7976931348623157e308}
# Each built-in field, as the built-in tables store it.
_NATIVE = {
    column.field: column
    for table in (BUILT_IN["frames"], BUILT_IN["locations"])
    for column in (*table.columns, *table.tags)
}
_NATIVE["received_at"] = _NATIVE["ts"]
_NATIVE["vehicle_key"] = _NATIVE["vehicle_id"]


@dataclass(frozen=True)
class Slot:
    """A column, the field that fills it, and what that field's values must pass to do so."""

    column: Column
    field: str
    kind: Kind | None = None
    room: Room | None = None


@dataclass(frozen=True, eq=False)
class Target:
    table: Table
    columns: tuple[Slot, ...]  # in the table's order
    tags: tuple[Slot, ...]
    namer: ChildNamer

    def column_of(self, field: str) -> Column | None:
        slots = (*self.tags, *self.columns)
        return next((slot.column for slot in slots if slot.field == field), None)


def table_for(role: Role, mapped: TableMapping) -> Table:
    """The table to make for a mapping. Only SQLite makes a table that has the user's columns."""
    if mapped.managed:
        return replace(BUILT_IN[role], name=mapped.name)

    def columns(assignments: dict[str, str]) -> tuple[Column, ...]:
        key_first = {"ts": 0, "event_key": 1}
        ordered = sorted(assignments.items(), key=lambda pair: key_first.get(pair[1], 2))
        return tuple(
            replace(_NATIVE.get(field, Column("", "")), name=name) for name, field in ordered
        )

    keyed = "event_key" in mapped.columns.values()
    return Table(mapped.name, columns(mapped.columns), columns(mapped.tags), keyed)


def bind(mapping: Mapping, tables: dict[Role, Table], time: Time) -> dict[Role, Target]:
    targets = {}
    for role, table in tables.items():
        mapped = mapping.tables[role]
        try:
            if mapped.managed:
                _compare(table, BUILT_IN[role])
            columns = tuple(_slots(table.columns, mapped.columns, "column", time))
            tags = tuple(_slots(table.tags, mapped.tags, "tag", time))
            _check_key(table, columns, mapped, role)
        except ValueError as error:
            raise StoreError(f"the table {table.name} {error}", Cause.SCHEMA_MISMATCH) from None
        others = [
            (other.name, ChildPattern(other.child))
            for other in mapping.tables.values()
            if other is not mapped
        ]
        namer = ChildNamer(table.name, ChildPattern(mapped.child), others)
        targets[role] = Target(table, columns, tags, namer)
    return targets


def _compare(actual: Table, wanted: Table) -> None:
    remedy = "alter it, or describe it in HISTORY_MAPPING, or use another database"
    for what, has, needs in (
        ("column", actual.columns, wanted.columns),
        ("tag", actual.tags, wanted.tags),
    ):
        found = {column.name: column for column in has}
        for need in needs:
            column = found.get(need.name)
            if column is None:
                raise ValueError(f"lacks the {what} {need.name} {need.declared}; {remedy}")
            if column.type != need.type or column.width < need.width:
                raise ValueError(
                    f"has {need.name} as {column.declared}, but needs {need.declared}; {remedy}"
                )


def _slots(
    columns: tuple[Column, ...], assignments: dict[str, str], what: str, time: Time
) -> Iterator[Slot]:
    names = [column.name for column in columns]
    fields: dict[str, str] = {}
    for name, field in assignments.items():
        # SQL lower-cases a name that is not quoted.
        actual = name if name in names else name.lower()
        if actual not in names:
            raise ValueError(f"has no {what} {name}; its {what}s are {', '.join(names)}")
        if fields.setdefault(actual, field) != field:
            raise ValueError(f"has one {what} {actual}, and the mapping fills it twice")
    return (_slot(column, fields[column.name], time) for column in columns if column.name in fields)


def _slot(column: Column, field: str, time: Time) -> Slot:
    native = _NATIVE.get(field)
    room = Room(column.width, column.type != "NCHAR") if column.type in SIZED_TYPES else None
    if native and (native.type == column.type or (native.type in TEXT_TYPES and room)):
        return Slot(column, field, None, room)
    if native and ("TIMESTAMP" in (native.type, column.type) or field == "event_key"):
        raise ValueError(f"has {column.name} as {column.declared}, which cannot hold {field}")
    if room:
        return Slot(column, field, TEXT, room)
    kinds: dict[str, Kind] = {"TIMESTAMP": time, "BOOL": FLAG, "": Scalar()}
    if column.type in kinds:
        return Slot(column, field, kinds[column.type])
    if column.type in _LARGEST:
        return Slot(column, field, Number(-_LARGEST[column.type], _LARGEST[column.type]))
    integer, _, unsigned = column.type.partition(" ")
    if integer not in _INTEGER_BITS:
        raise ValueError(f"has {column.name} as {column.type}, a type that cannot be mapped")
    size = 2 ** _INTEGER_BITS[integer]
    low = 0 if unsigned else -size // 2
    if field in ("latitude", "longitude"):
        raise ValueError(
            f"has {column.name} as {column.type}, which would round {field} to whole degrees; "
            "map a field of your own, with a scale"
        )
    return Slot(column, field, Number(low, low + size - 1, whole=True))


def _check_key(table: Table, slots: tuple[Slot, ...], mapped: TableMapping, role: Role) -> None:
    fields = {slot.column: slot.field for slot in slots}
    stamp = table.columns[0]
    if fields.get(stamp) != "ts":
        raise ValueError(f"needs the field ts in its first column, {stamp.name}")
    key = table.columns[1] if table.composite_key else None
    if key and key not in fields:
        raise ValueError(f"needs a field in its key column, {key.name}, such as event_key")
    wanted = BUILT_IN[role].columns[1].field
    if not (key and fields[key] == wanted) and mapped.timestamps is None:
        remedy = f"make it anew, with {wanted} BIGINT PRIMARY KEY as its second column"
        if wanted == "event_key":
            remedy += f", or set tables.{role}.timestamps to unique or last-write-wins"
        raise ValueError(
            f"has no composite key that holds {wanted}, so rows of one vehicle that share a "
            f"timestamp would silently overwrite each other; {remedy}"
        )
