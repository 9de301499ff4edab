"""Rows for one table, held by column."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from operator import itemgetter
from typing import Any

from history_writer.decode.sheet import Column, gather
from history_writer.tables.binding import Target
from history_writer.tables.schema import PIECE_BYTES
from history_writer.tables.schema import Column as Definition

Filled = dict[Definition, Column]


@dataclass(frozen=True)
class Rows:
    """A column that is left out keeps the value that it has in the store."""

    target: Target
    children: Sequence[str]
    tags: Filled
    columns: Filled

    @classmethod
    def of_records(cls, target: Target, records: Sequence[dict[str, Any]]) -> "Rows":
        """For the rarer tables, whose rows are made one at a time, keyed by field."""

        def column(field: str) -> Column:
            return [record[field] for record in records]

        given = records[0] if records else {}
        tags, columns = (
            {slot.column: column(slot.field) for slot in slots if slot.field in given}
            for slots in (target.tags, target.columns)
        )
        children = target.namer.names([column(field) for field in target.namer.fields])
        return cls(target, children, tags, columns)

    def __len__(self) -> int:
        return len(self.children)

    def slices(self, size: int) -> Iterator["Rows"]:
        if 0 < len(self) <= size:
            yield self
            return
        for start in range(0, len(self), size):
            yield self._changed(itemgetter(slice(start, start + size)))

    def where(self, keep: Sequence[bool]) -> "Rows":
        return self._changed(lambda column: list(compress(column, keep)))

    def in_order_of_child(self) -> "Rows":
        order = sorted(range(len(self)), key=self.children.__getitem__)
        return self._changed(lambda column: gather(column, order))

    def _changed(self, change: Callable[[Column], Column]) -> "Rows":
        tags, columns = (
            {definition: change(values) for definition, values in filled.items()}
            for filled in (self.tags, self.columns)
        )
        return Rows(self.target, change(self.children), tags, columns)


def pieces(payload: bytes) -> Iterator[dict[str, Any]]:
    """The fields of each row that holds a piece. Even an empty payload has one."""
    starts = range(0, len(payload) or 1, PIECE_BYTES)
    for piece, start in enumerate(starts):
        part = payload[start : start + PIECE_BYTES]
        yield {"piece": piece, "pieces": len(starts), "payload": part}


def reassemble(records: Sequence[dict[str, Any]]) -> bytes | None:
    """The payload of some rows made by `pieces`, or None if one is missing."""
    parts = {record["piece"]: record["payload"] or b"" for record in records}
    if not records or parts.keys() != set(range(records[0]["pieces"])):
        return None
    return b"".join(parts[piece] for piece in sorted(parts))
