"""TDengine SQL. All text from users passes through `escape` or `quote_name`."""

from itertools import pairwise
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
    return _tuples([(column, [value])])[1:-1]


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
    head = f" {quote_name(rows.target.table.name)} (tbname,{names}) VALUES"
    return head + _tuples([(_CHILD_NAME, rows.children), *filled])


def into_children(rows: Rows) -> str:
    """INSERT clauses for children that exist, with a value for every column of the table.

    Child names need no escaping: they hold only letters, digits, `_`, `-` and `~`.
    """
    # A child may be named again, so grouping is worth its cost only when many rows share one.
    distinct = len(set(rows.children))
    if distinct > len(rows) * 0.8:
        return _tuples(list(rows.columns.items()), " `", rows.children, "` VALUES")
    heads = _heads(rows.children)
    if distinct < (len(heads) - heads.count("")) * 0.8:
        rows = rows.in_order_of_child()
        heads = _heads(rows.children)
    return _tuples(list(rows.columns.items()), heads)


def _heads(children: Column) -> list[str]:
    pairs = pairwise(["", *children])
    return ["" if child == last else f" `{child}` VALUES" for last, child in pairs]


def _tuples(filled: list[tuple[Definition, Column]], *before_each: str | Column) -> str:
    """Each row as `(...)`, after `before_each`: texts that all rows share, or columns."""
    count = len(filled[0][1])
    layout = list(before_each)
    for place, (definition, values) in enumerate(filled):
        layout.append("," if place else "(")
        if values[0] is None and values.count(None) == count:
            layout.append("NULL")
        else:
            quote, texts = _rendered(definition, values)
            layout += [quote, texts, quote]
    return _woven([*layout, ")"], count)


def _woven(layout: list[str | Column], count: int) -> str:
    """One join over slices is several times quicker than formatting each row."""
    strands: list[Any] = []
    for strand in layout:
        if isinstance(strand, str) and strands and isinstance(strands[-1], str):
            strands[-1] += strand
        else:
            strands.append(strand)
    parts = strands * count
    for place, strand in enumerate(strands):
        if not isinstance(strand, str):
            parts[place :: len(strands)] = strand
    return "".join(parts)


def _rendered(definition: Definition, values: Column) -> tuple[str, Column]:
    """The values as text, and the quote that each needs around it."""
    if definition.type not in SIZED_TYPES:
        # Numbers, true, false and null are spelt in SQL as in JSON, which is quicker than repr.
        return "", json.encode(values)[1:-1].decode().split(",")
    if definition.type == "VARBINARY":
        values = [None if value is None else "\\x" + _bytes(value).hex() for value in values]
    else:
        joined = "".join(filter(None, values))
        if "\\" in joined or "'" in joined:
            values = [value and escape(value) for value in values]
    if all(values):
        return "'", values
    return "", ["NULL" if value is None else f"'{value}'" for value in values]


def _bytes(value: str | bytes) -> bytes:
    return value.encode() if isinstance(value, str) else value
