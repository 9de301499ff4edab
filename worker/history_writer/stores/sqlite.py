"""The same tables in a local file. Tags are columns, `tbname` is real, and times are epoch ms."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from history_writer.errors import Cause, StoreError
from history_writer.stores.base import Condition, Database, RowsRefusedError
from history_writer.stores.sql import quote_name
from history_writer.tables.rows import Rows
from history_writer.tables.schema import Column, Table

_MAY_PASS = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


class SqliteStore:
    creates_any_table = True

    def __init__(self, path: str, before_statement: Callable[[], None]) -> None:
        self._path = Path(path)
        self._before_statement = before_statement
        self._connection: sqlite3.Connection | None = None

    def open(self, create: bool) -> Database:
        version = f"SQLite {sqlite3.sqlite_version}"
        if not (create or self._path.exists()):
            return Database(exists=False, version=version)
        with self._using() as connection:
            if create:
                connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA synchronous = FULL")
        return Database(version=version)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def describe(self, expected: Table) -> Table | None:
        with self._using() as connection:
            described = connection.execute(
                "SELECT name, type, pk FROM pragma_table_info(?) WHERE name != 'tbname'",
                [expected.name],
            ).fetchall()
        if not described:
            return None
        tag_names = {tag.name for tag in expected.tags}
        columns: list[Column] = []
        tags: list[Column] = []
        for name, declared, _ in described:
            kind, _, width = declared.removesuffix(")").partition("(")
            column = Column(name, kind, int(width) if width.isdecimal() else 0)
            (tags if name in tag_names else columns).append(column)
        key_columns = sum(bool(in_key) for _, _, in_key in described)
        return Table(expected.name, tuple(columns), tuple(tags), key_columns > 1)

    def create(self, table: Table) -> None:
        columns = [f"{quote_name(c.name)} {c.declared}" for c in (*table.columns, *table.tags)]
        key = [quote_name(column.name) for column in table.columns[: 1 + table.composite_key]]
        with self._using() as connection:
            connection.execute(
                f"CREATE TABLE IF NOT EXISTS {quote_name(table.name)} "
                f"({', '.join(columns)}, tbname TEXT, PRIMARY KEY ({', '.join(key)}, tbname))"
            )

    def insert(self, rows: Sequence[Rows]) -> None:
        with self._using() as connection, connection:
            for part in rows:
                filled = {**part.columns, **part.tags}
                names = [quote_name(column.name) for column in filled]
                updates = [f"{name} = excluded.{name}" for name in names[: len(part.columns)]]
                connection.executemany(
                    f"INSERT INTO {quote_name(part.target.table.name)} ({','.join(names)}, tbname) "
                    f"VALUES ({'?,' * len(names)}?) ON CONFLICT DO UPDATE SET {', '.join(updates)}",
                    zip(*filled.values(), part.children, strict=True),
                )

    def select(
        self, table: Table, columns: Sequence[Column], conditions: Sequence[Condition]
    ) -> Iterator[Sequence[Any]]:
        tests = ["1"]
        values: list[Any] = []
        for column, operator, value in conditions:
            operands = value if operator == "IN" else [value]
            tests.append(f"{quote_name(column.name)} {operator} ({','.join('?' * len(operands))})")
            values += operands
        with self._using() as connection:
            yield from connection.execute(
                f"SELECT {','.join(quote_name(column.name) for column in columns)} "
                f"FROM {quote_name(table.name)} WHERE {' AND '.join(tests)} "
                f"ORDER BY {quote_name(table.columns[0].name)}",
                values,
            )

    @contextmanager
    def _using(self) -> Iterator[sqlite3.Connection]:
        self._before_statement()
        try:
            self._connection = self._connection or sqlite3.connect(self._path, timeout=2)
            yield self._connection
        except (sqlite3.IntegrityError, sqlite3.DataError, OverflowError) as error:
            raise RowsRefusedError(str(error)) from None
        except sqlite3.DatabaseError as error:
            may_pass = getattr(error, "sqlite_errorcode", 0) & 0xFF in _MAY_PASS
            cause = Cause.STORE_UNAVAILABLE if may_pass else Cause.STORE_MISCONFIGURED
            raise StoreError(f"{self._path}: {error}", cause) from None
