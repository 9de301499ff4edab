import base64
import json
import time
from datetime import UTC, datetime

NOW = int(time.time())
ZONELESS = f"{datetime.fromtimestamp(NOW, UTC):%Y-%m-%d %H:%M:%S}"
POSITION = {"latitude": 1.5, "longitude": 2.5}
NO_FRAME = {"event_id": "a", "received_at": ZONELESS, "raw_hex": "ab" * 50_000}
# This one is stored at its event_time, as its received_at cannot be read yet.
HALF_STORED = {"event_id": "b", "received_at": ZONELESS, "event_time": NOW - 60}
NO_LOCATION = {"event_id": "c", "received_at": NOW, "event_time": ZONELESS}
LINES = [NO_FRAME, HALF_STORED, NO_LOCATION | {"parsed_fields": POSITION}, b"\xff\x1b[2J"]


def test_letters_are_listed_once_and_replayed_once(store):
    for _ in range(2):
        store.json("ingest", lines=LINES)
    letters = {letter["source_position"]: letter for letter in store.json("dead-letters", "list")}
    assert [letters[line]["reason"] for line in "1234"] == [
        *("no_time", "bad_time", "bad_time", "not_utf8")
    ]
    assert json.loads(letters["1"]["payload"]) == NO_FRAME
    assert base64.b64decode(letters["4"]["payload_base64"]) == LINES[3]
    listing = store.run("dead-letters", "list", "--reason", "not_utf8", "--since", "1h").stdout
    assert listing.endswith("\\xff\\x1b[2J\n1 dead letters\n")

    # Until the cause is mended, nothing is marked.
    assert store.json("dead-letters", "replay", status=1) == [
        {"replayed": 0, "still_failing": {"no_time": 1, "bad_time": 2, "not_utf8": 1}}
    ]
    mended = {"HISTORY_TIMEZONE": "UTC"}
    nothing = [{"replayed": 0, "still_failing": {}}]
    assert store.json("dead-letters", "replay", "--until", "1h", **mended) == nothing
    reasons = ("--reason", "no_time", "--reason", "bad_time")
    assert store.json("dead-letters", "replay", *reasons, **mended)[0]["replayed"] == 3
    assert store.json("dead-letters", "replay", *reasons, **mended) == nothing

    frames = store.json("show", "--since", "1h")
    assert sorted(frame["event_id"] for frame in frames) == ["a", "b", "c"]
    assert NO_FRAME["raw_hex"] in [frame["raw_hex"] for frame in frames]
    after = store.json("dead-letters", "list")
    assert {x["source_position"] for x in after if x["replayed_at"]} == {"1", "2", "3"}
    assert len(after) == 4
    assert [x["reason"] for x in store.json("dead-letters", "list", "--pending")] == ["not_utf8"]


def test_a_letter_is_not_marked_unless_its_rows_are_stored(in_tdengine, database, proxy):
    in_tdengine.json("ingest", lines=LINES[2:3])
    mended = {"HISTORY_TIMEZONE": "UTC", "TDENGINE_URL": proxy.url}
    with proxy.fail("(?s)^INSERT.*`locations`", 0x000B):
        assert "unavailable" in in_tdengine.run("dead-letters", "replay", **mended).stderr
    assert database.column("SELECT replayed_at FROM dead_letters") == [None]
    in_tdengine.json("dead-letters", "replay", **mended)
    assert database.query("SELECT latitude, longitude FROM locations") == [(1.5, 2.5)]
    assert database.count("dead_letters", "replayed_at IS NOT NULL") == 1
