"""Examines a store, and changes nothing in it."""

from collections.abc import Iterator
from contextlib import suppress

from history_writer.decode.times import DAY
from history_writer.errors import StoreError
from history_writer.findings import Finding
from history_writer.stores.base import RowsRefusedError, Store, inspect
from history_writer.stores.config import StoreConfig, TDengineConfig
from history_writer.tables.binding import Target
from history_writer.tables.planner import Planner, Reading
from history_writer.tables.rows import Filled, Rows

_PRECISIONS = {10**3: "ms", 10**6: "µs", 10**9: "ns"}


def check_store(config: StoreConfig, reading: Reading) -> Iterator[Finding]:
    store = config.make()
    subject = "server"
    try:
        database = store.open(create=False)
        yield Finding("ok", subject, f"reached, version {database.version}")
        if not database.exists:
            yield Finding("ok", "database", "does not exist yet; the worker will create it")
        yield Finding("ok", "precision", _PRECISIONS[database.ticks_per_second])
        if database.keep_seconds:
            days = f"{database.keep_seconds / DAY:g} days"
            yield Finding("ok", "keep", f"{days}; older rows expire, and cannot be written")
        yield from (Finding("warning", "durability", warning) for warning in database.warnings)
        if not database.warnings:
            yield Finding("ok", "durability", "writes are on disk before they are answered")

        subject = "schema"
        found = inspect(store, reading.mapping, create=False)
        existing = []
        for target in Planner(reading, found.catalog).targets.values():
            name = target.table.name
            state = "will be created" if name in found.missing else "fits"
            yield Finding("ok", subject, f"{name} {state}")
            existing += [] if name in found.missing else [target]

        subject = "rights"
        if existing and isinstance(config, TDengineConfig):
            for target in existing:
                _try_to_write(store, target)
            yield Finding("ok", subject, f"{config.user} may write to the tables")
    except StoreError as error:
        yield Finding("error", subject, str(error))
    finally:
        store.close()


def _try_to_write(store: Store, target: Target) -> None:
    """TDengine checks the user's rights first, and then refuses a row with no time."""
    row: Filled = {slot.column: [None] for slot in target.columns[:2]}
    with suppress(RowsRefusedError):
        store.insert([Rows(target, ["check"], {}, row)])
