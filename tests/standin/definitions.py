"""The statements that create, describe, alter and drop things."""

import re

from tests.standin import errors
from tests.standin.catalog import Database, Stable, no_table
from tests.standin.errors import Refusal
from tests.standin.insert import read_tags
from tests.standin.values import TICKS_PER_SECOND, TYPES, Column, Result

_DAY = 1440
_DEFAULTS = {
    "keep": [3650 * _DAY] * 3,
    "duration": 10 * _DAY,
    "precision": "ms",
    "cachemodel": "none",
    "replica": 1,
    "vgroups": 2,
    "buffer": 256,
    "wal_level": 1,
    "wal_fsync_period": 3000,
    "wal_retention_period": 3600,
}
_CHOICES = {
    "precision": TICKS_PER_SECOND,
    "cachemodel": ("none", "last_row", "last_value", "both"),
    "duration": range(60, 3650 * _DAY + 1),
    "replica": range(1, 4),
    "vgroups": range(1, 1025),
    "buffer": range(3, 16_385),
    "wal_level": range(3),
    "wal_fsync_period": range(180_001),
}
_KEY_TYPES = ("INT", "INT UNSIGNED", "BIGINT", "BIGINT UNSIGNED", "VARCHAR")


def create_database(session, cursor):
    quiet = cursor.accept("IF NOT EXISTS")
    name = cursor.name(64)
    options = _read_options(cursor, _DEFAULTS, "|".join(_DEFAULTS))
    if name in session.catalog.databases:
        if not quiet:
            raise Refusal(errors.DATABASE_EXISTS, "Database already exists")
    elif options["replica"] > 1:
        raise Refusal(errors.TOO_FEW_DNODES, "Out of dnodes")
    else:
        session.catalog.databases[name] = Database(name, options)


def alter_database(session, cursor):
    database = session.database(cursor.name())
    alterable = "keep|cachemodel|wal_level|wal_fsync_period"
    database.options = _read_options(cursor, database.options, alterable)


def _read_options(cursor, options, allowed):
    def minutes():
        number, unit = re.fullmatch(r"(\d+)(.?)", cursor.take(r"\d+[dhm]?")).groups()
        return int(number) * {"m": 1, "h": 60}.get(unit, _DAY)

    options = dict(options)
    while cursor.peek():
        match name := cursor.take(allowed).lower():
            case "keep":
                given = cursor.several(minutes)
                value = (given + given[-1:] * 2)[:3]
            case "duration":
                value = minutes()
            case "precision" | "cachemodel":
                value = cursor.string()
            case _:
                value = cursor.integer()
        if value not in _CHOICES.get(name, [value]):
            raise Refusal(errors.BAD_OPTION, f"Invalid option {name}: {value}")
        options[name] = value
    keep = options["keep"]
    longest = (365 * 292 if options["precision"] == "ns" else 365_000) * _DAY
    if not _DAY <= keep[0] <= keep[-1] <= longest:
        raise Refusal(errors.BAD_OPTION, f"Invalid option keep: {keep}")
    if keep[0] < 3 * options["duration"]:
        raise Refusal(
            errors.BAD_OPTION,
            "Invalid duration value, should be keep2 >= keep1 >= keep0 >= 3 * duration",
        )
    return options


def drop_database(session, cursor):
    quiet = cursor.accept("IF EXISTS")
    name = cursor.name()
    cursor.end()
    if name in session.catalog.databases or not quiet:
        session.catalog.drop_database(session.database(name))


def use(session, cursor):
    database = session.database(cursor.name())
    cursor.end()
    session.current = database.name


def flush_database(session, cursor):
    session.database(cursor.name())
    cursor.end()


def create_table(session, cursor):
    quiet = cursor.accept("IF NOT EXISTS")
    database_name, name = cursor.table()
    create = _create_child if cursor.accept("USING") else _create_stable
    create(session.catalog, session.database(database_name), name, quiet, cursor)


