"""The ledger passes what the product stores, and names each way in which rows can be wrong."""

import re

import pytest

from history_writer.credentials import Secret
from history_writer.mapping import parse_mapping
from history_writer.messages import Batch, Messages
from history_writer.stores.config import TDengineConfig
from history_writer.tables.planner import Reading
from history_writer.writer.batch_writer import BatchWriter
from tests.chaos.ledger import CHUNKS, FRAMES, LETTERS, LOCATIONS, TABLES, Ledger
from tests.chaos.store import Store
from tests.chaos.stream import Kind, Stream
from tests.worker.envelopes import now_ms

COUNT = 4 * len(Kind)
NOW_MS = now_ms()
STREAM = Stream(seed=1, start_ms=NOW_MS, topic="t", vehicles=10)
FIRST = {STREAM.kind(n): n for n in reversed(range(COUNT))}
PLAIN = FIRST[Kind.PLAIN]


def message(n):
    return STREAM.messages(n)[0][1]


@pytest.fixture(scope="module")
def module_store(tdengine):
    with Store(tdengine) as store:
        yield store


@pytest.fixture
def database(module_store):
    for table in TABLES:
        module_store.database.query(f"DROP STABLE IF EXISTS {table}")
    return module_store.database


@pytest.fixture
def write(module_store, database):
    """Stores `{number: bytes}` as a writer process would."""
    login = database.server.user, Secret(database.server.password)
    config = TDengineConfig(
        module_store.proxy.url, database.name, *login, 3650, 1, 2, "none", 2**20, 60
    )
    writer = BatchWriter(config.make(), Reading(parse_mapping(None)))

    def write(messages):
        run = Messages("t", "0", [*messages.values()], [NOW_MS] * len(messages), [*messages])
        assert writer.write(Batch.of([run])).problem is None

    return write


@pytest.fixture
def messages():
    return {n: message(n) for n in range(COUNT)}


def wrong(database):
    return dict(Ledger(STREAM, database).judge(COUNT).wrong)


def test_what_is_stored_rightly_passes_even_after_a_replay(write, messages, database):
    write(messages)
    write(messages)
    verdict = Ledger(STREAM, database).judge(COUNT)
    assert verdict.examples == []
    assert dict(verdict.compared) == {FRAMES: 44, LOCATIONS: 40, CHUNKS: 4, LETTERS: 6}


def test_a_missing_row_is_lost_in_each_table(write, messages, database):
    for kind in (Kind.PLAIN, Kind.OVERSIZED, Kind.POISON):
        del messages[FIRST[kind]]
    write(messages)
    assert wrong(database) == {
        ("lost", FRAMES): 2,
        ("lost", LOCATIONS): 2,
        ("lost", CHUNKS): 1,
        ("lost", LETTERS): 1,
    }


def test_a_second_row_under_another_key_is_a_duplicate(write, messages, database):
    write(messages)
    write({COUNT: message(FIRST[Kind.POISON])})
    write({PLAIN: message(PLAIN).replace(b'"event_id":"', b'"event_id":"again ')})
    found = wrong(database)
    assert [found["duplicated", table] for table in (FRAMES, LOCATIONS, LETTERS)] == [1, 1, 1]


@pytest.mark.parametrize(
    ("kind", "old", "new", "tables"),
    [
        (Kind.PLAIN, rb'"0x0200"', rb'"0x0201"', [FRAMES]),
        (Kind.PLAIN, rb'"vehicle_id":"', rb"\g<0>x", [FRAMES, LOCATIONS]),
        (Kind.PLAIN, rb'"altitude_m":\d+', rb"\g<0>.001", [FRAMES, LOCATIONS]),
        (Kind.OVERSIZED, rb'.(?="},"parsed_fields)', b"!", [CHUNKS]),
        (Kind.POISON, rb"\Z", b" ", [LETTERS]),
    ],
    ids=["a column", "a tag", "a number", "the last byte of a chunk", "a letter's bytes"],
)
def test_any_change_is_an_alteration(write, messages, database, kind, old, new, tables):
    write(messages | {FIRST[kind]: re.sub(old, new, message(FIRST[kind]))})
    assert wrong(database) == {("altered", table): 1 for table in tables}


def test_a_good_frame_among_the_dead_letters_is_named(write, messages, module_store, database):
    with module_store.proxy.fail(f"'e-{PLAIN}'", 0x0216):
        write(messages)
    assert wrong(database) == {
        ("wrongly dead-lettered", LETTERS): 1,
        ("lost", FRAMES): 1,
        ("lost", LOCATIONS): 1,
    }


def test_a_row_that_nobody_published_is_unexpected(write, messages, database):
    write(messages | {COUNT: message(COUNT)})
    assert wrong(database) == {("unexpected", FRAMES): 1, ("unexpected", LOCATIONS): 1}


def test_a_drop_exempts_only_the_rows_that_it_took(write, messages, database):
    del messages[PLAIN]
    write(messages)
    ledger = Ledger(STREAM, database)
    ledger.settle_before_drop(LOCATIONS, None, COUNT)
    database.query(f"DROP STABLE {LOCATIONS}")
    write({})
    verdict = ledger.judge(COUNT)
    assert dict(verdict.dropped) == {LOCATIONS: 39}
    assert dict(verdict.wrong) == {("lost", FRAMES): 1, ("lost", LOCATIONS): 1}
