"""What sound messages become in the tables."""

import json
import random
from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.harness.proxy import INSERT
from tests.worker.envelopes import encoded, envelope, envelopes, fresh, now_ms
from tests.worker.stored import assert_stored_once, frame, frames, quoted, stored_ids

MIB = 1024 * 1024
SQL_LOOKALIKES = ["a\\'b", "ends in \\", "'); DROP TABLE x; --", "\\x41", "\\%_\\0", "`", "NULL"]


def location(database, message):
    return database.query(
        "SELECT CAST(ts AS BIGINT), latitude, longitude, speed_kmh, direction, altitude_m "
        f"FROM locations WHERE event_id = {quoted(message['event_id'])}"
    )


def test_every_field_reaches_its_column(rig):
    fields = {"latitude": -33.868820, "longitude": -70.648267, "speed_kmh": 61.5}
    fields |= {"direction": 270, "altitude_m": -12, "fuel": 0.4}
    message = envelope(parsed={"body": [1, None]}, parsed_fields=fields, gateway="gw-3")
    rig.store([message])

    raw = frame(rig.database, message)
    for name in ("protocol", "vehicle_id", "message_type", "raw_hex", "parse_status", "event_time"):
        assert raw[name] == message[name]
    assert (raw["ts"], raw["source_topic"]) == (message["received_at"], rig.topic)
    assert json.loads(raw["parsed_json"]) == {"body": [1, None]}
    assert json.loads(raw["parsed_fields"]) == fields
    assert json.loads(raw["extra_json"]) == {"gateway": "gw-3"}
    assert location(rig.database, message) == [
        (message["event_time"], -33.868820, -70.648267, 61.5, 270, -12)
    ]


def test_a_frame_that_the_gateway_could_not_parse_is_stored(rig):
    unknown = dict.fromkeys(("protocol", "vehicle_id", "event_time", "parsed_fields"))
    message = envelope(parse_status="error", parse_error="bad checksum", **unknown)
    rig.store([message])
    raw = frame(rig.database, message)
    assert (raw["parse_error"], raw["raw_hex"]) == ("bad checksum", message["raw_hex"])
    assert location(rig.database, message) == []
    assert rig.dead_letters(0) == []


def test_parsed_gives_the_location_only_without_parsed_fields(rig):
    parsed = {"latitude": 10.5, "longitude": 20.5}
    with_fields = envelope(parsed=parsed, parsed_fields={"latitude": 1.5, "longitude": 2.5})
    without = envelope(parsed=parsed, parsed_fields=None)
    rig.store([with_fields, without])
    assert [row[1:3] for row in location(rig.database, with_fields)] == [(1.5, 2.5)]
    assert [row[1:3] for row in location(rig.database, without)] == [(10.5, 20.5)]


def test_no_fix_is_counted_and_is_no_fault(rig):
    message = envelope(parsed_fields={"latitude": 0, "longitude": 0})
    rig.store([message])
    assert stored_ids(rig.database, [message]) == [message["event_id"]]
    assert location(rig.database, message) == []
    assert (rig.increase("no_fix_total"), rig.dead_letters(0)) == (1, [])


def test_every_spelling_of_a_time_gives_the_same_instant(rig):
    second = now_ms() // 1000
    moment = datetime.fromtimestamp(second, UTC)
    spellings = [second * 1000**power for power in range(4)]
    spellings += [f"{moment:%Y-%m-%dT%H:%M:%S}Z"]
    spellings += [moment.astimezone(timezone(timedelta(hours=8))).isoformat()]
    vehicle = fresh("v")
    rig.store([envelope(vehicle_id=vehicle, received_at=t, event_time=t) for t in spellings])
    found = frames(rig.database, f"vehicle_id = '{vehicle}'")
    assert [(raw["ts"], raw["event_time"]) for raw in found] == [(second * 1000,) * 2] * 6


def test_without_received_at_the_brokers_time_is_the_key(rig):
    message, published = envelope(received_at=None), now_ms() - 7_200_000
    rig.store([message], timestamp=published)
    assert frame(rig.database, message)["ts"] == published


def test_two_events_with_one_timestamp_are_two_rows_however_often_they_come(rig):
    moment = now_ms()
    twins = envelopes(2, vehicle_id=fresh("v"), received_at=moment, event_time=moment)
    rig.store(twins + twins)
    rig.store(twins[::-1])
    assert_stored_once(rig.database, twins)


