"""SELECT: checked against the catalog, and then translated for SQLite."""

from typing import NamedTuple

from tests.standin import VERSION, errors, system_tables, values
from tests.standin.catalog import no_table
from tests.standin.errors import Refusal
from tests.standin.tokens import is_string
from tests.standin.values import Column, Result

_TBNAME = Column("tbname", "VARCHAR", 270)
_BIGINT = Column("", "BIGINT")
_TEXT = Column("", "VARCHAR", 65_517)


class _Term(NamedTuple):
    sql: str
    column: Column
    aggregate: bool = False
    # The plain columns that it reads, outside any aggregate.
    reads: frozenset = frozenset()


class Select:
    def __init__(self, session, cursor):
        self._session = session
        self._cursor = cursor
        self._parameters = []
        self._precision = "ms"
        self._terms = {}
        self._every = []
        self._filters = []

    def run(self):
        cursor = self._cursor
        distinct = "DISTINCT" if cursor.accept("DISTINCT") else ""
        tags_only = cursor.accept("TAGS")
        # The table comes later in the text than the columns, but is needed to read them.
        items_start = cursor.position
        while cursor.peek().upper() not in ("FROM", ""):
            cursor.take()
        source = f"FROM {self._source(tags_only)}" if cursor.accept("FROM") else ""
        clauses_start, cursor.position = cursor.position, items_start
        items = [term for item in cursor.several(self._item) for term in item]
        cursor.expect("FROM") if source else cursor.end()
        cursor.position = clauses_start

        sql = f"SELECT {distinct} {', '.join(item.sql for item in items)} {source}"
        sql += self._clauses(items)
        rows = self._session.catalog.sqlite.execute(sql, self._parameters).fetchall()
        return Result([item.column for item in items], rows, self._precision)

    def _source(self, tags_only):
        catalog = self._session.catalog
        database_name, name = self._cursor.table()
        if database_name == "information_schema":
            self._offer(system_tables.fill(catalog, name))
            return "temp.system"
        database = self._session.database(database_name)
        self._precision = database.precision
        if not (stable := database.stables.get(name) or catalog.parent(database, name)):
            raise no_table()
        self._offer(stable.columns + stable.tags)
        self._terms["tbname"] = _Term("tbname", _TBNAME, reads=frozenset(["tbname"]))
        if name != stable.name:
            self._every = self._every[: len(stable.columns)]
            self._filters.append(f"tbname = {self._bind(name)}")
        if tags_only:
            for column in stable.columns:
                del self._terms[column.name]
            return f"tags_{stable.id}"
        return f"rows_{stable.id} JOIN tags_{stable.id} USING (tbname)"

    def _offer(self, columns):
        for n, column in enumerate(columns):
            self._terms[column.name] = _Term(f"c{n}", column, reads=frozenset([f"c{n}"]))
        self._every = list(self._terms.values())

    def _clauses(self, items):
        cursor = self._cursor
        if cursor.accept("WHERE"):
            self._filters.append(f"({self._condition()})")
        sql = f" WHERE {' AND '.join(self._filters)}" if self._filters else ""
        groups = cursor.several(self._term) if cursor.accept("GROUP BY") else []
        if groups or any(item.aggregate for item in items):
            grouped = {group.sql for group in groups}
            if any(item.sql not in grouped and item.reads - grouped for item in items):
                raise Refusal(errors.NOT_GROUPED, "Not a single-group group function")
        if groups:
            sql += f" GROUP BY {', '.join(group.sql for group in groups)}"
            if cursor.accept("HAVING"):
                sql += f" HAVING {self._condition()}"
        if cursor.accept("ORDER BY"):
            self._terms |= {item.column.name: item for item in items}
            sql += f" ORDER BY {', '.join(cursor.several(self._ordering))}"
        if cursor.accept("LIMIT"):
            sql += f" LIMIT {cursor.integer()}"
            if cursor.accept("OFFSET"):
                sql += f" OFFSET {cursor.integer()}"
        cursor.end()
        return sql

    def _item(self):
        cursor = self._cursor
        if cursor.accept("*"):
            return self._every
        start = cursor.position
        term = self._term()
        name = term.column.name if cursor.position == start + 1 else cursor.text_since(start)
        if cursor.accept("AS"):
            name = cursor.name()
        return [term._replace(column=term.column._replace(name=name))]

    def _ordering(self):
        cursor = self._cursor
        key = cursor.integer() if cursor.peek().isdigit() else self._term().sql
        cursor.accept("ASC")
        return f"{key} DESC" if cursor.accept("DESC") else str(key)

    def _term(self):
        cursor = self._cursor
        if cursor.peek().isdigit():
            return _Term(str(cursor.integer()), _BIGINT)
        if cursor.peek(1) == "(":
            function = cursor.take("cast|count|length|max|min|sum|server_version").upper()
            cursor.expect("(")
            term = self._call(function)
            cursor.expect(")")
            return term
        if (name := cursor.name()) not in self._terms:
            raise Refusal(errors.NO_COLUMN, f"Invalid column name: {name}")
        return self._terms[name]

    def _call(self, function):
        cursor = self._cursor
        if function == "SERVER_VERSION":
            return _Term(f"'{VERSION}'", _TEXT)
        if function == "COUNT":
            counted = "*" if cursor.accept("*") else self._term().sql
            return _Term(f"COUNT({counted})", _BIGINT, aggregate=True)
        term = self._term()
        layout = term.column.layout
        if function == "LENGTH" and term.column.type in ("VARCHAR", "VARBINARY"):
            return term._replace(sql=f"LENGTH(CAST({term.sql} AS BLOB))", column=_BIGINT)
        if function == "CAST" and layout and cursor.accept("AS BIGINT"):
            return term._replace(sql=f"CAST({term.sql} AS INTEGER)", column=_BIGINT)
        if function in ("MIN", "MAX", "SUM") and layout and term.column.type != "TIMESTAMP":
            total = Column("", "DOUBLE") if layout in "fd" else _BIGINT
            column = total if function == "SUM" else term.column
            return _Term(f"{function}({term.sql})", column, aggregate=True)
        raise cursor.refusal()

    def _condition(self):
        sql = self._predicate()
        while self._cursor.peek().upper() in ("AND", "OR"):
            sql += f" {self._cursor.take()} {self._predicate()}"
        return sql

    def _predicate(self):
        cursor = self._cursor
        if cursor.accept("("):
            inner = self._condition()
            cursor.expect(")")
            return f"({inner})"
        term = self._term()
        for test in ("IS NULL", "IS NOT NULL"):
            if cursor.accept(test):
                return f"{term.sql} {test}"
        for test in ("IN", "NOT IN"):
            if cursor.accept(test):
                choices = cursor.bracketed(lambda: self._literal(term))
                return f"{term.sql} {test} ({', '.join(choices)})"
        if cursor.accept("BETWEEN"):
            low = self._literal(term)
            cursor.expect("AND")
            return f"{term.sql} BETWEEN {low} AND {self._literal(term)}"
        return f"{term.sql} {cursor.take('[<>]=?|=|<>|!=')} {self._literal(term)}"

    def _literal(self, term):
        """A parameter for the next token, read as the type that it is compared with."""
        column = term.column
        if not column.layout and not is_string(self._cursor.peek()):
            raise self._cursor.refusal()
        if column.layout and column.type not in ("TIMESTAMP", "BOOL", "BIGINT UNSIGNED"):
            column = _BIGINT if self._cursor.peek().lstrip("-").isdigit() else Column("", "DOUBLE")
        widest = column._replace(width=_TEXT.width)
        return self._bind(values.read(self._cursor.take(), widest, self._precision))

    def _bind(self, value):
        self._parameters.append(value)
        return f"?{len(self._parameters)}"
