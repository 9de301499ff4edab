"""INSERT: the whole statement is parsed first, and then each vgroup commits or fails alone."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from tests.standin import errors, values
from tests.standin.catalog import Database, Stable, no_table
from tests.standin.errors import Refusal, bad_value
from tests.standin.tokens import NAME, STRING, name_of
from tests.standin.values import TICKS_PER_SECOND, Column
from tests.standin.vgroups import vgroup_of

_FLAGS = re.ASCII | re.IGNORECASE
_LITERAL = rf"{STRING}|[-+.\w]++"
_VALUES = rf"\(\s*+(?:{_LITERAL})(?:\s*+,\s*+(?:{_LITERAL}))*+\s*+\)"
_NAMES = rf"\(\s*+(?:{NAME})(?:\s*+,\s*+(?:{NAME}))*+\s*+\)"
_TABLE = rf"(?:({NAME})\.)?({NAME})"

START = re.compile(r"\s*INSERT\s+INTO\b", _FLAGS)
_CLAUSE = re.compile(
    rf"\s*+{_TABLE}\s*+(?:USING\s++{_TABLE}\s*+({_NAMES})?\s*+TAGS\s*+({_VALUES}))?"
    rf"\s*+({_NAMES})?\s*+VALUES",
    _FLAGS,
)
_ROW = re.compile(rf"\s*+({_VALUES})(?:\s*+,(?=\s*+\())?", _FLAGS)
_END = re.compile(r"\s*+;?\s*+\Z")
_literals = re.compile(_LITERAL, _FLAGS).findall

_TBNAME = Column("tbname", "VARCHAR", 192)
_LATEST = {"ms": 31_556_995_200_000, "us": 31_556_995_200_000_000, "ns": 9_214_646_400 * 10**9}


@dataclass
class _Child:
    """What one statement writes to one child table."""

    database: Database
    stable: Stable
    name: str
    tags: dict | None
    rows: dict = field(default_factory=dict)

    def add(self, row):
        key = tuple(row[column.name] for column in self.stable.key)
        if key[0] is None:
            raise bad_value("null", "Primary timestamp column should not be null")
        if None in key:
            raise Refusal(errors.NULL_KEY, "Primary key column should not be null")
        if earlier := self.rows.get(key):
            # Only within one statement does NULL leave an earlier value alone.
            earlier.update((k, v) for k, v in row.items() if v is not None or k not in earlier)
        else:
            self.rows[key] = row


def insert(session, sql):
    """Run the statement, and return the number of rows that it wrote."""
    children = {}
    position = START.match(sql).end()
    while not (children and _END.match(sql, position)):
        if not (clause := _CLAUSE.match(sql, position)):
            raise bad_value(sql[position:].lstrip(), "table_name is expected")
        position = clause.end()
        add_row = _open_clause(session, children, *clause.groups())
        while row := _ROW.match(sql, position):
            add_row(_literals(row[1]))
            position = row.end()
        if position == clause.end():
            raise bad_value(sql[position:].lstrip(), "invalid data or symbol")
    return _write(session.catalog, list(children.values()))


def read_tags(database, stable, names, literals):
    tags = _columns(names, stable.tags)
    if len(literals) != len(tags):
        raise Refusal(errors.TAG_COUNT, "Tags number not matched")
    return _read_row(database, tags, literals)


def _open_clause(session, children, db, table, stable_db, stable, tag_names, tags, names):
    """A function that takes the literals of each row of this clause."""
    database = session.database(db and name_of(db), errors.INVALID_OPERATION)
    table = name_of(table)
    names = _names(names)
    if stable:
        if session.database(stable_db and name_of(stable_db)) is not database:
            raise Refusal(errors.INVALID_OPERATION, "the super table is in another database")
        stable = database.stable(name_of(stable))
        tags = read_tags(database, stable, _names(tag_names), _literals(tags))
    elif table in database.stables:
        return _open_super_table(children, database, database.stables[table], names)
    elif not (stable := session.catalog.parent(database, table)):
        raise no_table()
    # A name that the statement has used already keeps its first super table and tags.
    child = children.setdefault((database.name, table), _Child(database, stable, table, tags))
    columns = _columns(names, child.stable.columns)
    _require_key(child.stable, columns)
    return lambda literals: child.add(_read_row(database, columns, literals))


def _open_super_table(children, database, stable, names):
    if not names or "tbname" not in names:
        raise Refusal(errors.INVALID_OPERATION, "insert data into super table needs tbname")
    columns = _columns(names, [_TBNAME, *stable.columns, *stable.tags])
    _require_key(stable, columns)

    def add_row(literals):
        row = _read_row(database, columns, literals)
        if not (table := row.pop("tbname")) or "." in table:
            raise Refusal(errors.INVALID_OPERATION, "tbname can not be empty or contain '.'")
        tags = {tag.name: row.pop(tag.name, None) for tag in stable.tags}
        children.setdefault((database.name, table), _Child(database, stable, table, tags)).add(row)

    return add_row


@lru_cache(maxsize=256)
def _names(bracketed):
    return bracketed and [name_of(token) for token in re.findall(NAME, bracketed)]


def _columns(names, columns):
    if not names:
        return columns
    known = {column.name: column for column in columns}
    try:
        return [known.pop(name) for name in names]
    except KeyError as error:
        if names.count(name := error.args[0]) > 1:
            raise bad_value(name, "duplicated column name") from None
        raise Refusal(errors.NO_COLUMN, f"Invalid column name: {name}") from None


def _require_key(stable, columns):
    if stable.columns[0] not in columns:
        raise Refusal(errors.INVALID_OPERATION, "Primary timestamp column should not be null")
    if stable.key[-1] not in columns:
        raise Refusal(errors.INVALID_OPERATION, "Primary key column should not be none")


def _read_row(database, columns, literals):
    precision = database.precision
    row = {
        column.name: values.read(literal, column, precision)
        for column, literal in zip(columns, literals, strict=False)
    }
    if len(literals) < len(columns):
        raise bad_value(")", ", expected")
    if len(literals) > len(columns):
        raise Refusal(errors.COLUMN_COUNT, "Illegal number of columns")
    return row


def _write(catalog, children):
    now = catalog.clock()
    failures = {
        _vgroup(child): Refusal(errors.TIME_OUT_OF_RANGE, "Timestamp data out of range")
        for child in children
        if not _is_within_keep(child, now)
    }
    for child in children:
        if failures and _vgroup(child) in failures:
            continue
        try:
            if child.tags is not None:
                catalog.add_child(child.database, child.stable, child.name, child.tags)
        except Refusal as refusal:
            failures[_vgroup(child)] = refusal
            continue
        for row in child.rows.values():
            catalog.put(child.stable, child.name, row)
    if failures:
        raise next(iter(failures.values()))
    return sum(len(child.rows) for child in children)


def _vgroup(child):
    return child.database.name, vgroup_of(child.database, child.name)


def _is_within_keep(child, now):
    precision = child.database.precision
    earliest = (now - child.database.options["keep"][-1] * 60) * TICKS_PER_SECOND[precision]
    return all(earliest <= key[0] <= _LATEST[precision] for key in child.rows)
