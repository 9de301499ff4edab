"""The tables of `information_schema`, filled when they are read."""

from tests.standin.catalog import marks, no_table
from tests.standin.values import Column


def _text(*names):
    return [Column(name, "VARCHAR", 192) for name in names]


def _duration(minutes):
    for unit, size in (("d", 1440), ("h", 60), ("m", 1)):
        if minutes % size == 0:
            return f"{minutes // size}{unit}"
    raise AssertionError(minutes)


def _databases(catalog):
    columns = [
        *_text("name", "keep", "duration", "precision", "cachemodel", "status"),
        *(Column(name, "TINYINT") for name in ("replica", "wal_level")),
        *(Column(name, "INT") for name in ("vgroups", "buffer", "wal_fsync_period")),
        Column("wal_retention_period", "INT"),
    ]
    rows = []
    for database in catalog.databases.values():
        shown = database.options | {
            "name": database.name,
            "keep": ",".join(map(_duration, database.options["keep"])),
            "duration": _duration(database.options["duration"]),
            "status": "ready",
        }
        rows.append([shown[column.name] for column in columns])
    return columns, rows


def _stables(catalog):
    rows = [(db.name, name) for db in catalog.databases.values() for name in db.stables]
    return _text("db_name", "stable_name"), rows


def _tables(catalog):
    rows = catalog.sqlite.execute("SELECT db, name, stable FROM children").fetchall()
    return _text("db_name", "table_name", "stable_name"), rows


def _users(catalog):
    return _text("name"), [[name] for name in catalog.passwords]


_TABLES = {
    "ins_databases": _databases,
    "ins_stables": _stables,
    "ins_tables": _tables,
    "ins_users": _users,
}


def fill(catalog, name):
    """Put the table's rows in SQLite's `temp.system`, and return its columns."""
    if name not in _TABLES:
        raise no_table()
    columns, rows = _TABLES[name](catalog)
    slots = ", ".join(f"c{n}" for n in range(len(columns)))
    catalog.sqlite.execute("DROP TABLE IF EXISTS temp.system")
    catalog.sqlite.execute(f"CREATE TABLE temp.system ({slots})")
    catalog.sqlite.executemany(f"INSERT INTO temp.system VALUES ({marks(columns)})", rows)
    return columns
