"""`history-writer show`."""

from typing import Annotated

import typer

from history_writer.cli.options import AsJson, Since, Sqlite, Until
from history_writer.cli.output import print_json, print_record
from history_writer.errors import UserError

_RECENT = "24h"


def show(
    event_id: Annotated[str | None, typer.Argument(help="The frame's event_id.")] = None,
    vehicle: Annotated[str | None, typer.Option(help="The vehicle's id.")] = None,
    since: Since = None,
    until: Until = None,
    sqlite: Sqlite = None,
    as_json: AsJson = False,
) -> None:
    """Print every stored frame that matches, with its chunks put together."""
    from history_writer.archive import Archive
    from history_writer.configure import store_and_reading

    if vehicle is None and since is None and until is None:
        if event_id is None:
            raise UserError("give an event id, --vehicle, --since or --until")
        since = _RECENT
        notice = f"searching the last {_RECENT}; pass --vehicle or --since to look further back"
        typer.echo(notice, err=True)
    store, reading = store_and_reading(sqlite)
    found = 0
    for frame in Archive(store.make(), reading).frames(event_id, vehicle, since, until):
        found += 1
        if as_json:
            print_json(frame)
        else:
            print_record(f"frame {found}", frame)
    if not found:
        raise UserError("no frame matches")
