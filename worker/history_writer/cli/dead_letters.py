"""`history-writer dead-letters`."""

from typing import Annotated, Any

import typer

from history_writer.cli.options import AsJson, Since, Sqlite, Until
from history_writer.cli.output import print_counts, print_json, print_record
from history_writer.messages import Reason

app = typer.Typer(help="Messages that could not be stored whole.", no_args_is_help=True)

Reasons = Annotated[
    list[Reason] | None, typer.Option("--reason", help="Only this reason. May be repeated.")
]
_LISTED = (
    *("ts", "reason", "detail", "source_topic", "source_origin", "source_position"),
    *("broker_time_ms", "frame_ts", "replayed_at", "message_key"),
)
_SHOWN_BYTES = 200


@app.command("list")
def list_letters(
    reasons: Reasons = None,
    since: Since = None,
    until: Until = None,
    pending: Annotated[bool, typer.Option("--pending", help="Leave out those replayed.")] = False,
    sqlite: Sqlite = None,
    as_json: AsJson = False,
) -> None:
    """Print dead letters, oldest first. With --json each has all its bytes."""
    from history_writer.archive import Archive
    from history_writer.configure import store_and_reading

    store, reading = store_and_reading(sqlite)
    archive = Archive(store.make(), reading)
    columns = archive.planner.targets["dead_letters"].table.columns
    seen = set()
    for letter in archive.letters(reasons or [], since, until, pending):
        if letter["message_key"] in seen:
            continue
        seen.add(letter["message_key"])
        record = archive.readable(columns, {name: letter[name] for name in _LISTED})
        record["size"] = len(letter.payload or b"")
        if as_json:
            print_json(record | _payload(letter.payload))
        else:
            start = (letter.payload or b"")[:_SHOWN_BYTES].decode(errors="backslashreplace")
            print_record(f"dead letter {len(seen)}", record | {"begins": start})
    if not as_json:
        typer.echo(f"{len(seen):,} dead letters")


def _payload(payload: bytes | None) -> dict[str, Any]:
    try:
        return {"payload": None if payload is None else payload.decode()}
    except UnicodeDecodeError:
        return {"payload_base64": payload}


@app.command("replay")
def replay_letters(
    reasons: Reasons = None,
    since: Since = None,
    until: Until = None,
    sqlite: Sqlite = None,
    as_json: AsJson = False,
) -> None:
    """Store dead letters again under today's settings, and mark those that now pass.

    Exits with 1 if some still fail. Running it twice is harmless.
    """
    from history_writer.archive import Archive
    from history_writer.configure import store_and_reading
    from history_writer.replay import replay

    store, reading = store_and_reading(sqlite)
    archive = Archive(store.make(), reading)
    letters = archive.letters(reasons or [], since, until, pending=True)
    result = replay(letters, store.make(), archive.planner)
    if as_json:
        print_json(result)
    else:
        failing = result.still_failing
        print_counts(f"{result.replayed:,} replayed, {failing.total():,} still failing", failing)
    raise typer.Exit(1 if result.still_failing else 0)
