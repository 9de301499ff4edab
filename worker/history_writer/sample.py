"""Shows the rows that messages would give, and writes nothing."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import structlog
from msgspec import Struct

from history_writer.archive import readable
from history_writer.messages import Batch
from history_writer.sources.files import read_lines
from history_writer.stores.base import inspect
from history_writer.stores.config import StoreConfig
from history_writer.tables.binding import table_for
from history_writer.tables.planner import Catalog, Planner, Reading
from history_writer.tables.rows import Rows


class Row(Struct):
    table: str
    child: str
    values: dict[str, Any]


class Preview(Struct):
    line: int | str
    rows: list[Row]
    no_fix: int
    reason: str | None  # of its dead letter
    detail: str | None


def preview(
    path: Path, topic: str, reading: Reading, store: StoreConfig | None, from_broker: bool
) -> Iterator[Preview]:
    """With no store, the tables are taken to be as SQLite would make them."""
    tables = {role: table_for(role, mapped) for role, mapped in reading.mapping.tables.items()}
    catalog = Catalog(tables)
    if store:
        catalog = inspect(store.make(), reading.mapping, create=False).catalog
    planner = Planner(reading, catalog)
    for messages, _ in read_lines(path, topic):
        batch, now = Batch.of([messages]), time.time()
        if from_broker:
            batch.times = [int(now * 1000)] * len(messages)
        for index, line in enumerate(batch.positions):
            plan = planner.plan(batch, [index], now)
            tables_rows = (*plan.rows["frames"], *plan.rows["locations"], *plan.rows["chunks"])
            rows = [row for part in tables_rows for row in _rows(part, catalog)]
            letter = next(iter(plan.rejections), None)
            fault = (letter.reason, letter.detail) if letter else (None, None)
            yield Preview(line, rows, plan.no_fix, *fault)
    for doubt in planner.doubts():
        structlog.get_logger().warning(doubt)


def _rows(rows: Rows, catalog: Catalog) -> Iterator[Row]:
    filled = rows.tags | rows.columns
    for number, child in enumerate(rows.children):
        record = {column.name: values[number] for column, values in filled.items()}
        if isinstance(record.get("payload"), bytes):
            record["payload"] = f"({len(record['payload'])} bytes)"
        values = readable(list(filled), record, catalog.ticks_per_second)
        yield Row(rows.target.table.name, child, values)
