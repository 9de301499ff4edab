"""The expected values are worked out from the standards' bit tables, not by the decoder."""

import json

import pytest

from tests.unit.planning import NOW_MS, envelope, plan

# Size in millionths; then the place, and the status word under each standard.
# JT/T 808: 2 is a fix, 4 south, 8 west. GB/T 32960: 1 is no fix, 2 south, 4 west.
PLACES = {
    "Shanghai": (31_230_416, 121_473_701, 31.230416, 121.473701, 0b0011, 0b000),
    "Sydney": (33_868_820, 151_209_296, -33.868820, 151.209296, 0b0111, 0b010),
    "Austin": (30_267_153, 97_743_061, 30.267153, -97.743061, 0b1011, 0b100),
    "Santiago": (33_448_890, 70_669_265, -33.448890, -70.669265, 0b1111, 0b110),
}
# 15:59:58 in Beijing is two seconds before 08:00:00 UTC.
FIX_MS = NOW_MS - 2000


def position(**changes):
    body = {"alarm": 0, "status": 3, "latitude": 31_230_416, "longitude": 121_473_701}
    return body | {"altitude": 12, "speed": 655, "direction": 270, "time": "270104155958"} | changes


def jt808(body, msg_id=512, **header):
    return {
        "header": {"msg_id": msg_id, "phone": "013800138000", "msg_sn": 7} | header,
        "body": body,
    }


def gbt32960(location=None, speed=655, cmd=2, **time):
    at = {"Year": 27, "Month": 1, "Day": 4, "Hour": 15, "Minute": 59, "Second": 58} | time
    fix = {"Type": "Location", "Status": 0, "Latitude": 31_230_416, "Longitude": 121_473_701}
    infos = [fix | (location or {}), {"Type": "Vehicle", "Status": 1, "Speed": speed, "SOC": 81}]
    return {
        "Cmd": cmd,
        "Encrypt": 1,
        "Vin": "LSVAB1234E2000001",
        "Data": {"Time": at, "Infos": infos},
    }


def read(message, **options):
    name = "emqx-jt808" if "header" in message else "emqx-gbt32960"
    return plan(message, broker_time=NOW_MS, **{"format": name} | options)


def only(rows, *columns):
    [row] = rows
    return tuple(row[column] for column in columns)


@pytest.mark.parametrize("place", PLACES)
def test_all_four_hemispheres(place):
    north, east, latitude, longitude, jt_status, gb_status = PLACES[place]
    columns = ("ts", "latitude", "longitude", "speed_kmh", "direction", "altitude_m")
    jt = read(jt808(position(status=jt_status, latitude=north, longitude=east)))
    assert only(jt.locations, *columns) == (FIX_MS, latitude, longitude, 65.5, 270, 12)
    gb = read(gbt32960({"Status": gb_status, "Latitude": north, "Longitude": east}))
    assert only(gb.locations, *columns) == (FIX_MS, latitude, longitude, 65.5, None, None)


@pytest.mark.parametrize(
    ("message", "identity"),
    [
        (jt808(position()), ("jt808", "013800138000", "0x0200")),
        (gbt32960(), ("gbt32960", "LSVAB1234E2000001", "0x02")),
    ],
)
def test_the_whole_message_is_the_frame_and_an_envelope_may_hold_it(message, identity):
    columns = ("protocol", "vehicle_id", "message_type", "ts", "event_time", "parsed_json")
    expected = (*identity, NOW_MS, FIX_MS, json.dumps(message))
    bare = read(message)
    wrapped = plan({"received_at": NOW_MS, "parsed": message})
    assert only(bare.frames, *columns) == only(wrapped.frames, *columns) == expected
    assert only(bare.locations, "ts", "latitude") == only(wrapped.locations, "ts", "latitude")
    named = plan(envelope(parsed=message, parsed_fields=None))
    assert only(named.locations, "vehicle_id", "ts") == ("v1", FIX_MS)


def test_a_phone_that_came_as_a_number_is_the_same_vehicle():
    assert only(read(jt808({}, 2, phone=13800138000)).frames, "vehicle_id") == ("013800138000",)
    of_2019 = read(jt808({}, 2, phone=13800138000, proto_ver=1))
    assert only(of_2019.frames, "vehicle_id") == ("00000000013800138000",)


