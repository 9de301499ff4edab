"""Hands each statement to the code that runs it."""

from tests.standin import definitions, errors, insert, users
from tests.standin.errors import Refusal
from tests.standin.query import Select
from tests.standin.tokens import Cursor

LONGEST_STATEMENT = 1024 * 1024

_HANDLERS = {
    "SELECT": lambda session, cursor: Select(session, cursor).run(),
    "DESCRIBE": definitions.describe,
    "USE": definitions.use,
    "CREATE DATABASE": definitions.create_database,
    "ALTER DATABASE": definitions.alter_database,
    "FLUSH DATABASE": definitions.flush_database,
    "DROP DATABASE": definitions.drop_database,
    "CREATE STABLE": definitions.create_table,
    "CREATE TABLE": definitions.create_table,
    "DROP STABLE": definitions.drop_stable,
    "DROP TABLE": definitions.drop_table,
    "CREATE USER": users.create_user,
    "ALTER USER": users.alter_user,
    "DROP USER": users.drop_user,
}


def execute(session, sql):
    """A query's `Result`, or else the number of rows written. What it wrote survives a kill."""
    if len(sql.encode()) > LONGEST_STATEMENT:
        raise Refusal(errors.TOO_LONG, "SQL statement too long")
    catalog = session.catalog
    catalog.sqlite.execute("BEGIN")
    try:
        if insert.START.match(sql):
            return insert.insert(session, sql)
        cursor = Cursor(sql)
        for opening, handler in _HANDLERS.items():
            if cursor.accept(opening):
                if result := handler(session, cursor):
                    return result
                catalog.save()
                return 0
        raise cursor.refusal()
    finally:
        # Also after a refusal: the vgroups that took their rows keep them.
        catalog.sqlite.commit()
