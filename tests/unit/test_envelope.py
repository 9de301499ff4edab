import gc
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from history_writer.tables.rows import reassemble
from tests.unit.planning import DAY_MS, NOW_MS, batch_of, envelope, plan, planner

POSITION = {"latitude": 31.5, "longitude": 121.25}


def positions(planned):
    return [(row["latitude"], row["longitude"]) for row in planned.locations]


def test_numbers_as_strings_and_ids_as_numbers_give_the_same_rows():
    clean = envelope(event_id="7", vehicle_id="13800", parsed_fields=POSITION | {"direction": 90})
    loose = envelope(
        event_id=7,
        vehicle_id=13800.0,
        received_at=str(NOW_MS),
        parsed_fields={"latitude": " 31.5", "longitude": "1.2125e2", "direction": "90"},
    )
    assert plan(loose).locations == plan(clean).locations != []
    assert plan(loose).letters == []


@pytest.mark.parametrize("nothing", [None, ""])
def test_null_and_empty_fields_are_absent_fields(nothing):
    optional = ("protocol", "vehicle_id", "message_type", "event_time", "raw_hex", "parsed")
    optional += ("parse_status", "parse_error", "parsed_fields")
    bare = {"event_id": "e1", "received_at": NOW_MS}
    assert plan(bare | dict.fromkeys(optional, nothing)) == plan(bare)
    assert len(plan(bare).frames) == 1
    empty = plan(envelope(parsed_fields=dict.fromkeys([*POSITION, "speed_kmh"], nothing)))
    assert (empty.locations, empty.letters) == ([], [])


def test_json_is_kept_as_it_was_written_and_unknown_keys_with_it():
    [frame] = plan(
        b'{"received_at":%d, "parsed": {"a": 1.10, "a": 1e999}, "site":"\\u6caa", "n": 1.0}'
        % NOW_MS
    ).frames
    assert frame["parsed_json"] == '{"a": 1.10, "a": 1e999}'
    assert frame["extra_json"] == '{"site":"\\u6caa","n":1.0}'


def test_parsed_is_examined_only_without_parsed_fields():
    parsed = {"latitude": 1.5, "longitude": 2.5}
    assert positions(plan(envelope(parsed=parsed))) == [(31.5, 121.25)]
    assert positions(plan(envelope(parsed=parsed, parsed_fields={"soc": 3}))) == []
    for absent in (None, {}):
        assert positions(plan(envelope(parsed=parsed, parsed_fields=absent))) == [(1.5, 2.5)]
    for unknown in ([1], "text", 3, {"header": 1}, {"Cmd": "x"}):
        planned = plan(envelope(parsed=unknown, parsed_fields=None))
        assert (len(planned.frames), planned.locations, planned.letters) == (1, [], [])


@pytest.mark.parametrize(
    ("fields", "reason", "detail", "keeps_location"),
    [
        ({"parsed_fields": POSITION | {"latitude": 90.1}}, "bad_location", "latitude 90.1", False),
        ({"parsed_fields": POSITION | {"longitude": "E"}}, "bad_location", "longitude must", False),
        ({"parsed_fields": {"latitude": 3}}, "bad_location", "longitude is missing", False),
        ({"parsed_fields": POSITION | {"speed_kmh": "1,5"}}, "bad_value", "speed_kmh must", True),
        ({"parsed_fields": POSITION | {"direction": True}}, "bad_value", "direction must", True),
        ({"parsed_fields": POSITION | {"speed_kmh": float("nan")}}, "bad_value", "NaN", True),
        ({"parsed_fields": json.dumps(POSITION)}, "bad_value", "must be an object", False),
        ({"event_time": "2000-01-01T00:00:00Z"}, "bad_location", "older than", False),
        ({"event_time": NOW_MS + DAY_MS + 1}, "bad_location", "more than a day", False),
        ({"event_time": "2027-01-04 16:00:00"}, "bad_time", "HISTORY_TIMEZONE", False),
        ({"vehicle_id": ["v"]}, "bad_value", "vehicle_id must be text", True),
        ({"vehicle_id": 1.2345678901234567e19}, "bad_value", "exact number", True),
        ({"vehicle_id": "v" * 257}, "bad_value", "vehicle_id has 257 bytes", True),
        ({"vehicle_id": "v\0"}, "bad_value", "NUL", True),
    ],
)
def test_a_bad_part_never_costs_the_frame(fields, reason, detail, keeps_location):
    planned = plan(envelope(event_id="before"), envelope(**fields), envelope(event_id="after"))
    assert len(planned.frames) == 3
    assert len(planned.locations) == 2 + keeps_location
    [letter] = planned.letters
    assert (letter["reason"], letter["frame_ts"]) == (reason, NOW_MS)
    assert detail in letter["detail"]
    assert letter["payload"] == json.dumps(envelope(**fields)).encode()


