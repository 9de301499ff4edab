"""From a worker's own exposition to figures."""

import math

import pytest
from prometheus_client import generate_latest

from history_operator.rollout import Readings, histogram
from history_writer.metrics import Metrics


def exposition():
    metrics = Metrics()
    metrics.batch_size.set(200)
    metrics.lag.labels("raw", "0").set(30)
    metrics.lag.labels("raw", "1").set(12)
    for status, rows, ms in (("success", 200, 40), ("success", 50, 400), ("error", 9, 5000)):
        metrics.rows.labels(status).inc(rows)
        metrics.flush_duration.labels(status).observe(ms)
    metrics.full_batch_rows.inc(200)
    metrics.full_batch_duration.inc(40)
    errors = {"timeout": 1, "writer_crash": 2, "unavailable": 3, "configuration": 4, "bad_row": 99}
    for name, count in errors.items():
        metrics.write_errors.labels(name).inc(count)
    metrics.rebalances.inc(5)
    metrics.assigned_partitions.set(2)
    return generate_latest(metrics.registry).decode()


def test_the_workers_metrics_are_read():
    buckets = tuple((bound, (bound >= 40) + (bound >= 400)) for bound in histogram.BOUNDS_MS)
    assert Readings.parse(exposition()) == Readings(
        batch_size=200,
        lag=42,
        flush_buckets=buckets,
        rows=250,
        full_batch_rows=200,
        full_batch_ms=40,
        timeouts=1,
        writer_crashes=2,
        store_errors=7,
        rebalances=5,
        assigned_partitions=2,
    )


@pytest.mark.parametrize(
    "body", ["", "<html>Bad Gateway</html>", "up 1\n", "vehicle_history_active_batch_size{ x\n"]
)
def test_anything_else_is_no_reading(body):
    assert Readings.parse(body) is None


def test_a_body_cut_anywhere_never_raises():
    body = exposition()
    parsed = [Readings.parse(body[:end]) for end in range(0, len(body), 23)]
    assert {type(each) for each in parsed} == {type(None), Readings}


def test_nan_is_read_and_unusable():
    body = exposition()
    assert Readings.parse(body).is_usable
    assert not Readings.parse(body.replace('topic="raw"} 30.0', 'topic="raw"} NaN')).is_usable


@pytest.mark.parametrize(
    ("buckets", "p99"),
    [
        (((350, 0), (500, 100), (math.inf, 100)), 498.5),
        (((500, 99), (750, 100), (math.inf, 100)), 500),
        (((500, 98), (750, 100), (math.inf, 100)), 625),
        (((1, 100), (math.inf, 100)), 0.99),
        (((math.inf, 100),), 30_000),
        # Bounds that are not ours are rounded up, never down.
        (((400, 100), (math.inf, 100)), 498.5),
        (((math.inf, 0),), None),
    ],
)
def test_p99_is_interpolated_within_its_bucket(buckets, p99):
    assert histogram.p99(histogram.aligned(buckets)) == pytest.approx(p99)
