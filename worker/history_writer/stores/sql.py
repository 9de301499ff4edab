"""TDengine SQL. All text from users passes through `escape` or `quote_name`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from msgspec import json

from history_writer.decode.sheet import Column
from history_writer.tables.rows import Rows
from history_writer.tables.schema import SIZED_TYPES, Table
from history_writer.tables.schema import Column as Definition

_CHILD_NAME = Definition("tbname", "VARCHAR")


def quote_name(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def escape(text: str) -> str:
    return text.replace("\\", "\\\\").replace("'", "\\'")


def literal(column: Definition, value: Any) -> str:
    return next(_tuples([(column, [value])], 1))[1:-1]


def create_table(table: Table, key_words: str) -> str:
    columns, tags = (
        [f"{quote_name(column.name)} {column.declared}" for column in group]
        for group in (table.columns, table.tags)
    )
    columns[1] += f" {key_words}"
    name = quote_name(table.name)
    return f"CREATE STABLE IF NOT EXISTS {name} ({', '.join(columns)}) TAGS ({', '.join(tags)})"


def through_super_table(rows: Rows) -> str:
    """An INSERT clause that names its columns, and creates the children that are missing."""
    filled = [*rows.tags.items(), *rows.columns.items()]
    names = ",".join(quote_name(column.name) for column, _ in filled)
    tuples = _tuples([(_CHILD_NAME, rows.children), *filled], len(rows))
    return "".join(
        chain([f" {quote_name(rows.target.table.name)} (tbname,{names}) VALUES"], tuples)
    )


def into_children(rows: Rows) -> str:
    """INSERT clauses for children that exist, with a value for every column of the table.

    Child names need no escaping: they hold only letters, digits, `_`, `-` and `~`.
    """
    children = rows.children
    if len(set(children)) == len(children):
        return "".join(_tuples(rows.columns.items(), len(rows), children))
    grouped = defaultdict(list)
    for child, values in zip(children, _tuples(rows.columns.items(), len(rows)), strict=True):
        grouped[child].append(values)
    return "".join([f" `{child}` VALUES{''.join(values)}" for child, values in grouped.items()])


def _tuples(
    filled: Iterable[tuple[Definition, Column]], count: int, children: Column | None = None
) -> Iterator[str]:
    """Each row as `(...)`. Quotes and NULLs that all rows share go in one template."""
    formats = []
    columns = [] if children is None else [children]
    for definition, values in filled:
        if values[0] is None and values.count(None) == count:
            formats.append("NULL")
        else:
            placeholder, texts = _rendered(definition, values)
            formats.append(placeholder)
            columns.append(texts)
    template = ("" if children is None else " `%s` VALUES") + f"({','.join(formats)})"
    return map(template.__mod__, zip(*columns, strict=True) if columns else [()] * count)


def _rendered(definition: Definition, values: Column) -> tuple[str, Sequence[Any]]:
    if definition.type not in SIZED_TYPES:
        # Numbers, true, false and null are spelt in SQL as in JSON, which is quicker than repr.
        return "%s", json.encode(values)[1:-1].decode().split(",")
    if definition.type == "VARBINARY":
        values = [None if value is None else "\\x" + _bytes(value).hex() for value in values]
    else:
        joined = "".join(filter(None, values))
        if "\\" in joined or "'" in joined:
            values = [value and escape(value) for value in values]
    if all(values):
        return "'%s'", values
    return "%s", ["NULL" if value is None else f"'{value}'" for value in values]


def _bytes(value: str | bytes) -> bytes:
    return value.encode() if isinstance(value, str) else value
