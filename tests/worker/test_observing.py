"""Metrics, probes and logs, as dashboards and supervisors read them."""

import json

from tests.harness.proxy import INSERT
from tests.harness.waiting import wait_for, wait_until
from tests.worker.envelopes import envelope, envelopes

# Dashboards and alerts depend on these names and types.
FAMILIES = {
    "counter": (
        *("batch_flush_total", "batch_rows_total", "batch_trigger_total", "dead_letters_total"),
        *("full_batch_rows_total", "full_batch_duration_ms_total", "write_errors_total"),
        *("frames_total", "locations_total", "no_fix_total", "rebalances_total"),
        "expired_offsets_total",
    ),
    "gauge": (
        *("kafka_lag", "pending_messages", "active_batch_size", "backoff_level", "ready"),
        *("oldest_unstored_age_seconds", "assigned_partitions"),
    ),
    "histogram": ("batch_flush_duration_ms",),
}


def test_an_idle_worker_shows_every_metric_and_passes_its_probes(rig):
    wait_until(lambda: "vehicle_history_kafka_lag{" in rig.worker.metrics().text, "the lag")
    metrics = rig.worker.metrics()
    for kind, names in FAMILIES.items():
        for name in names:
            assert f"# TYPE vehicle_history_{name} {kind}\n" in metrics.text
    assert (metrics("ready"), metrics("assigned_partitions")) == (1, 2)
    assert (metrics("active_batch_size"), metrics("rebalances_total")) == (200, 1)
    assert (metrics("pending_messages"), metrics("oldest_unstored_age_seconds")) == (0, 0)
    assert rig.worker.get("/healthz")[0] == 200
    assert rig.worker.readiness()["ready"] is True


def test_a_stuck_write_shows_in_the_gauges_while_probes_answer(rig):
    with rig.proxy.hold(INSERT):
        rig.send(envelopes(4))
        wait_for(lambda: rig.worker.metric("kafka_lag", topic=rig.topic, partition=0), 4, "the lag")
        wait_for(lambda: rig.worker.metric("pending_messages"), 4, "the pending count")
        age = rig.worker.metric("oldest_unstored_age_seconds")
        wait_until(lambda: rig.worker.metric("oldest_unstored_age_seconds") > age > 0, "ageing")
        assert rig.worker.healthy
    rig.settle()


def test_counters_follow_what_was_written(rig):
    rig.tune(batch_size=10, batch_wait_ms=60_000)
    messages = [*envelopes(8), envelope(parsed_fields={"latitude": 0, "longitude": 0}), b"?"]
    with rig.proxy.delay(INSERT, seconds=0.3):
        rig.store(messages)
    rig.tune()

    assert rig.increase("batch_flush_total", status="success") == 1
    assert rig.increase("batch_rows_total", status="success") == 10
    assert rig.increase("full_batch_rows_total") == 10
    assert [rig.increase(f"{name}_total") for name in ("frames", "locations", "no_fix")] == [
        9,
        8,
        1,
    ]
    assert rig.increase("dead_letters_total", reason="invalid_json") == 1
    # The delay gives a floor, which shows that the unit is milliseconds.
    assert rig.increase("batch_flush_duration_ms_count", status="success") == 1
    assert rig.increase("batch_flush_duration_ms_bucket", le="250.0") == 0
    assert rig.increase("batch_flush_duration_ms_sum", status="success") >= 300
    assert rig.increase("full_batch_duration_ms_total") >= 300
    assert messages[0]["vehicle_id"] not in rig.worker.metrics().text


def test_a_failed_flush_is_counted_and_logged(rig):
    with rig.proxy.fail(INSERT, 0x0914, "Sync leader is restoring", times=1):
        rig.store([envelope()])
    for name in ("batch_flush_total", "batch_rows_total", "batch_flush_duration_ms_count"):
        assert rig.increase(name, status="error") == rig.increase(name, status="success") == 1
    assert rig.increase("write_errors_total", class_="unavailable") == 1
    assert any("0x0914" in line.get("error", "") for line in rig.worker.logs())


def test_every_log_line_is_json_whatever_the_messages_hold(rig):
    rig.store([envelope(received_at='x"\n{"level": "forged"}\x1b[2J')])
    lines = [json.loads(line) for line in rig.worker.output.split("\n")[:-1]]
    assert any(line.get("reason") == "bad_time" for line in lines)
    for line in lines:
        assert line["level"] in ("info", "warning", "error")
        assert line.keys() >= {"event", "timestamp"}
