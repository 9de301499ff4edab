"""Format 1. If one of these fails, replays would duplicate rows that users have stored."""

import xxhash

from history_writer.stores.sql import create_table
from history_writer.tables.schema import BUILT_IN
from tests.unit.planning import NOW_MS, envelope, plan


def signed(data):
    return int.from_bytes(xxhash.xxh3_64_digest(data), "big", signed=True)


def test_keys_are_the_documented_hashes():
    [frame] = plan(envelope()).frames
    assert frame["event_key"] == signed(b"e1\x007e7e") == 1146288281688096352
    assert (
        frame["tbname"]
        == "raw_v1_" + xxhash.xxh3_64_hexdigest(b"jt808\0v1")
        == "raw_v1_57c41675fc8eb620"
    )


def test_a_message_with_no_id_is_known_by_its_bytes():
    message = b'{"received_at":%d}' % NOW_MS
    [frame] = plan(b"\xef\xbb\xbf " + message + b"\r\n").frames
    assert (
        frame["event_id"]
        == xxhash.xxh3_128_hexdigest(message)
        == "96fa3cfd1edc99c63b3a877ad6678858"
    )
    assert frame["event_key"] == signed(frame["event_id"].encode() + b"\0")
    assert frame["tbname"] == "raw__c44bdff4074eecdb"


def test_chunks_and_letters_have_the_documented_keys():
    planned = plan(envelope(vehicle_id="沪A-12345", raw_hex="a" * 60_001), b"x")
    key = planned.frames[0]["event_key"]
    assert [(chunk["chunk_key"], len(chunk["payload"])) for chunk in planned.chunks] == [
        (signed(b"%d\0raw_hex\x000" % key), 60_000),
        (signed(b"%d\0raw_hex\x001" % key), 1),
    ]
    assert planned.chunks[0]["tbname"] == "chunk_a12345_4d31e01cdcc84c66"
    [letter] = planned.letters
    assert letter["message_key"] == signed(b"t\x000\x001\0x")
    assert letter["piece_key"] == signed(b"%d\x000" % letter["message_key"])
    assert letter["tbname"] == "dead_invalid_json"


def test_the_tables_are_as_released():
    statements = "\n".join(create_table(table, "PRIMARY KEY") for table in BUILT_IN.values())
    assert xxhash.xxh3_64_hexdigest(statements.encode()) == "e4626a0c686c0430", statements
