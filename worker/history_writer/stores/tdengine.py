"""TDengine, through taosAdapter's WebSocket interface."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import taosws

from history_writer.errors import Cause, StoreError, UserError
from history_writer.stores import sql
from history_writer.stores.base import Condition, Database
from history_writer.stores.config import TDengineConfig
from history_writer.stores.known_children import KnownChildren
from history_writer.stores.tdengine_errors import NO_SUCH_TABLE, SYNTAX_ERROR, TOO_LONG, ServerError
from history_writer.tables.rows import Rows
from history_writer.tables.schema import SIZED_TYPES, Column, Table

_TICKS = {"ms": 10**3, "us": 10**6, "ns": 10**9}
_SECONDS = {"d": 86_400, "h": 3600, "m": 60}
_FIRST_WITH_COMPOSITE_KEYS = (3, 3)
_CHECK_AUTHORITIES = "check SSL_CERT_FILE, and that the certificate names the host of TDENGINE_URL"


class TDengineStore:
    creates_any_table = False

    def __init__(self, config: TDengineConfig, before_statement: Callable[[], None]) -> None:
        self._config = config
        self._before_statement = before_statement
        self._connection: Any = None
        self._statement_bytes = config.max_sql_bytes
        self._known = KnownChildren()

    def open(self, create: bool) -> Database:
        if self._connection is None:
            self._connect()
        [(version,)] = self._query("SELECT SERVER_VERSION()")
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < _FIRST_WITH_COMPOSITE_KEYS:
            message = f"TDengine {version} has no composite keys; upgrade to 3.3.0 or later"
            raise StoreError(message, Cause.STORE_MISCONFIGURED)
        found = self._find_database()
        if not found and create:
            self._create_database()
            if not (found := self._find_database()):
                raise StoreError("the new database is not ready yet")
        if not found:
            return Database(1000, self._config.keep_days * _SECONDS["d"], False, version)
        name, precision, keep, wal_level, wal_fsync_period = found
        self.execute(f"USE {sql.quote_name(name)}")
        warnings = []
        if (wal_level, wal_fsync_period) != (2, 0):
            warnings.append(
                "the database answers before its WAL is on disk, so a power cut can lose "
                f"acknowledged frames; run ALTER DATABASE {name} WAL_LEVEL 2 WAL_FSYNC_PERIOD 0"
            )
        longest = keep.split(",")[-1]
        keep_seconds = int(longest[:-1]) * _SECONDS[longest[-1]]
        return Database(_TICKS[precision], keep_seconds, True, version, warnings)

    def close(self) -> None:
        # The client closes its socket when it is dropped.
        self._connection = None
        self._known = KnownChildren()

    def describe(self, expected: Table) -> Table | None:
        try:
            described = list(self._query(f"DESCRIBE {sql.quote_name(expected.name)}"))
        except ServerError as error:
            if error.code == NO_SUCH_TABLE:
                return None
            raise
        columns: list[Column] = []
        tags: list[Column] = []
        for name, kind, width, note, *_ in described:
            column = Column(name, kind, width if kind in SIZED_TYPES else 0)
            (tags if note == "TAG" else columns).append(column)
        if not tags:
            raise StoreError(f"{expected.name} is not a super table", Cause.SCHEMA_MISMATCH)
        return Table(expected.name, tuple(columns), tuple(tags), "KEY" in described[1][3])

    def create(self, table: Table) -> None:
        try:
            self.execute(sql.create_table(table, "PRIMARY KEY"))
        except ServerError as error:
            if error.code != SYNTAX_ERROR:
                raise
            self.execute(sql.create_table(table, "COMPOSITE KEY"))  # as it is spelt from 3.3.6.3

    def insert(self, rows: Sequence[Rows]) -> None:
        known, new = self._known.split(rows)
        parts = [(sql.into_children, part) for part in known]
        parts += [(sql.through_super_table, part) for part in new]
        try:
            self._send([(render, part, render(part)) for render, part in parts])
        except ServerError as error:
            if error.code == NO_SUCH_TABLE and known:  # someone dropped a child
                self._known = KnownChildren()
                return self.insert(rows)
            raise error.as_refusal() or error from None
        return self._known.learn(new)

    def _send(self, clauses: list[tuple[Callable[[Rows], str], Rows, str]]) -> None:
        """Send clauses in statements that the server takes, halving those that are too long."""
        statement = "".join(["INSERT INTO", *(text for _, _, text in clauses)])
        size = len(statement) if statement.isascii() else len(statement.encode())
        if size <= self._statement_bytes:
            try:
                return self.execute(statement)
            except ServerError as error:
                if error.code != TOO_LONG:
                    raise
            # Servers' limits are whole powers of two: 1 MiB on most.
            self._statement_bytes = 1 << ((size - 1).bit_length() - 1)
        if len(clauses) > 1:
            for clause in clauses:
                self._send([clause])
            return None
        [(render, rows, _)] = clauses
        if len(rows) == 1:
            self._statement_bytes = self._config.max_sql_bytes
            message = f"TDengine takes no statement of {size} bytes; raise its maxSQLLength"
            raise StoreError(message, Cause.STORE_MISCONFIGURED)
        fitting = len(rows) * self._statement_bytes * 9 // (size * 10)
        for part in rows.slices(max(1, fitting)):
            self._send([(render, part, render(part))])
        return None

    def select(
        self, table: Table, columns: Sequence[Column], conditions: Sequence[Condition]
    ) -> Iterator[Sequence[Any]]:
        wanted = [
            f"CAST({sql.quote_name(column.name)} AS BIGINT)"
            if column.type == "TIMESTAMP"
            else sql.quote_name(column.name)
            for column in columns
        ]
        tests = []
        for column, operator, value in conditions:
            operand = (
                f"({','.join(sql.literal(column, item) for item in value)})"
                if operator == "IN"
                else sql.literal(column, value)
            )
            tests.append(f"{sql.quote_name(column.name)} {operator} {operand}")
        where = f" WHERE {' AND '.join(tests)}" if tests else ""
        return self._query(
            f"SELECT {','.join(wanted)} FROM {sql.quote_name(table.name)}{where} "
            f"ORDER BY {sql.quote_name(table.columns[0].name)}"
        )

    def execute(self, statement: str) -> None:
        with self._calling():
            self._connection.execute(statement)

    def _query(self, statement: str) -> Iterator[Sequence[Any]]:
        with self._calling():
            yield from self._connection.query(statement)

    @contextmanager
    def _calling(self) -> Iterator[None]:
        self._before_statement()
        try:
            yield
        except taosws.Error as error:
            raise ServerError(str(error)) from None

    def _connect(self) -> None:
        config = self._config
        try:
            password = config.password.read()
        except UserError as error:
            raise StoreError(str(error), Cause.AUTHENTICATION_FAILED) from None
        login = f"{quote(config.user, safe='')}:{quote(password, safe='')}@"
        # The client's own retries would hide an outage, and resend statements unasked.
        options = f"conn_retries=0&read_timeout={config.read_timeout_seconds}"
        if config.url.startswith("wss:"):
            options += f"&{_verification()}"
        try:
            with self._calling():
                self._connection = taosws.connect(
                    f"{config.url.replace('://', '://' + login)}?{options}"
                )
        except ServerError as error:
            text = error.text.replace(login, "")
            if re.search("certificate|tls_ca", text):
                message = f"TLS to TDengine failed: {text}: {_CHECK_AUTHORITIES}"
                raise StoreError(message, Cause.STORE_MISCONFIGURED) from None
            raise ServerError(text) from None

    def _find_database(self) -> Sequence[Any] | None:
        name = self._config.database
        # SQL lower-cases a name that is not quoted, so that is what most databases have.
        rows = self._query(
            "SELECT name, `precision`, `keep`, `wal_level`, `wal_fsync_period` "
            f"FROM information_schema.ins_databases WHERE name IN ('{name}','{name.lower()}')"
        )
        return min(rows, key=lambda row: row[0] != name, default=None)

    def _create_database(self) -> None:
        config = self._config
        duration_hours = min(240, config.keep_days * 8)  # KEEP must span three data files
        self.execute(
            f"CREATE DATABASE IF NOT EXISTS {sql.quote_name(config.database.lower())} "
            f"PRECISION 'ms' KEEP {config.keep_days}d DURATION {duration_hours}h "
            f"REPLICA {config.replicas} VGROUPS {config.vgroups} "
            f"CACHEMODEL '{config.cache_model}' WAL_LEVEL 2 WAL_FSYNC_PERIOD 0"
        )


def _verification() -> str:
    """Options that make taosws verify the server. Without them it accepts any certificate."""
    import ssl  # large, and few writers need it

    if not (authorities := ssl.get_default_verify_paths().cafile):
        message = "found no authorities to verify TDengine with: set SSL_CERT_FILE to a PEM file"
        raise StoreError(message, Cause.STORE_MISCONFIGURED)
    versions = "tls_version=TLSv1.2,TLSv1.3"
    return f"tls_mode=verify_identity&{versions}&tls_ca={quote(authorities, safe='')}"
