"""Compares what is stored with what was published, row by row and column by column.

Each stored row names its message, which is made again from the seed. The tables are streamed:
the ledger keeps one byte for each message, and the key of each frame that has chunks.
"""

import re
from collections import Counter, defaultdict
from contextlib import closing
from dataclasses import dataclass, field

from tests.chaos.stream import (
    ANY_HASH,
    Kind,
    number_in_letter,
    number_in_longitude,
    number_in_raw_hex,
)

FRAMES, LOCATIONS, CHUNKS, LETTERS = TABLES = (
    *("raw_frames", "locations"),
    *("raw_frame_payload_chunks", "dead_letters"),
)
_OWNER = "CAST(ts AS BIGINT), protocol, vehicle_id"
_COLUMNS = {
    FRAMES: f"{_OWNER}, event_id, raw_hex, message_type, CAST(event_time AS BIGINT), "
    "parsed_json, parsed_fields, extra_json, parse_status, parse_error, source_topic, "
    "chunk_count, event_key",
    LOCATIONS: f"{_OWNER}, event_id, latitude, longitude, speed_kmh, direction, altitude_m",
    CHUNKS: f"event_key, {_OWNER}, column_name, piece, pieces, payload",
    LETTERS: "message_key, source_topic, reason, piece, pieces, payload",
}
# A message's byte has a bit for each table that has its row, and one for each that had it when
# it was dropped.
_BITS = {table: 1 << place for place, table in enumerate(TABLES)}
_HELD = len(TABLES)
_USUAL = _BITS[FRAMES] | _BITS[LOCATIONS]
_EXAMPLES = 3


@dataclass
class Verdict:
    messages: int = 0
    compared: Counter = field(default_factory=Counter)
    dropped: Counter = field(default_factory=Counter)  # compared before the drop, and not since
    wrong: Counter = field(default_factory=Counter)  # by (what is wrong, table)
    examples: list = field(default_factory=list)

    def count(self, what):
        return sum(number for (found, _), number in self.wrong.items() if found == what)

    def note(self, what, table, detail):
        self.wrong[what, table] += 1
        if self.wrong[what, table] <= _EXAMPLES:
            self.examples.append(f"{what} in {table}: {detail}"[:1500])


class Ledger:
    def __init__(self, stream, database):
        self._stream, self._database = stream, database
        self._marks = bytearray()
        self._chunked = {}
        self._verdict = Verdict()

    def settle_before_drop(self, table, child, published):
        """Compare the rows that a drop will take, and exempt just those. Writes must be held."""
        where = child and f"tbname = '{child}'"
        read = None
        # A statement that was on its way when writes were held may land during the first pass.
        while read != (read := self._database.count(table, where)):
            numbers = list(self._compare(table, published, where))
            for n in numbers:
                self._marks[n] = self._marks[n] & ~_BITS[table] | _BITS[table] << _HELD

    def judge(self, published):
        """The verdict on messages 0 to `published`, all of which must be acknowledged."""
        verdict = self._verdict
        verdict.messages = published
        for table in TABLES:
            verdict.compared[table] = sum(1 for _ in self._compare(table, published))
        for n, marks in enumerate(self._marks):
            if marks == _USUAL and self._stream.kind(n) is Kind.PLAIN:
                continue
            for table, bit in _BITS.items():
                if marks & bit:
                    continue
                if marks & bit << _HELD:
                    verdict.dropped[table] += 1
                    verdict.compared[table] += 1
                elif getattr(self._stream, table)(n):
                    verdict.note("lost", table, f"message {n}, {self._stream.kind(n).name}")
        return verdict

    def _compare(self, table, published, where=None):
        """Note what is wrong with each stored row, and yield the number of its message."""
        marks, note, bit = self._marks, self._verdict.note, _BITS[table]
        marks.extend(bytes(published - len(marks)))
        expected = getattr(self._stream, table)
        for n, row in self._numbered(table, where):
            wanted = expected(n) if n is not None and 0 <= n < published else None
            if not wanted:
                good = table == LETTERS and n is not None
                note(
                    "wrongly dead-lettered" if good else "unexpected", table, f"message {n}: {row}"
                )
            elif marks[n] & bit:
                note("duplicated", table, f"message {n}: {row}")
            else:
                marks[n] |= bit
                if row != wanted and (changes := _differences(row, wanted)):
                    note("altered", table, f"message {n}: {changes}")
                yield n

    def _numbered(self, table, where):
        """Each row, or each value put together from its pieces, with its message's number."""
        with closing(self._database.server.connect(self._database.name)) as connection:
            rows = connection.query(
                f"SELECT {_COLUMNS[table]} FROM {table} WHERE {where or '1 = 1'}"
            )
            if table == FRAMES:
                for row in rows:
                    n = _read(number_in_raw_hex, row[4])
                    if row[-2]:
                        self._chunked[row[0], row[-1]] = n
                    yield n, row[:-1]
            elif table == LOCATIONS:
                yield from ((_read(number_in_longitude, row[5]), row) for row in rows)
            else:
                for key, *row in self._reassembled(table, rows):
                    letter = table == LETTERS
                    n = (
                        _read(number_in_letter, row[-1])
                        if letter
                        else self._chunked.get((row[0], key))
                    )
                    yield n, tuple(row)

    def _reassembled(self, table, rows):
        unfinished = defaultdict(dict)
        for *whole, piece, pieces, payload in rows:
            parts = unfinished[key := tuple(whole)]
            if piece in parts:
                self._verdict.note("duplicated", table, f"piece {piece} of {key}")
            parts[piece] = bytes(payload or b"")
            if parts.keys() == set(range(pieces)):
                yield *key, b"".join(parts[place] for place in range(pieces))
                del unfinished[key]
        for key, parts in unfinished.items():
            self._verdict.note("altered", table, f"{key} has only the pieces {sorted(parts)}")


def _read(number_in, value):
    try:
        return number_in(value)
    except (ValueError, TypeError, KeyError):
        return None


def _differences(row, wanted):
    return [
        f"{found!r:.200} for {due!r:.200}"
        for found, due in zip(row, wanted, strict=True)
        if found != due and not (due is ANY_HASH and re.fullmatch("[0-9a-f]{32}", found or ""))
    ]
