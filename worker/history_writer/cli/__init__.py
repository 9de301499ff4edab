"""The `history-writer` command. Each command imports what it needs when it runs."""

import sys
from importlib.metadata import version
from io import TextIOWrapper
from typing import Annotated, cast

import typer

from history_writer.cli import check, dead_letters, demo, ingest, run, show, simulate
from history_writer.cli.output import printable
from history_writer.errors import StoreError, UserError

app = typer.Typer(
    help="Stores vehicle telemetry from Kafka or NSQ in TDengine. Settings are variables: "
    "see docs/configuration.md.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they show variables, which may be passwords
)
for command in (run.run, demo.demo, ingest.ingest, show.show, check.check, simulate.simulate):
    app.command()(command)
app.add_typer(dead_letters.app, name="dead-letters")


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(version("history-writer"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    try:
        if any(argument != argument.encode(errors="replace").decode() for argument in sys.argv[1:]):
            raise UserError("an argument is not UTF-8 text")
        app()
    except (UserError, StoreError) as error:
        sys.exit(f"history-writer: {printable(error)}")
