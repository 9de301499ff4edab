"""Users, databases and tables, kept in one SQLite file so that they survive a kill."""

import pickle
import sqlite3
import uuid
from dataclasses import dataclass, field
from functools import cached_property

from tests.standin import errors
from tests.standin.errors import Refusal
from tests.standin.values import Column


@dataclass
class Stable:
    """A super table. In SQLite, `rows_<id>` has its rows and `tags_<id>` its child tables."""

    name: str
    columns: list[Column]
    tags: list[Column]
    key_length: int
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    @cached_property
    def slots(self):
        """The SQLite column of each column and tag, since SQLite's names ignore case."""
        return {column.name: f"c{n}" for n, column in enumerate(self.columns + self.tags)}

    def slot_list(self, columns):
        return ", ".join(["tbname", *(self.slots[column.name] for column in columns)])

    @property
    def key(self):
        return self.columns[: self.key_length]


@dataclass
class Database:
    name: str
    options: dict
    stables: dict[str, Stable] = field(default_factory=dict)

    @property
    def precision(self):
        return self.options["precision"]

    def stable(self, name):
        if name not in self.stables:
            raise no_table()
        return self.stables[name]


def no_table():
    return Refusal(errors.NO_TABLE, "Table does not exist")


class Catalog:
    def __init__(self, path, clock):
        self.clock = clock
        self.sqlite = sqlite3.connect(path)
        self.sqlite.executescript(
            """
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = OFF;
            PRAGMA cache_size = -200000;
            CREATE TABLE IF NOT EXISTS catalog (id INTEGER PRIMARY KEY, state);
            CREATE TABLE IF NOT EXISTS children (
                db, name, stable, PRIMARY KEY (db, name)
            ) WITHOUT ROWID;
            """
        )
        saved = self.sqlite.execute("SELECT state FROM catalog").fetchone()
        self.passwords, self.databases = (
            pickle.loads(saved[0]) if saved else ({"root": "taosdata"}, {})
        )

    def save(self):
        state = pickle.dumps((self.passwords, self.databases))
        self.sqlite.execute("REPLACE INTO catalog VALUES (1, ?)", [state])

    def database(self, name):
        if name not in self.databases:
            raise Refusal(errors.NO_DATABASE, "Database not exist")
        return self.databases[name]

    def drop_database(self, database):
        for stable in list(database.stables.values()):
            self.drop_stable(database, stable)
        del self.databases[database.name]

    def add_stable(self, database, stable):
        for kind, columns, key in (("rows", stable.columns, stable.key), ("tags", stable.tags, [])):
            self.sqlite.execute(
                f"CREATE TABLE {kind}_{stable.id} "
                f"({stable.slot_list(columns)}, PRIMARY KEY ({stable.slot_list(key)}))"
            )
        database.stables[stable.name] = stable

    def drop_stable(self, database, stable):
        self.sqlite.execute(
            "DELETE FROM children WHERE db = ? AND stable = ?", [database.name, stable.name]
        )
        for kind in ("rows", "tags"):
            self.sqlite.execute(f"DROP TABLE {kind}_{stable.id}")
        del database.stables[stable.name]

    def parent(self, database, child):
        """The super table of `child`, or None if there is no such child table."""
        found = self.sqlite.execute(
            "SELECT stable FROM children WHERE db = ? AND name = ?", [database.name, child]
        ).fetchone()
        return found and database.stables[found[0]]

    def add_child(self, database, stable, child, tags):
        """Create `child` unless `stable` has it, in which case `tags` are ignored."""
        parent = self.parent(database, child)
        if parent is stable:
            return
        if parent or child in database.stables:
            raise Refusal(errors.OTHER_STABLE, "Table already exists in other stables")
        self.sqlite.execute(
            "INSERT INTO children VALUES (?, ?, ?)", [database.name, child, stable.name]
        )
        values = [child, *(tags.get(tag.name) for tag in stable.tags)]
        self.sqlite.execute(f"INSERT INTO tags_{stable.id} VALUES ({marks(values)})", values)

    def drop_child(self, database, stable, child):
        self.sqlite.execute(
            "DELETE FROM children WHERE db = ? AND name = ?", [database.name, child]
        )
        for kind in ("rows", "tags"):
            self.sqlite.execute(f"DELETE FROM {kind}_{stable.id} WHERE tbname = ?", [child])

    def put(self, stable, child, row):
        """Store `{column: value}`. If its key exists, columns that it omits keep their values."""
        slots = [stable.slots[name] for name in row]
        updates = ", ".join(f"{slot} = excluded.{slot}" for slot in slots)
        self.sqlite.execute(
            f"INSERT INTO rows_{stable.id} (tbname, {', '.join(slots)}) VALUES (?, {marks(slots)}) "
            f"ON CONFLICT DO UPDATE SET {updates}",
            [child, *row.values()],
        )


def marks(values):
    return ", ".join("?" * len(values))


@dataclass
class Session:
    """One connection's view of the catalog."""

    catalog: Catalog
    current: str | None = None

    def database(self, name, code=errors.NO_DATABASE_CHOSEN):
        if not (name or self.current):
            raise Refusal(code, "db is not specified")
        return self.catalog.database(name or self.current)
