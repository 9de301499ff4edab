"""The whole pipeline on one machine: a simulated fleet, librdkafka's embedded broker, SQLite."""

import asyncio
import sqlite3
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from confluent_kafka import Producer
from msgspec import Struct, json
from rich.console import Console

from history_writer import metrics as names
from history_writer.fleet import Fleet
from history_writer.logs import configure_logs
from history_writer.settings import HistorySettings, KafkaSettings
from history_writer.sources.kafka.source import KafkaSource
from history_writer.stores.config import SqliteConfig
from history_writer.worker import Worker

_TOPIC = "vehicle.raw"
_ROUND_SECONDS = 0.02
_PEAK_RATE = 20_000
# The embedded broker keeps only 5 MB for each partition, so the sender must not run far ahead.
_MOST_AHEAD = 8000
_PATIENCE_SECONDS = 20


class Tally(Struct):
    expected: int
    stored: int
    matches: bool  # by content, not only by count


class _Sender:
    """Sends more and more frames, and now and then a repeat or a broken message."""

    def __init__(self, vehicles: int) -> None:
        self._producer = Producer({"test.mock.num.brokers": 1, "log_level": 3})
        [broker] = self._producer.list_topics(_TOPIC, timeout=10).brokers.values()
        self.address = f"{broker.host}:{broker.port}"
        self._fleet = Fleet(vehicles)
        self.sent = 0
        self.event_ids: list[str] = []
        self.broken: list[bytes] = []

    def send(self, count: int, with_trouble: bool) -> None:
        frames = list(self._fleet.frames(count, int(time.time() * 1000), 1e6))
        self.event_ids += (json.decode(value)["event_id"] for _, value in frames)
        if with_trouble and frames:
            vehicle, value = frames[0]
            self.broken.append(value[:100])
            frames += [(vehicle, value), (vehicle, value[:100])]
        for vehicle, value in frames:
            self._producer.produce(_TOPIC, value, vehicle)
        self.sent += len(frames)


async def run_demo(seconds: float, vehicles: int, path: Path) -> dict[str, Tally]:
    configure_logs("error", as_json=False)
    console = Console(stderr=True, highlight=False)
    sender = _Sender(vehicles)
    # model_construct gives the defaults, whatever the environment says.
    history = HistorySettings.model_construct(workers=1, batch_size=500, batch_wait_ms=100)
    kafka = KafkaSettings.model_construct(
        brokers=[sender.address], topics=[_TOPIC], group_id="demo"
    )
    worker = Worker(history, SqliteConfig(str(path)))
    source = KafkaSource(kafka, history.workers, worker.pipeline, worker.metrics)

    def stored() -> int:
        return int(worker.metrics.value(names.ROWS, status=names.SUCCESS))

    async def drive() -> None:
        console.print(f"{vehicles:,} vehicles -> embedded Kafka -> history-writer -> SQLite")
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while worker.problem(source) and time.monotonic() < deadline:
            await asyncio.sleep(0.1)
        async with asyncio.TaskGroup() as tasks:
            watching = tasks.create_task(watch())
            started, rounds = time.monotonic(), 0
            while (progress := (time.monotonic() - started) / seconds) < 1:
                wanted = int(_PEAK_RATE * progress**2 * _ROUND_SECONDS) + 1
                sender.send(min(wanted, _MOST_AHEAD - sender.sent + stored()), rounds % 50 == 0)
                rounds += 1
                await asyncio.sleep(_ROUND_SECONDS)
            deadline = time.monotonic() + _PATIENCE_SECONDS
            while stored() < sender.sent and time.monotonic() < deadline:
                await asyncio.sleep(0.1)
            watching.cancel()

    async def watch() -> None:
        console.print(f"{'sent':>9}{'frames/s':>10}{'lag':>8}{'batch size':>12}", style="bold")
        before = 0, 0.0, time.monotonic()
        while True:
            await asyncio.sleep(1)
            now = stored(), worker.metrics.value(names.FLUSHES), time.monotonic()
            rows, flushes, elapsed = (new - old for new, old in zip(now, before, strict=True))
            size, lag = rows / (flushes or 1), worker.metrics.value(names.LAG)
            console.print(
                f"{sender.sent:>9,}{rows / elapsed:>10,.0f}{lag:>8,.0f}{size:>12.0f}  "
                f"[cyan]{'#' * round(size / 20)}"
            )
            before = now

    await worker.run(source, drive)
    return _tallies(path, sender)


def _tallies(path: Path, sender: _Sender) -> dict[str, Tally]:
    sent: dict[str, tuple[str, list[str] | list[bytes]]] = {
        "raw_frames": ("event_id", sender.event_ids),
        "locations": ("event_id", sender.event_ids),
        "dead_letters": ("payload", sender.broken),
    }
    tallies = {}
    with closing(sqlite3.connect(path)) as database:
        for table, (column, expected) in sent.items():
            found = [value for (value,) in database.execute(f"SELECT {column} FROM {table}")]
            matches = bool(found) and Counter(found) == Counter(expected)
            tallies[table] = Tally(len(expected), len(found), matches)
    return tallies