def test_vehicles_with_like_names_stay_apart(rig):
    moment = now_ms()
    vehicles = [
        "Ab-1",
        "ab_1",
        "ab-1",
        "AB.1",
        "ab 1",
        "沪A12345",
        "京A12345",
        "v" * 255,
        "v" * 256,
    ]
    # With one key for all, vehicles that shared a child table would overwrite each other.
    same = {"event_id": fresh("e"), "received_at": moment, "event_time": moment}
    rig.store([envelope(vehicle_id=vehicle, **same) for vehicle in vehicles])
    for table in ("raw_frames", "locations"):
        sql = f"SELECT vehicle_id FROM {table} WHERE event_id = '{same['event_id']}'"
        assert sorted(rig.database.column(sql)) == sorted(vehicles)


def test_a_200_kb_payload_reassembles_exactly(rig):
    generator = random.Random(1)
    parsed = {"text": "".join(generator.choices("车辆😀'\\\"az", k=100_000))}
    message = envelope(raw_hex=generator.randbytes(100_000).hex(), parsed=parsed)
    rig.store([message])
    raw = frame(rig.database, message)
    assert raw["chunk_count"] > 4
    assert raw["raw_hex"] == message["raw_hex"]
    assert raw["parsed_json"].encode() == encoded(parsed)
    assert rig.dead_letters(0) == []


def test_no_length_near_a_columns_width_is_cut(rig):
    described = rig.database.query("DESCRIBE raw_frames")
    width = next(row[2] for row in described if row[0] == "parse_error")
    texts = [c * (width // len(c.encode()) + more) for c in "x'车" for more in (-1, 0, 1)]
    messages = [envelope(parse_error=text) for text in texts]
    rig.store(messages)
    assert [frame(rig.database, message)["parse_error"] for message in messages] == texts


def test_chinese_text_is_cut_into_statements_by_its_escaped_bytes(rig):
    rig.tune(batch_size=100, batch_bytes=16 * MIB, batch_wait_ms=60_000)
    # A batch has 0.7 million characters, which are 1.8 million bytes once escaped.
    messages = envelopes(200, parsed={"text": "车'" * 3500})
    rig.store(messages[:100])
    rig.proxy.forget_statements()
    rig.store(messages[100:])
    rig.tune()

    assert_stored_once(rig.database, messages)
    assert json.loads(frame(rig.database, messages[-1])["parsed_json"]) == messages[-1]["parsed"]
    assert rig.increase("write_errors_total") == rig.increase("dead_letters_total") == 0
    assert len(rig.proxy.statements(INSERT)) > 1


TEXTS = st.lists(
    st.text(min_size=1, max_size=60) | st.text("\\'\"`%_x0n;-() \0\n车", min_size=1, max_size=60),
    min_size=10,
    max_size=20,
)


@settings(max_examples=15)
@example(SQL_LOOKALIKES)
@given(TEXTS)
def test_any_text_comes_back_unchanged(module_rig, texts):
    protocol, start = fresh("p"), now_ms()
    columns = ("event_id", "message_type", "raw_hex", "parse_status", "parse_error")
    messages = [
        envelope(
            **dict.fromkeys(columns, text),
            protocol=protocol,
            # A tag cannot hold a NUL: test_bad_input.py shows what happens then.
            vehicle_id=text.replace("\0", "0"),
            received_at=start + number,
            parsed={text: text},
            parsed_fields={"note": text},
            note=text,
        )
        for number, text in enumerate(texts)
    ]
    module_rig.begin()
    module_rig.store(messages)

    found = frames(module_rig.database, f"protocol = '{protocol}'")
    assert len(found) == len(texts)
    for text, message, raw in zip(texts, messages, found, strict=True):
        assert [raw[column] for column in columns] == [text] * len(columns)
        assert raw["vehicle_id"] == message["vehicle_id"]
        assert json.loads(raw["parsed_json"]) == {text: text}
        assert json.loads(raw["parsed_fields"]) == json.loads(raw["extra_json"]) == {"note": text}
    assert module_rig.increase("dead_letters_total") == 0


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_compressed_topics_work_as_installed(rig, codec):
    messages = envelopes(50)
    rig.store(messages, codec=codec)
    assert_stored_once(rig.database, messages)
    assert rig.kafka.last_codec(rig.topic) == codec
