"""Rows held by column, so that a batch costs a few passes in C and not a loop for each value."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

from history_writer.decode.values import BadValueError, Kind
from history_writer.messages import Reason

Column = Sequence[Any]

_MOST_FAULTS = 8


class Faults:
    """What is wrong with each message. All of one message's faults go into one dead letter."""

    def __init__(self) -> None:
        self._found: dict[int, dict[str, tuple[Reason, str]]] = {}

    def add(self, message: int, reason: Reason, subject: str, complaint: str) -> None:
        """Record the first fault of each subject: later ones only follow from it."""
        self._found.setdefault(message, {}).setdefault(subject, (reason, complaint))

    def blames(self, message: int, subject: str) -> bool:
        return subject in self._found.get(message, ())

    def __len__(self) -> int:
        return len(self._found)

    def __iter__(self) -> Iterator[tuple[int, Reason, str]]:
        """Each message with its gravest reason, and the details."""
        gravity = list(Reason).index
        for message, faults in sorted(self._found.items()):
            ranked = sorted(faults.items(), key=lambda fault: gravity(fault[1][0]))[:_MOST_FAULTS]
            detail = "; ".join(f"{subject} {complaint}" for subject, (_, complaint) in ranked)
            yield message, ranked[0][1][0], detail


@dataclass
class Sheet:
    owners: Sequence[int]  # for each row, the index of its message
    columns: dict[str, Column]
    faults: Faults

    def __len__(self) -> int:
        return len(self.owners)

    def __getitem__(self, name: str) -> Column:
        return self.columns[name]

    def __setitem__(self, name: str, column: Column) -> None:
        self.columns[name] = column

    def convert(self, name: str, kind: Kind, reason: Reason = Reason.BAD_VALUE) -> None:
        self[name] = self.converted(self[name], name, kind, reason)

    def converted(
        self, values: Column, name: str, kind: Kind, reason: Reason = Reason.BAD_VALUE
    ) -> Column:
        return values if kind.accepts(values) else self.each(values, name, kind.convert, reason)

    def each(
        self,
        values: Column,
        name: str,
        change: Callable[[Any], Any],
        reason: Reason = Reason.BAD_VALUE,
    ) -> Column:
        """Change every value. A bad one becomes None, and a fault of its message."""
        changed = []
        for owner, value in zip(self.owners, values, strict=True):
            try:
                changed.append(None if value is None else change(value))
            except BadValueError as error:
                self.faults.add(owner, reason, name, str(error))
                changed.append(None)
        return changed

    def where(self, keep: Sequence[object]) -> "Sheet":
        if all(keep):
            return self
        columns: dict[str, Column] = {
            name: list(compress(column, keep)) for name, column in self.columns.items()
        }
        return Sheet(list(compress(self.owners, keep)), columns, self.faults)


def gather(column: Column, rows: Sequence[int]) -> Column:
    if rows == range(len(column)):
        return column
    return list(map(column.__getitem__, rows))
