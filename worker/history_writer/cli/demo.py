"""`history-writer demo`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from history_writer.cli.options import AsJson
from history_writer.cli.output import print_json
from history_writer.errors import UserError


def demo(
    seconds: Annotated[float, typer.Option(min=1, max=600, help="How long to send.")] = 15,
    vehicles: Annotated[int, typer.Option(min=1, max=1_000_000)] = 2000,
    sqlite: Annotated[
        Path | None, typer.Option(help="Keep the result in this new file.", dir_okay=False)
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run a simulated fleet through an embedded broker into SQLite, and count what arrives."""
    from history_writer.demo import run_demo
    from history_writer.worker import run_loop

    if sqlite and sqlite.exists():
        raise UserError(f"{sqlite} exists; the demo needs a new file to count in")
    with TemporaryDirectory() as directory:
        path = (sqlite or Path(directory, "demo.db")).absolute()
        tallies = run_loop(run_demo(seconds, vehicles, path))
    if as_json:
        print_json(tallies)
    else:
        typer.echo(f"\n{'':14}{'expected':>10}{'stored':>10}")
        for table, tally in tallies.items():
            typer.echo(f"{table:14}{tally.expected:>10,}{tally.stored:>10,}")
    if not all(tally.matches for tally in tallies.values()):
        raise UserError("what is stored differs from what was sent")
    typer.echo("Every message is stored once.", err=as_json)
