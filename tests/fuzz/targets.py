"""What is fuzzed. Each target takes any bytes, and raises if the product breaks a promise."""

import json
import re

import yaml

from history_writer.tables.schema import Column, Table
from tests.fuzz.oracle import check_literal, check_rows
from tests.harness.process import CHECKOUT
from tests.unit.planning import NOW_MS, batch_of, envelope, planner, records

_EXAMPLE = CHECKOUT / "examples" / "mapping"


def _own_table(name, keyed, columns, tags):
    def parsed(declarations):
        found = re.findall(r"(\w+) (\w+)(?:\((\d+)\))?", declarations)
        return tuple(Column(name, kind, int(width or 0)) for name, kind, width in found)

    return Table(name, parsed(columns.replace(" PRIMARY KEY", "")), parsed(tags), keyed)


def _example_planner():
    ddl = re.findall(r"STABLE (\w+) \((.*)\) TAGS \((.*)\)", (_EXAMPLE / "tables.sql").read_text())
    tables = [_own_table(name, "KEY" in columns, columns, tags) for name, columns, tags in ddl]
    mapping = yaml.safe_load((_EXAMPLE / "mapping.yaml").read_bytes())
    by_role = dict(zip(("frames", "locations"), tables, strict=True))
    return planner(mapping, by_role, timezone="Europe/London")


_PLANNERS = (
    planner(),
    planner(format="emqx-jt808"),
    planner(format="emqx-gbt32960"),
    _example_planner(),
    planner(ticks_per_second=10**9, timezone="Asia/Shanghai"),
)
_TEXT_FIELDS = ("vehicle_id", "event_id", "parse_error", "protocol", "raw_hex", "message_type")
_WIDE_TEXT = Column("text", "VARCHAR", 65_517)


def decoder(data):
    """The first byte chooses a format, and each line after it is a message."""
    if data:
        _check(_PLANNERS[data[0] % len(_PLANNERS)], data[1:].split(b"\n"))


def renderer(data):
    """Byte 0xFF separates texts. Each is a literal, and has a turn in every field of a frame."""
    texts = [part.decode(errors="ignore") for part in data.split(b"\xff")[:4]]
    for text in texts:
        check_literal(_WIDE_TEXT, text.replace("\0", ""))
    fields = [dict.fromkeys(_TEXT_FIELDS, text) | {"parsed": [text]} for text in texts]
    frames = _check(_PLANNERS[0], [envelope(**each) for each in fields])
    for text, frame in zip(texts, frames, strict=True):
        assert frame["raw_hex"] == (text or None) or frame["chunk_count"]
    # Under a mapping, a vehicle's id is part of its table's name.
    _check(_PLANNERS[3], [{"device": {"vin": text}, "driver": text} for text in texts])


def _check(chosen, messages):
    """Each message gives a frame or a whole dead letter, and each row renders faithfully."""
    batch = batch_of(messages, broker_time=NOW_MS)
    try:
        plan = chosen.plan(batch, range(len(messages)), NOW_MS / 1000)
    except RecursionError:
        # The writer makes a dead letter of this, which is right only past the stated limit.
        assert any(value.count(b"[") + value.count(b"{") > 500 for value in batch.values)
        return []
    for tables in plan.rows.values():
        for rows in filter(len, tables):
            check_rows(rows)
    letters = records(plan.rows["dead_letters"])
    for letter in letters:
        assert letter["payload"] == batch.values[int(letter["source_position"])]
    frames = records(plan.rows["frames"])
    assert len(frames) + sum(letter["frame_ts"] is None for letter in letters) == len(messages)
    return frames


def _decoder_seeds():
    fix = {"status": 2, "latitude": 31230416, "longitude": 121473701, "time": "270104155958"}
    fix |= {"speed": 655, "direction": 90, "altitude": 12}
    header = {"msg_id": 512, "phone": "013800138000", "proto_ver": 1}
    report = {"header": header, "body": fix}
    reports = {"header": header | {"msg_id": 1796}, "body": {"location": [fix, fix]}}
    time = {"Year": 27, "Month": 1, "Day": 4, "Hour": 15, "Minute": 59, "Second": 58}
    place = {"Type": "Location", "Status": 0, "Latitude": 31230416, "Longitude": 121473701}
    infos = [place, {"Type": "Vehicle", "Speed": 655}]
    national = {"Cmd": 2, "Vin": "LSVAB1234E2000001", "Data": {"Time": time, "Infos": infos}}
    flat = {"latitude": 31.5, "longitude": "121.25", "speed_kmh": 5, "fix_valid": True}
    envelopes = [
        envelope(event_time="2027-01-04T15:59:58.25+08:00", parsed_fields=flat, other=[1]),
        envelope(received_at="2027-01-04 16:00:00", parsed=flat, parsed_fields=None),
        *({"parsed": each} for each in (report, national)),
    ]
    examples = list(map(json.loads, (_EXAMPLE / "sample.jsonl").read_bytes().splitlines()))
    for number, messages in enumerate(
        (envelopes, [report, reports], [national], examples, envelopes)
    ):
        lines = [json.dumps(message).encode() for message in messages]
        yield from (bytes([number]) + text for text in (*lines, b"\n".join(lines)))


_AWKWARD = ("a\\'b", "\\", "'); DROP TABLE x; --", "`a.b`", "沪A\0\n", "\\x41\\%", "NULL", "AB-1")
SEEDS = {
    decoder: list(_decoder_seeds()),
    renderer: [b"%s\xffplain\xff%s" % (text.encode(), text.encode()) for text in _AWKWARD],
}
