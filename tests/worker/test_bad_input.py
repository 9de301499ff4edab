"""Bad input keeps its bytes, gets a reason, and stops neither its batch nor its partition."""

import json
import math
from datetime import UTC, datetime

import pytest

from tests.harness.kafka import Message
from tests.harness.proxy import INSERT
from tests.worker.envelopes import encoded, envelope, envelopes, ids, now_ms
from tests.worker.stored import assert_stored_once, frame, stored_ids

YEAR_2000 = int(datetime(2000, 1, 1, tzinfo=UTC).timestamp() * 1000)
DAY_MS = 86_400_000

# Each has its bytes, its reason, and words that the detail must hold.
UNREADABLE = {
    "not JSON": (b"7e02007e", "invalid_json", "JSON"),
    "cut short": (b'{"event_id": "a', "invalid_json", "JSON"),
    "two objects": (b"{}{}", "invalid_json", "JSON"),
    "a raw NUL": (b'{"event_id": "a\0b"}', "invalid_json", "NUL"),
    "half a surrogate pair": (b'{"event_id": "\\ud800"}', "invalid_json", "surrogate"),
    "GBK": ('{"vehicle_id": "沪A12345"}'.encode("gbk"), "not_utf8", "UTF-8"),
    "every byte": (bytes(range(256)), "not_utf8", "UTF-8"),
    "an array": (b"[1, 2]", "not_an_object", "object"),
    "null": (b"null", "not_an_object", "object"),
    "empty": (b"", "empty", "empty"),
    "a tombstone": (None, "empty", "empty"),
    "deep nesting": (b'{"parsed":' + b"[" * 5000 + b"]" * 5000 + b"}", "too_deep", "levels"),
    "too large": (b'{"raw_hex":"' + b"a" * 8 * 1024 * 1024 + b'"}', "too_large", "limit"),
}

# Each has its fields, its reason, words of its detail, and whether its location is still stored.
FLAWED = {
    "an object as vehicle": ({"vehicle_id": {"a": 1}}, "bad_value", "vehicle_id", True),
    "a NUL in the vehicle": ({"vehicle_id": "a\0b"}, "bad_value", "vehicle_id", True),
    "a vehicle too long": ({"vehicle_id": "车" * 1000}, "bad_value", "vehicle_id", True),
    "a word as time": ({"received_at": "yesterday"}, "bad_time", "received_at", True),
    "a time with no zone": ({"received_at": "2026-01-05T10:00:00"}, "bad_time", "zone", True),
    "30 February": ({"received_at": "2026-02-30T10:00:00Z"}, "bad_time", "received_at", True),
    "received in 2200": ({"received_at": "2200-01-01T00:00:00Z"}, "bad_time", "ahead", True),
    "a device a week ahead": ({"event_time": now_ms() + 7 * DAY_MS}, "bad_location", "day", False),
}
FLAWED |= {
    name: ({"parsed_fields": {"latitude": 31.2, "longitude": 121.4} | fields}, *expected)
    for name, (fields, *expected) in {
        "latitude 91": ({"latitude": 91}, "bad_location", "latitude", False),
        "no longitude": ({"longitude": None}, "bad_location", "longitude", False),
        "NaN as latitude": ({"latitude": math.nan}, "bad_location", "NaN", False),
        "infinite speed": ({"speed_kmh": math.inf}, "bad_value", "Infinity", True),
        "a word as speed": ({"speed_kmh": "fast"}, "bad_value", "speed_kmh", True),
    }.items()
}


def store_between_sound_frames(rig, message):
    """Return its dead letter."""
    before, after = envelopes(2)
    rig.store([before, message, after])
    assert_stored_once(rig.database, [before, after])
    [letter] = rig.dead_letters(0, 1, 2)
    assert rig.increase("dead_letters_total", reason=letter.reason) == 1
    assert rig.increase("batch_flush_total", status="error") == 0
    return letter


@pytest.mark.parametrize("name", UNREADABLE)
def test_an_unreadable_message_is_a_dead_letter(rig, name):
    value, reason, words = UNREADABLE[name]
    letter = store_between_sound_frames(rig, value)
    assert letter.reason == reason
    assert words in letter.detail
    assert letter.payload == (value or b"")


@pytest.mark.parametrize("name", FLAWED)
def test_a_bad_value_never_costs_the_raw_frame(rig, name):
    fields, reason, words, located = FLAWED[name]
    message = envelope(**fields)
    letter = store_between_sound_frames(rig, message)
    assert (letter.reason, letter.payload) == (reason, encoded(message))
    assert words in letter.detail
    assert frame(rig.database, message)["raw_hex"] == message["raw_hex"]
    assert stored_ids(rig.database, [message], "locations") == ids([message]) * located


def test_a_frame_with_no_plausible_time_is_a_dead_letter(rig):
    message = encoded(envelope(received_at=None, event_time=None))
    letter = store_between_sound_frames(rig, Message(message, partition=0, timestamp=1000))
    assert (letter.reason, letter.payload) == ("no_time", message)


def test_unusual_but_sound_input_is_no_fault(rig):
    numeric = envelope(event_id=12345678901234567890123, vehicle_id=13912345678)
    marked, nested = envelope(), envelope(parsed=json.loads("[" * 400 + "]" * 400))
    rig.store([numeric, b"\xef\xbb\xbf" + encoded(marked), nested])
    assert rig.dead_letters(0, 1, 2) == []
    assert frame(rig.database, numeric)["vehicle_id"] == "13912345678"
    assert_stored_once(rig.database, [marked, nested])


def test_one_device_clock_in_2000_costs_one_location(rig):
    messages = envelopes(200)
    messages[77]["event_time"] = YEAR_2000
    rig.store(messages)
    assert stored_ids(rig.database, messages) == ids(messages)
    assert stored_ids(rig.database, messages, "locations") == ids(messages[:77] + messages[78:])
    [letter] = rig.dead_letters(*range(200))
    assert (letter.reason, letter.payload) == ("bad_location", encoded(messages[77]))


def test_a_row_that_the_server_refuses_is_isolated_in_few_statements(rig):
    rig.tune(batch_size=256, batch_wait_ms=60_000)
    messages = envelopes(256)
    refused = messages[100]
    with rig.proxy.fail(f"^INSERT.*{refused['event_id']}", 0x2653, "Value too long"):
        rig.store(messages)
    rig.tune()

    assert_stored_once(rig.database, messages[:100] + messages[101:])
    [letter] = rig.dead_letters(*range(256))
    assert (letter.reason, letter.payload) == ("refused", encoded(refused))
    assert "0x2653" in letter.detail
    assert len(rig.proxy.statements(INSERT)) <= 2 * math.log2(256) + 4
    assert rig.increase("write_errors_total", class_="bad_row") == 1
    assert rig.increase("batch_flush_total", status="error") == 0


def test_a_refused_location_leaves_the_raw_frame(rig):
    message = envelope()
    with rig.proxy.fail(rf"\bloc_[^'`]*{message['vehicle_id']}", 0x060B):
        letter = store_between_sound_frames(rig, message)
    assert (letter.reason, letter.payload) == ("refused", encoded(message))
    assert stored_ids(rig.database, [message]) == ids([message])