def _create_child(catalog, database, name, quiet, cursor):
    stable = database.stable(cursor.table()[1])
    names = cursor.bracketed(cursor.name) if cursor.peek() == "(" else None
    cursor.expect("TAGS")
    tags = read_tags(database, stable, names, cursor.bracketed(cursor.take))
    cursor.end()
    if not quiet and catalog.parent(database, name) is stable:
        raise Refusal(errors.TABLE_EXISTS, "Table already exists")
    catalog.add_child(database, stable, name, tags)


def _create_stable(catalog, database, name, quiet, cursor):
    declared = cursor.bracketed(lambda: (_read_column(cursor), cursor.accept("PRIMARY KEY")))
    cursor.expect("TAGS")
    tags = cursor.bracketed(lambda: _read_column(cursor))
    cursor.end()
    keys = [position for position, (_, is_key) in enumerate(declared) if is_key]
    stable = Stable(name, [column for column, _ in declared], tags, key_length=1 + len(keys))
    _check_schema(stable, keys)
    if name not in database.stables:
        catalog.add_stable(database, stable)
    elif not quiet:
        raise Refusal(errors.STABLE_EXISTS, "STable already exists")


def _read_column(cursor):
    name = cursor.name(64)
    kind = cursor.take("|".join([*TYPES, "BINARY"])).upper()
    kind = "VARCHAR" if kind == "BINARY" else kind
    if f"{kind} UNSIGNED" in TYPES and cursor.accept("UNSIGNED"):
        kind += " UNSIGNED"
    return Column(name, kind, 0 if TYPES[kind].layout else cursor.bracketed(cursor.integer)[0])


def _check_schema(stable, keys):
    if stable.columns[0].type != "TIMESTAMP":
        raise Refusal(errors.FIRST_COLUMN, "First column must be timestamp")
    if len(stable.columns) < 2:
        raise Refusal(errors.COLUMN_COUNT, "Illegal number of columns")
    if len(stable.slots) < len(stable.columns + stable.tags):
        raise Refusal(errors.DUPLICATE_COLUMN, "Duplicate column name")
    if keys not in ([], [1]):
        raise Refusal(errors.KEY_POSITION, "primary key column must be second column")
    if keys and stable.columns[1].type not in _KEY_TYPES:
        raise Refusal(errors.KEY_TYPE, "primary key column must be of an integer type or varchar")
    for columns, widest, total, code in (
        (stable.columns, 65_519, 65_531, errors.ROW_TOO_WIDE),
        (stable.tags, 16_384, 16_384, errors.TAGS_TOO_WIDE),
    ):
        if any(column.size > widest or not column.length for column in columns):
            raise Refusal(errors.BAD_WIDTH, "Invalid column length for var length type")
        if sum(column.size for column in columns) > total:
            raise Refusal(code, f"Row length exceeds max length {total}")


def drop_table(session, cursor, missing=no_table):
    quiet = cursor.accept("IF EXISTS")
    database_name, name = cursor.table()
    cursor.end()
    database = session.database(database_name)
    if name in database.stables:
        session.catalog.drop_stable(database, database.stables[name])
    elif stable := session.catalog.parent(database, name):
        session.catalog.drop_child(database, stable, name)
    elif not quiet:
        raise missing()


def drop_stable(session, cursor):
    drop_table(session, cursor, lambda: Refusal(errors.NO_STABLE, "STable not exist"))


def describe(session, cursor):
    database_name, name = cursor.table()
    cursor.end()
    database = session.database(database_name)
    stable = session.catalog.parent(database, name) or database.stable(name)
    rows = []
    for column in stable.columns:
        kind = TYPES[column.type]
        note = "PRIMARY KEY" if column in stable.key[1:] else ""
        storage = kind.encoding, kind.compression, "medium"
        rows.append((column.name, column.type, column.length, note, *storage))
    rows += [(tag.name, tag.type, tag.length, "TAG", *["disabled"] * 3) for tag in stable.tags]
    names = ("field", "type", "length", "note", "encode", "compress", "level")
    header = [Column(n, "INT") if n == "length" else Column(n, "VARCHAR", 64) for n in names]
    return Result(header, rows)
