"""`history-writer ingest`."""

from pathlib import Path
from typing import Annotated

import typer

from history_writer.cli.options import AsJson, Sqlite, Topic
from history_writer.cli.output import print_counts, print_json
from history_writer.errors import UserError


def ingest(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            help="JSON Lines files. With none, or -, standard input.",
            exists=True,
            dir_okay=False,
            allow_dash=True,
        ),
    ] = None,
    topic: Topic = "ingest",
    sqlite: Sqlite = None,
    as_json: AsJson = False,
) -> None:
    """Store files of messages, one on each line. Storing a file twice adds nothing."""
    from history_writer.ingestion import ingest_files
    from history_writer.worker import run_loop

    summary = run_loop(ingest_files(files or [Path("-")], topic, sqlite))
    if as_json:
        print_json(summary)
    else:
        print_counts(
            f"{summary.messages:,} messages: {summary.frames:,} frames, "
            f"{summary.locations:,} locations, {summary.no_fix:,} without a fix, "
            f"{sum(summary.dead_letters.values()):,} dead letters",
            summary.dead_letters,
        )
    if summary.messages and not summary.frames:
        raise UserError(
            "no line was a frame; the input must be UTF-8, one JSON object on each line"
        )