def test_numbers_as_strings_are_read():
    texts = {key: str(value) for key, value in position().items()}
    columns = ("ts", "latitude", "speed_kmh")
    assert only(read(jt808(texts, "512")).locations, *columns) == (FIX_MS, 31.230416, 65.5)


@pytest.mark.parametrize(
    "message",
    [
        jt808(position(status=1)),
        jt808(position(status=0, time="000000000000")),
        jt808(position(latitude=0, longitude=0)),
        gbt32960({"Status": 1}),
        gbt32960({"Status": 0xFE}),
        gbt32960({"Latitude": 0xFFFFFFFF}),
        gbt32960({"Longitude": 0xFFFFFFFE}),
    ],
)
def test_no_fix_is_only_counted(message):
    planned = read(message)
    assert (len(planned.frames), planned.no_fix) == (1, 1)
    assert planned.locations == planned.letters == []


def test_values_that_are_not_available_are_null():
    for speed in (0xFFFF, 0xFFFE):
        assert only(read(gbt32960(speed=speed)).locations, "speed_kmh") == (None,)
    assert only(read(gbt32960(speed=0)).locations, "speed_kmh") == (0,)
    assert only(read(gbt32960(Year=0xFF)).locations, "ts") == (NOW_MS,)


def test_a_reissued_location_has_its_own_time():
    assert only(read(gbt32960(cmd=3, Day=1)).locations, "ts") == (FIX_MS - 3 * 86_400_000,)
    assert read(gbt32960(cmd=3, Year=0xFF)).reasons == ["bad_location"]


def test_each_location_of_a_batch_stands_alone():
    items = [position(), position(speed=0), position(status=0), position(time="271304155958"), 5]
    planned = read(jt808({"type": 1, "length": 5, "location": items}, 1796))
    assert [(row["ts"], row["speed_kmh"]) for row in planned.locations] == [
        (FIX_MS, 65.5),
        (FIX_MS, 0),
    ]
    assert len({row["event_key"] for row in planned.locations}) == 2
    [(reason, detail)] = planned.faults
    assert (planned.no_fix, reason) == (1, "bad_location")
    assert "location 4 has no real time" in detail
    assert "location 5 is malformed" in detail


@pytest.mark.parametrize(
    "message",
    [
        jt808(position(latitude=91_000_000)),
        jt808(position(latitude=31.230416)),
        jt808(position(latitude=-31_230_416)),
        jt808(position(time="000101000000")),
        jt808(None),
        gbt32960(Month=13),
        gbt32960(Year=2027),
        gbt32960({"Latitude": None}),
    ],
)
def test_a_bad_location_keeps_its_frame(message):
    planned = read(message)
    assert (len(planned.frames), planned.locations, planned.reasons) == (1, [], ["bad_location"])


@pytest.mark.parametrize(
    "message", [jt808({}, 2), jt808({"status": "x"}, 0x0702), {"Cmd": 7, "Vin": "V", "Data": ""}]
)
def test_other_messages_are_frames_with_no_location(message):
    planned = read(message)
    assert (len(planned.frames), planned.locations, planned.letters) == (1, [], [])


def test_a_topic_may_have_its_own_format():
    formats = {"format": "envelope", "topic_formats": {"gb": "emqx-gbt32960"}}
    assert len(read(gbt32960(), topic="gb", **formats).locations) == 1
    assert read(gbt32960(), topic="other", **formats).locations == []
    wrong = read(jt808(position()), topic="gb", **formats)
    assert (len(wrong.frames), wrong.reasons) == (1, ["wrong_format"])


def test_a_mapping_can_take_more_from_a_gateway_s_message():
    mapping = {
        "fields": {"soc": "Data.Infos[Type=Vehicle].SOC"},
        "tables": {"locations": {"columns": {"ts": "ts", "k": "event_key", "soc": "soc"}}},
    }
    assert only(read(gbt32960(), mapping=mapping).locations, "ts", "soc") == (FIX_MS, 81)
