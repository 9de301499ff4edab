"""What a store does, and the start-up check that all stores share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from history_writer.errors import Cause, StoreError
from history_writer.mapping import Mapping
from history_writer.tables.binding import table_for
from history_writer.tables.planner import Catalog
from history_writer.tables.rows import Rows
from history_writer.tables.schema import Column, Table

# A column, an operator, and a value or, for IN, a list.
Condition = tuple[Column, Literal["=", ">=", "<=", "IN"], Any]


class RowsRefusedError(Exception):
    """The store will not take some row of a statement. Others may have been stored."""

    def __init__(self, message: str, may_pass_later: bool = False) -> None:
        super().__init__(message)
        self.may_pass_later = may_pass_later


@dataclass(frozen=True)
class Database:
    ticks_per_second: int = 1000
    keep_seconds: int | None = None
    exists: bool = True
    version: str = ""
    warnings: list[str] = field(default_factory=list)


class Store(Protocol):
    """Every method may raise StoreError, after which the store must be closed and opened."""

    creates_any_table: bool  # even one that has the user's own columns

    def open(self, create: bool) -> Database: ...

    def close(self) -> None: ...

    def describe(self, expected: Table) -> Table | None: ...

    def create(self, table: Table) -> None: ...

    def insert(self, rows: Sequence[Rows]) -> None:
        """Store rows durably, replacing those with the same key. May raise RowsRefusedError."""

    def select(
        self, table: Table, columns: Sequence[Column], conditions: Sequence[Condition]
    ) -> Iterator[Sequence[Any]]:
        """The matching rows in order of time, with times as ticks."""


@dataclass(frozen=True)
class Inspection:
    database: Database
    catalog: Catalog
    missing: list[str]  # tables that were not created, and are given as they would be


def inspect(store: Store, mapping: Mapping, create: bool) -> Inspection:
    """Find out what the store is like. What exists is never altered."""
    database = store.open(create)
    wanted = {role: table_for(role, mapped) for role, mapped in mapping.tables.items()}
    tables = {}
    absent = []
    for role, table in wanted.items():
        found = store.describe(table) if database.exists else None
        if not (found or mapping.tables[role].managed or store.creates_any_table):
            raise StoreError(
                f"the super table {table.name} does not exist (names are case-sensitive); "
                f"create it, or mend tables.{role}.name in the mapping",
                Cause.SCHEMA_MISMATCH,
            )
        tables[role] = found or table
        if not found:
            absent.append(role)
    for role in absent if create else ():
        store.create(wanted[role])
        # Another worker, or a user, may have been quicker.
        tables[role] = store.describe(wanted[role]) or wanted[role]
    catalog = Catalog(tables, database.ticks_per_second, database.keep_seconds)
    return Inspection(database, catalog, [] if create else [wanted[role].name for role in absent])