def test_no_fix_is_only_counted_but_the_equator_is_a_place():
    unfixed = [{"latitude": 0, "longitude": "0.0"}, POSITION | {"fix_valid": False}]
    unfixed.append({"latitude": 999, "longitude": 999, "fix_valid": "V"})
    equator = {"latitude": 0, "longitude": 9.5}
    planned = plan(*(envelope(parsed_fields=fields) for fields in (*unfixed, equator)))
    assert (positions(planned), planned.no_fix, planned.letters) == ([(0, 9.5)], 3, [])


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (b"", "empty"),
        (b" \r\n", "empty"),
        (b"{", "invalid_json"),
        (b'{"a":1} {"a":2}', "invalid_json"),
        (b'{"a":"\\ud800"}', "invalid_json"),
        ('{"a":1}'.encode("utf-16-le"), "invalid_json"),
        ('{"a":"车"}'.encode("gbk"), "not_utf8"),
        (b"[{}]", "not_an_object"),
        (b"null", "not_an_object"),
        pytest.param(b'{"a":' + b"[" * 100_000, "too_deep", id="deep"),
        pytest.param(b'{"a":"%s"}' % (b"x" * 8 * 2**20), "too_large", id="large"),
        pytest.param(b'{"a":NaN' + b'"\\' * 500_000, "invalid_json", id="quotes"),
    ],
)
def test_what_is_no_frame_is_kept_whole(message, reason):
    planned = plan(envelope(), message, envelope(event_id="after"), broker_time=NOW_MS)
    assert [frame["event_id"] for frame in planned.frames] == ["e1", "after"]
    assert planned.reasons == [reason]
    assert reassemble(planned.letters) == message


def test_nesting_within_the_limit_is_stored():
    nested = b"[" * 499 + b"]" * 499
    assert plan(b'{"parsed":%s}' % nested, broker_time=NOW_MS).frames[0]["parsed_json"] == (
        nested.decode()
    )


@given(st.text(min_size=1), st.integers(1, 20_000))
def test_text_is_in_its_row_or_in_chunks(text, repeats):
    text = (text * repeats)[:70_000]
    planned = plan(envelope(raw_hex=text))
    [frame] = planned.frames
    assert frame["chunk_count"] == len(planned.chunks)
    assert (frame["raw_hex"] or reassemble(planned.chunks).decode()) == text
    assert planned.letters == []


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=5)
    | st.sampled_from([NOW_MS, NOW_MS // 1000, 31.5, "12.5", "2027-01-04T08:00:00Z", 0]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from([*POSITION, "speed_kmh", "fix_valid", "header"]), inner)
    ),
    max_leaves=6,
)
KEYS = st.sampled_from([*envelope(), "event_time", "parsed", "parse_error", "other"])
MESSAGES = st.binary(max_size=8) | st.dictionaries(KEYS, VALUES, max_size=3).map(
    lambda fields: envelope(**fields)
)


@given(st.lists(MESSAGES, min_size=1, max_size=6), st.sampled_from([None, NOW_MS]))
def test_a_message_gives_the_same_rows_whatever_shares_its_batch(messages, broker_time):
    together = plan(*messages, broker_time=broker_time)
    alone = [plan(message, broker_time=broker_time) for message in messages]
    assert all(each.frames or each.letters for each in alone)
    assert together.frames == [row for each in alone for row in each.frames]
    assert together.faults == [fault for each in alone for fault in each.faults]
    located = [row for each in alone for row in each.locations]
    assert sorted(map(repr, together.locations)) == sorted(map(repr, located))
    assert together.no_fix == sum(each.no_fix for each in alone)


def test_a_batch_is_freed_without_the_cycle_collector():
    """Writers seldom run it, so a cycle would hold on to many batches."""
    planning, batch = planner(), batch_of([envelope()] * 3)
    gc.collect()
    planning.plan(batch, range(3), NOW_MS / 1000)
    assert gc.collect() == 0
