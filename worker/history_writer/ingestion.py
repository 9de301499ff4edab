"""Stores files through the same pipeline as a broker's messages."""

import sys
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from rich.console import Console
from rich.progress import DownloadColumn, Progress

from history_writer import metrics as names
from history_writer.configure import store_of
from history_writer.errors import FailureClass, UserError
from history_writer.logs import configure_logs
from history_writer.messages import Reason
from history_writer.settings import HistorySettings, load
from history_writer.sources.files import FileSource
from history_writer.worker import Worker

# A file has no latency to keep low, so batches are large unless the user says otherwise.
_BULK = {"batch_size": 1000, "location_batch_size": 1000, "writers": 2}


class Summary(Struct):
    messages: int
    frames: int
    locations: int
    no_fix: int
    dead_letters: dict[str, int]


async def ingest_files(paths: Sequence[Path], topic: str, sqlite: Path | None) -> Summary:
    history = load(HistorySettings)
    bulk = {name: value for name, value in _BULK.items() if name not in history.model_fields_set}
    worker = Worker(history.model_copy(update=bulk), store_of(history, sqlite))
    pipeline = worker.pipeline

    async def refuse_a_bad_set_up() -> None:
        """An outage after the start is waited out, as the worker would."""
        await pipeline.until(lambda: not pipeline.problem or pipeline.backoff_level)
        if not pipeline.problem:
            await pipeline.until(
                lambda: (
                    pipeline.problem
                    and pipeline.problem.failure_class is FailureClass.CONFIGURATION
                    and pipeline.backoff_level > 1
                )
            )
        assert pipeline.problem
        raise UserError(pipeline.problem.message)

    total = sum(path.stat().st_size for path in paths) if all(map(Path.is_file, paths)) else None
    with Progress(
        *Progress.get_default_columns(),
        DownloadColumn(),
        console=Console(stderr=True),
        transient=True,
        disable=not sys.stderr.isatty(),
    ) as progress:
        configure_logs("warning", as_json=False)
        bar = progress.add_task("storing", total=total)
        source = FileSource(paths, topic, pipeline, lambda size: progress.advance(bar, size))
        await worker.run(source, refuse_a_bad_set_up)
    if not source.finished:
        raise UserError("stopped before the end; run it again, and nothing is stored twice")

    count = worker.metrics.value
    letters = {reason.value: int(count(names.DEAD_LETTERS, reason=reason)) for reason in Reason}
    return Summary(
        int(count(names.ROWS, status=names.SUCCESS)),
        int(count(names.FRAMES)),
        int(count(names.LOCATIONS)),
        int(count(names.NO_FIX)),
        {reason: number for reason, number in letters.items() if number},
    )
