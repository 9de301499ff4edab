"""Outages and wrong set-ups of the store: nothing is acknowledged, and the worker recovers."""

import pytest

from tests.harness.proxy import INSERT
from tests.harness.waiting import wait_for, wait_until
from tests.worker.envelopes import envelope, envelopes, fresh, now_ms
from tests.worker.stored import assert_stored_once, dead_letters

KIB = 1024
DAY_MS = 86_400_000


def test_while_the_store_is_down_lag_rises_and_the_worker_stays_healthy(rig):
    worker, messages = rig.worker, envelopes(3000)
    rig.proxy.refuse()
    try:
        rig.send(messages[:10])
        worker.wait_until_unready("StoreUnavailable")
        wait_for(lambda: worker.metric("kafka_lag"), 10, "the lag")
        rig.send(messages[10:])
        wait_for(lambda: worker.metric("kafka_lag"), 3000, "the lag")

        metrics = worker.metrics()
        assert metrics("pending_messages") < 1000
        assert metrics("backoff_level") > 0
        assert metrics("ready") == 0
        assert rig.increase("write_errors_total", class_="unavailable") > 0
        assert (worker.get("/healthz")[0], worker.get("/readyz")[0]) == (200, 503)
        assert rig.committed() == 0
    finally:
        rig.proxy.accept()
    rig.settle()
    assert_stored_once(rig.database, messages)
    wait_for(lambda: worker.metric("kafka_lag"), 0, "the lag")
    assert (worker.ready, worker.metric("backoff_level")) == (True, 0)


def test_missing_rights_are_named_and_blame_no_message(rig):
    messages = envelopes(5)
    with rig.proxy.fail(INSERT, 0x2644, "Permission denied or target object not exist"):
        rig.send(messages)
        assert "grant" in rig.worker.wait_until_unready("PermissionDenied")
        assert rig.increase("write_errors_total", class_="configuration") > 0
        assert rig.committed() == 0
    rig.settle()
    assert_stored_once(rig.database, messages)
    assert rig.increase("dead_letters_total") == 0


def test_a_store_that_refuses_everything_is_not_taken_for_bad_rows(rig):
    messages = envelopes(20)
    with rig.proxy.fail(INSERT, 0x0200, "Invalid operation"):
        rig.send(messages)
        rig.worker.wait_until_unready("StoreMisconfigured")
        assert rig.committed() == 0
    rig.settle()
    assert_stored_once(rig.database, messages)
    assert rig.dead_letters(*range(20)) == []


def test_a_dropped_child_table_comes_back(rig):
    first, second = envelopes(2, vehicle_id=fresh("v"))
    rig.store([first])
    sql = f"SELECT tbname FROM raw_frames WHERE vehicle_id = '{first['vehicle_id']}'"
    rig.database.query(f"DROP TABLE `{rig.database.column(sql)[0]}`")
    rig.store([second])
    assert_stored_once(rig.database, [second])


def test_too_long_lowers_the_statement_limit(start_worker, database, proxy, store):
    limit = 256 * KIB
    too_long = proxy.fail(INSERT, 0x0219, "SQL statement too long", longer_than=limit)
    worker = start_worker(HISTORY_BATCH_SIZE=60, HISTORY_BATCH_WAIT_MS=60_000, HISTORY_WRITERS=1)
    messages = envelopes(120, raw_hex="ab" * 5000)
    store(messages[:60])
    refusals = too_long.hits
    store(messages[60:])
    assert too_long.hits == refusals > 0
    assert_stored_once(database, messages)
    assert worker.metric("write_errors_total") == worker.metric("dead_letters_total") == 0


def test_a_lost_reply_times_out_and_the_retry_adds_no_rows(start_worker, database, proxy, store):
    worker = start_worker(HISTORY_OPERATION_TIMEOUT_MS=1500)
    timeouts = worker.metric("write_errors_total", class_="timeout")
    messages = envelopes(10)
    proxy.drop_reply(INSERT, times=1)
    store(messages)
    assert len(proxy.statements(messages[0]["event_id"])) > 1
    assert worker.metric("write_errors_total", class_="timeout") > timeouts
    assert_stored_once(database, messages)


def test_a_table_with_no_composite_key_is_refused_until_it_is_mended(
    start_worker, kafka, topic, group, database, send
):
    database.create()
    database.query("CREATE STABLE locations (ts TIMESTAMP, latitude DOUBLE) TAGS (vin VARCHAR(17))")
    before = database.query("DESCRIBE locations")
    messages = envelopes(3)
    send(messages)

    worker = start_worker(ready=False)
    complaint = worker.wait_until_unready("SchemaMismatch")
    assert "locations" in complaint
    assert "event_key" in complaint
    assert worker.healthy
    assert kafka.committed(group, topic) == {0: 0}
    assert database.query("DESCRIBE locations") == before

    database.query("DROP STABLE locations")
    kafka.wait_until_committed(group, topic)
    assert_stored_once(database, messages)


def test_a_new_database_has_its_settings_and_a_shorter_keep_is_noticed(
    start_worker, tdengine, database, store
):
    start_worker(TDENGINE_KEEP_DAYS=400, TDENGINE_VGROUPS=3, TDENGINE_CACHE_MODEL="last_row")
    assert tdengine.query(
        "SELECT `keep`, `vgroups`, `cachemodel`, `wal_level`, `wal_fsync_period` "
        f"FROM information_schema.ins_databases WHERE name = '{database.name}'"
    ) == [("400d,400d,400d", 3, "last_row", 2, 0)]

    # The worker planned for 400 days, so the server itself refuses this location.
    tdengine.query(f"ALTER DATABASE {database.name} KEEP 40")
    messages = envelopes(20)
    store([*messages, envelope(event_time=now_ms() - 100 * DAY_MS)])
    assert_stored_once(database, messages)
    assert (database.count("raw_frames"), database.count("locations")) == (21, 20)
    assert [letter.reason for letter in dead_letters(database)] == ["bad_location"]


@pytest.mark.parametrize(("precision", "per_ms"), [("us", 10**3), ("ns", 10**6)])
def test_a_finer_precision_gets_the_right_instants(
    start_worker, database, store, precision, per_ms
):
    database.create(f"PRECISION '{precision}'")
    worker = start_worker()
    moment = now_ms()
    store([envelope(received_at=moment, event_time=moment * 10**6 + 123_456)])
    store([b""], timestamp=moment)

    def instants(table):
        return database.column(f"SELECT CAST(ts AS BIGINT) FROM {table}")

    assert instants("raw_frames") == instants("dead_letters") == [moment * per_ms]
    assert instants("locations") == [moment * per_ms + 123_456 * per_ms // 10**6]
    # This database was made without a synced WAL, which the user must be told.
    wait_until(lambda: "WAL_LEVEL 2" in worker.output, "a warning about the WAL")
