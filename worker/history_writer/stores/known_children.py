"""Which child tables may be addressed by name alone, the cheapest statement for the server."""

from collections.abc import Sequence
from itertools import islice

from history_writer.tables.rows import Rows

# About 16 MB. Children beyond it go through their super table, which only costs more.
_MOST_KNOWN = 200_000
# taosAdapter looks a child up the first time that it is named, at ten times the cost of a row.
# Learning gradually spreads that over many statements.
_LEARNT_AT_ONCE = 250


class KnownChildren:
    def __init__(self) -> None:
        # Hashes take half the memory of names. A collision gives "no such table", and a retry.
        self._hashes: set[int] = set()

    def split(self, tables: Sequence[Rows]) -> tuple[list[Rows], list[Rows]]:
        """The rows of children that are known to exist, and the others."""
        known, new = [], []
        for rows in tables:
            found = _fills_every_column(rows) and list(
                map(self._hashes.__contains__, map(hash, rows.children))
            )
            if not found or not any(found):
                new.append(rows)
            elif all(found):
                known.append(rows)
            else:
                known.append(rows.where(found))
                new.append(rows.where([not is_known for is_known in found]))
        return known, new

    def learn(self, stored: Sequence[Rows]) -> None:
        for rows in filter(_fills_every_column, stored):
            if len(self._hashes) < _MOST_KNOWN:
                children = islice(dict.fromkeys(rows.children), _LEARNT_AT_ONCE)
                self._hashes.update(map(hash, children))


def _fills_every_column(rows: Rows) -> bool:
    """A column list for each child would cost the server more than its name saves."""
    return len(rows.columns) == len(rows.target.table.columns)
