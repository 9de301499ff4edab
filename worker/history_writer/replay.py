"""Sends dead letters through the writer again, and marks those that now pass."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec import Struct, field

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
    replayed: int = 0
    still_failing: Counter[str] = field(default_factory=Counter)  # by today's reason


def replay(letters: Iterable[Letter], store: Store, planner: Planner) -> Replayed:
    """A letter that fails again stays as it is, and gets no second one."""
    writer = BatchWriter(store, planner.reading, writes_letters=False)
    result = Replayed()
    for group in _grouped(letters, result):
        batch = Batch.of(map(_message, group))
        batch.pinned = {
            n: letter["frame_ts"] for n, letter in enumerate(group) if letter["frame_ts"]
        }
        outcome = writer.write(batch, _BATCH_LETTERS)
        if outcome.problem:
            raise StoreError(outcome.problem.message, outcome.problem.reason)
        result.still_failing.update(rejection.reason.value for rejection in outcome.rejections)
        failed = {rejection.index for rejection in outcome.rejections}
        passed = [letter for index, letter in enumerate(group) if index not in failed]
        if passed:
            store.insert([_marks(passed, planner)])
            result.replayed += len(passed)
    return result


def _grouped(letters: Iterable[Letter], result: Replayed) -> Iterator[list[Letter]]:
    group: list[Letter] = []
    size = 0
    for letter in letters:
        if letter.payload is None:
            result.still_failing["incomplete"] += 1
            continue
        group.append(letter)
        size += len(letter.payload)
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
