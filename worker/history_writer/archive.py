"""Reads back what is stored: frames with their chunks put together, and dead letters."""

import re
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any

from history_writer.decode.times import rfc3339
from history_writer.decode.values import BadValueError
from history_writer.errors import UserError
from history_writer.stores.base import Condition, Store, inspect
from history_writer.tables.planner import Planner, Reading
from history_writer.tables.rows import reassemble
from history_writer.tables.schema import Column, Role

Record = dict[str, Any]

_AGE = re.compile(r"([0-9]{1,5})([smhd])")
_AGE_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


@dataclass(frozen=True)
class Letter:
    """A dead letter. One that was delivered twice with no broker time is there twice."""

    pieces: list[Record]
    payload: bytes | None  # None while some of its pieces are still to be written

    def __getitem__(self, field: str) -> Any:
        return self.pieces[0][field]


class Archive:
    def __init__(self, store: Store, reading: Reading) -> None:
        found = inspect(store, reading.mapping, create=False)
        if found.missing:
            absent = f"the table {found.missing[0]}" if found.database.exists else "the database"
            raise UserError(f"{absent} does not exist, so nothing is stored there")
        self._store = store
        self.planner = Planner(reading, found.catalog)

    def frames(
        self, event_id: str | None, vehicle: str | None, since: str | None, until: str | None
    ) -> Iterator[Record]:
        """Each matching frame, by column name, with times in RFC 3339."""
        target = self.planner.targets["frames"]
        conditions = self._between("frames", since, until)
        for field, value in (("event_id", event_id), ("vehicle_id", vehicle)):
            if value is not None:
                conditions.append((self._column("frames", field), "=", value))
        columns = [slot.column for slot in (*target.tags, *target.columns)]
        count = target.column_of("chunk_count")
        for record in self._select("frames", columns, conditions):
            if count and record[count.name]:
                record |= self._chunked_values(record, record[count.name])
            yield self.readable(columns, record)

    def letters(
        self, reasons: Sequence[str], since: str | None, until: str | None, pending: bool
    ) -> Iterator[Letter]:
        conditions = self._between("dead_letters", since, until)
        if reasons:
            conditions.append((self._column("dead_letters", "reason"), "IN", list(reasons)))
        table = self.planner.targets["dead_letters"].table
        records = self._select("dead_letters", [*table.tags, *table.columns], conditions)
        # The pieces of a letter share its time.
        for _, together in groupby(records, itemgetter("ts")):
            by_letter = defaultdict(list)
            for record in together:
                by_letter[record["message_key"], record["reason"]].append(record)
            for pieces in by_letter.values():
                if not (pending and all(piece["replayed_at"] for piece in pieces)):
                    yield Letter(pieces, reassemble(pieces))

    def readable(self, columns: Sequence[Column], record: Record) -> Record:
        return readable(columns, record, self.planner.catalog.ticks_per_second)

    def _chunked_values(self, frame: Record, expected: int) -> Record:
        target, table = self.planner.targets["frames"], self.planner.targets["chunks"].table
        conditions: list[Condition] = [
            (self._column("chunks", field), "=", frame[column.name])
            for field in ("ts", "event_key", "vehicle_id")
            if (column := target.column_of(field)) and frame[column.name] is not None
        ]
        by_column = defaultdict(list)
        for chunk in self._select("chunks", table.columns, conditions):
            by_column[chunk["column_name"]].append(chunk)
        payloads = {name: reassemble(chunks) for name, chunks in by_column.items()}
        if None in payloads.values() or sum(map(len, by_column.values())) < expected:
            raise UserError("a frame's chunks are not all there; if it is being written, try again")
        return {name: payload.decode() for name, payload in payloads.items() if payload}

    def _select(
        self, role: Role, columns: Sequence[Column], conditions: Sequence[Condition]
    ) -> Iterator[Record]:
        names = [column.name for column in columns]
        rows = self._store.select(self.planner.targets[role].table, columns, conditions)
        return (dict(zip(names, row, strict=True)) for row in rows)

    def _column(self, role: Role, field: str) -> Column:
        if column := self.planner.targets[role].column_of(field):
            return column
        raise UserError(f"the mapping stores no {field}, so frames cannot be found by it")

    def _between(self, role: Role, since: str | None, until: str | None) -> list[Condition]:
        stamp = self._column(role, "ts")
        conditions: list[Condition] = []
        if since is not None:
            conditions.append((stamp, ">=", self._ticks("--since", since)))
        if until is not None:
            conditions.append((stamp, "<=", self._ticks("--until", until)))
        return conditions

    def _ticks(self, option: str, text: str) -> int:
        if age := _AGE.fullmatch(text):
            moment = max(0, time.time() - int(age[1]) * _AGE_SECONDS[age[2]])
            return int(moment * self.planner.catalog.ticks_per_second)
        try:
            ticks = self.planner.time.convert(text)
        except BadValueError as error:
            raise UserError(f"{option} {error}") from None
        if ticks is None:
            raise UserError(f"{option} is empty")
        return ticks


def readable(columns: Sequence[Column], record: Record, ticks_per_second: int) -> Record:
    """The record with its times in RFC 3339."""
    times = [column.name for column in columns if column.type == "TIMESTAMP"]
    return record | {
        name: rfc3339(record[name], ticks_per_second)
        for name in times
        if record.get(name) is not None
    }
