"""`history-writer simulate`."""

import asyncio
import time
from itertools import cycle
from typing import Annotated

import typer

from history_writer.cli.options import AsJson
from history_writer.cli.output import print_json
from history_writer.fleet import Fleet

_ROUND_SECONDS = 0.02
_ROUND_BYTES = 1_000_000


def simulate(
    vehicles: Annotated[int, typer.Option(min=1, max=99_999_999)] = 1000,
    frames: Annotated[int, typer.Option(min=1, help="How many to publish.")] = 10_000,
    rate: Annotated[
        float | None, typer.Option(min=0.1, help="Frames a second. Unset: as fast as possible.")
    ] = None,
    seed: Annotated[int, typer.Option(help="The same seed drives the same routes.")] = 0,
    frame_bytes: Annotated[int, typer.Option(min=200, max=900_000)] = 600,
    as_json: AsJson = False,
) -> None:
    """Publish a simulated fleet's frames to the topics that KAFKA_* or NSQ_* name."""
    from history_writer.worker import run_loop

    started = time.monotonic()
    per_round = min(_ROUND_BYTES // frame_bytes, int((rate or 1e9) * _ROUND_SECONDS) + 1)
    run_loop(_publish(Fleet(vehicles, seed, frame_bytes), frames, per_round, rate))
    seconds = round(time.monotonic() - started, 2)
    if as_json:
        print_json({"frames": frames, "seconds": seconds})
    else:
        typer.echo(f"published {frames:,} frames in {seconds} s")


async def _publish(fleet: Fleet, frames: int, per_round: int, rate: float | None) -> None:
    from history_writer.configure import broker_settings
    from history_writer.logs import configure_logs
    from history_writer.settings import HistorySettings, load
    from history_writer.sources.brokers import open_publisher

    configure_logs("warning", as_json=False)
    broker = broker_settings(load(HistorySettings), group_id="unused", channel="unused")
    async with open_publisher(broker) as publish:
        started = time.monotonic()
        for sent, topic in zip(range(0, frames, per_round), cycle(broker.topics)):
            if rate:
                await asyncio.sleep(started + sent / rate - time.monotonic())
            now_ms = int(time.time() * 1000)
            await publish(topic, list(fleet.frames(min(per_round, frames - sent), now_ms, 1e6)))
