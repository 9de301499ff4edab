"""Reads the four tables with plain SQL, as a user's own program would."""

from collections import defaultdict
from typing import NamedTuple

from tests.worker.envelopes import ids

_FRAME_TEXTS = (
    *("protocol", "vehicle_id", "event_id", "message_type", "raw_hex", "parsed_json"),
    *("parsed_fields", "extra_json", "parse_status", "parse_error", "source_topic"),
)


class DeadLetter(NamedTuple):
    reason: str
    detail: str
    payload: bytes


def quoted(text):
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def stored_ids(database, messages, table="raw_frames"):
    """The event id of each row that these messages gave. A duplicate shows twice."""
    wanted = set(ids(messages))
    return sorted(i for i in database.column(f"SELECT event_id FROM {table}") if i in wanted)


def assert_stored_once(database, messages):
    for table in ("raw_frames", "locations"):
        found = stored_ids(database, messages, table)
        assert found == ids(messages), f"{table} has {len(found)} rows for {len(messages)} messages"


def frames(database, where):
    """The matching raw frames, in order of time, with their chunks put back."""
    names = ("ts", "event_time", "event_key", "chunk_count", *_FRAME_TEXTS)
    columns = ["CAST(ts AS BIGINT)", "CAST(event_time AS BIGINT)", *names[2:]]
    rows = database.query(f"SELECT {', '.join(columns)} FROM raw_frames WHERE {where} ORDER BY ts")
    found = [dict(zip(names, row, strict=True)) for row in rows]
    return [each | _chunked(database, each) if each["chunk_count"] else each for each in found]


def frame(database, message):
    [only] = frames(database, f"event_id = {quoted(str(message['event_id']))}")
    return only


def _chunked(database, raw):
    pieces = database.query(
        "SELECT column_name, payload, piece FROM raw_frame_payload_chunks "
        f"WHERE ts = {raw['ts']} AND event_key = {raw['event_key']} ORDER BY piece"
    )
    assert len(pieces) == raw["chunk_count"]
    values = defaultdict(bytes)
    for column, payload, _ in pieces:
        values[column] += payload
    return {column: value.decode() for column, value in values.items()}


def dead_letters(database, where="1 = 1"):
    """The matching dead letters, each with its pieces joined."""
    letters = {}
    for key, reason, detail, payload, _ in database.query(
        "SELECT message_key, reason, detail, payload, piece FROM dead_letters "
        f"WHERE {where} ORDER BY piece"
    ):
        letters.setdefault((key, reason, detail), []).append(payload)
    return [DeadLetter(*key[1:], b"".join(pieces)) for key, pieces in letters.items()]
