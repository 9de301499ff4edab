"""A day of Capital Metro's buses, collected by the CapMetrics project, stored and replayed."""

import csv
from datetime import UTC, datetime, timedelta

import pytest

from tests.harness.kafka import Message
from tests.worker.envelopes import encoded

KMH_PER_METRE_A_SECOND = 3.6


def bus_reports(folder):
    with (folder / "data" / "capmetrics_2017-04-18.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    times = [datetime.fromisoformat(row["timestamp"]) for row in rows]
    # The real dates are near the end of the default KEEP.
    shift = timedelta(days=(datetime.now(UTC) - max(times)).days)
    return [
        {
            "event_id": f"bus-{number}",
            "protocol": "gtfs-rt",
            "vehicle_id": int(row["vehicle_id"]),
            "received_at": (time + shift).isoformat(),
            "event_time": (time + shift).isoformat(),
            "parsed": row,
            "parsed_fields": {
                "latitude": float(row["latitude"]),
                "longitude": float(row["longitude"]),
                "speed_kmh": float(row["speed"]) * KMH_PER_METRE_A_SECOND,
            },
        }
        for number, (row, time) in enumerate(zip(rows, times, strict=True))
    ]


def expected_row(report):
    instant = int(datetime.fromisoformat(report["event_time"]).timestamp() * 1000)
    fields = report["parsed_fields"].values()
    return report["event_id"], str(report["vehicle_id"]), instant, *fields


@pytest.mark.slow
def test_every_report_is_stored_once_and_again_after_a_replay(
    shared, start_worker, kafka, group, database
):
    reports = bus_reports(shared)
    assert len(reports) == 44_300
    rows = sorted(map(expected_row, reports))
    fixes = [row for row in rows if row[3:5] != (0, 0)]
    topic = kafka.create_topic(partitions=6)
    kafka.produce(topic, [Message(encoded(each), str(each["vehicle_id"])) for each in reports])

    identity = "event_id, vehicle_id, CAST(ts AS BIGINT)"
    for _ in range(2):
        # The stand-in answers one statement at a time, and may share its core.
        worker = start_worker(
            KAFKA_TOPICS=topic, HISTORY_BATCH_SIZE=500, HISTORY_OPERATION_TIMEOUT_MS=60_000
        )
        kafka.wait_until_committed(group, topic, timeout=120)
        assert worker.metric("batch_rows_total", status="success") == len(reports)
        assert worker.metric("no_fix_total") == len(rows) - len(fixes) == 22
        assert worker.stop() == 0

        frames = database.query(f"SELECT {identity} FROM raw_frames")
        assert sorted(frames) == [row[:3] for row in rows]
        found = database.query(f"SELECT {identity}, latitude, longitude, speed_kmh FROM locations")
        assert sorted(found) == fixes
        assert database.count("dead_letters") == 0
        kafka.reset_group(group, topic)
