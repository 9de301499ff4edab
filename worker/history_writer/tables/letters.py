"""The rows of dead letters. Whatever the message holds, the store can take them."""

from collections.abc import Iterator
from typing import Any

from history_writer.decode.keys import message_key, part_key
from history_writer.decode.times import Window
from history_writer.messages import Batch, Rejection
from history_writer.tables.binding import Target
from history_writer.tables.rows import Rows, pieces

# A letter is never stamped this near the end of KEEP, where the server's clock might disagree.
_MARGIN_SECONDS = 3600


def letter_rows(
    target: Target,
    batch: Batch,
    rejections: list[Rejection],
    frame_stamps: dict[int, int],
    window: Window,
) -> Rows:
    """`replayed_at` is left out, so that a message delivered again keeps its mark."""
    widths = {slot.field: slot.column.width for slot in target.columns}
    records: list[dict[str, Any]] = []
    for rejection in rejections:
        frame_ts = frame_stamps.get(rejection.index)
        records += _records(batch, rejection, frame_ts, window, widths)
    return Rows.of_records(target, records)


def _records(
    batch: Batch, rejection: Rejection, frame_ts: int | None, window: Window, widths: dict[str, int]
) -> Iterator[dict[str, Any]]:
    index = rejection.index
    value, broker_time = batch.values[index], batch.times[index]
    source = batch.topics[index], batch.origins[index], batch.positions[index]
    key = message_key(value, *source)
    ts = window.from_ms(broker_time) or 0
    if not (window.holds(ts) and window.holds(ts - _MARGIN_SECONDS * window.ticks_per_second)):
        ts = window.now
    names = ("source_topic", "source_origin", "source_position", "detail")
    notes = {
        name: _fitted(str(text), widths[name])
        for name, text in zip(names, (*source, rejection.detail), strict=True)
    }
    for piece in pieces(value):
        yield {
            "ts": ts,
            "piece_key": part_key(key, piece["piece"]),
            "message_key": key,
            "reason": str(rejection.reason),
            "broker_time_ms": broker_time,
            "frame_ts": frame_ts,
            **notes,
            **piece,
        }


def _fitted(note: str, width: int) -> str | None:
    """Notes are about the message and not part of it, so they may be cut."""
    return note.replace("\0", " ").encode()[:width].decode(errors="ignore") or None
