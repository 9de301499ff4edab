"""`history-writer check`."""

from collections.abc import AsyncIterator
from pathlib import Path
from typing import Annotated

import typer

from history_writer.cli.options import AsJson, Sqlite, Topic
from history_writer.cli.output import print_json, print_record, printable
from history_writer.errors import UserError
from history_writer.findings import Finding

_STORE_SECONDS = 15


def check(
    sample: Annotated[
        Path | None,
        typer.Option(
            help="Instead, print the rows that each message of this JSON Lines file would give.",
            exists=True,
            dir_okay=False,
            allow_dash=True,
        ),
    ] = None,
    topic: Topic = "ingest",
    sqlite: Sqlite = None,
    as_json: AsJson = False,
) -> None:
    """Examine the broker and the store, and change nothing. Exits with 1 on an error."""
    from history_writer.logs import configure_logs
    from history_writer.worker import run_loop

    configure_logs("warning", as_json=False)
    if sample:
        passed = _print_sample(sample, topic, sqlite, as_json)
    else:
        passed = run_loop(_print_findings(sqlite, as_json))
    raise typer.Exit(0 if passed else 1)


async def _print_findings(sqlite: Path | None, as_json: bool) -> bool:
    passed = True
    async for finding in _findings(sqlite):
        passed &= finding.status != "error"
        if as_json:
            print_json(finding)
        else:
            typer.echo(f"{finding.status:8}{printable(f'{finding.subject}: {finding.message}')}")
    return passed


async def _findings(sqlite: Path | None) -> AsyncIterator[Finding]:
    from history_writer.configure import broker_settings, has_broker, reading_of, store_of
    from history_writer.settings import HistorySettings, load
    from history_writer.sources.brokers import check_broker
    from history_writer.stores.check import check_store
    from history_writer.tuning import read_tuning

    history = load(HistorySettings)
    try:
        read_tuning(history)
        if has_broker():
            async for finding in check_broker(broker_settings(history)):
                yield finding
        else:
            yield Finding("warning", "brokers", "none is set; `run` needs KAFKA_* or NSQ_*")
    except UserError as error:
        yield Finding("error", "settings", str(error))
    try:
        store = store_of(history, sqlite, _STORE_SECONDS)
        for finding in check_store(store, reading_of(history)):
            yield finding
    except UserError as error:
        yield Finding("error", "settings", str(error))


def _print_sample(path: Path, topic: str, sqlite: Path | None, as_json: bool) -> bool:
    from history_writer.configure import has_broker, reading_of, store_of
    from history_writer.sample import preview
    from history_writer.settings import HistorySettings, TDengineSettings, is_set, load

    history = load(HistorySettings)
    store = None
    if sqlite or is_set(TDengineSettings):
        store = store_of(history, sqlite, _STORE_SECONDS)
    messages = letters = 0
    for result in preview(path, topic, reading_of(history), store, has_broker()):
        messages += 1
        letters += result.reason is not None
        if as_json:
            print_json(result)
            continue
        for row in result.rows:
            print_record(f"line {result.line}: {row.table}, child {row.child}", row.values)
        if result.no_fix:
            typer.echo(f"line {result.line}: no fix, so no location row")
        if result.reason:
            typer.echo(
                printable(f"line {result.line}: dead letter {result.reason}: {result.detail}")
            )
    if not as_json:
        typer.echo(f"{messages:,} messages, {letters:,} with a dead letter")
    return not letters
