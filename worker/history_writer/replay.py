"""Sends dead letters through the writer again, and marks those that now pass."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec import Struct

from history_writer.archive import Letter
from history_writer.errors import StoreError
from history_writer.messages import Batch, Messages
from history_writer.stores.base import Store
from history_writer.tables.planner import Planner
from history_writer.tables.rows import Rows
from history_writer.writer.batch_writer import BatchWriter

_BATCH_LETTERS = 1000
_BATCH_BYTES = 2 * 1024 * 1024


class Replayed(Struct):
    replayed: int
    still_failing: Counter[str]  # by today's reason


def replay(letters: Iterable[Letter], store: Store, planner: Planner) -> Replayed:
    """A letter that fails again stays as it is, and gets no second one."""
    writer = BatchWriter(store, planner.reading, writes_letters=False)
    verdicts: dict[int, str | None] = {}  # by key, as a letter may be there twice
    for group in _grouped(letters):
        verdicts |= {letter["message_key"]: "incomplete" for letter in group}
        group = [letter for letter in group if letter.payload is not None]
        batch = Batch.of(map(_message, group))
        batch.pinned = {n: each["frame_ts"] for n, each in enumerate(group) if each["frame_ts"]}
        outcome = writer.write(batch, _BATCH_LETTERS)
        if outcome.problem:
            raise StoreError(outcome.problem.message, outcome.problem.reason)
        failed = {rejection.index: rejection.reason.value for rejection in outcome.rejections}
        if passed := [letter for n, letter in enumerate(group) if n not in failed]:
            store.insert([_marks(passed, planner)])
        verdicts |= {letter["message_key"]: failed.get(n) for n, letter in enumerate(group)}
    still_failing = Counter(filter(None, verdicts.values()))
    return Replayed(len(verdicts) - still_failing.total(), still_failing)


def _grouped(letters: Iterable[Letter]) -> Iterator[list[Letter]]:
    group: list[Letter] = []
    size = 0
    for letter in letters:
        group.append(letter)
        size += len(letter.payload or b"")
        if len(group) == _BATCH_LETTERS or size >= _BATCH_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def _message(letter: Letter) -> Messages:
    return Messages(
        letter["source_topic"] or "",
        letter["source_origin"] or "",
        [letter.payload or b""],
        [letter["broker_time_ms"]],
        [letter["source_position"]],
    )


def _marks(letters: list[Letter], planner: Planner) -> Rows:
    now = int(time.time() * planner.catalog.ticks_per_second)
    marks = [
        {name: piece[name] for name in ("ts", "piece_key", "reason")} | {"replayed_at": now}
        for letter in letters
        for piece in letter.pieces
    ]
    return Rows.of_records(planner.targets["dead_letters"], marks)
