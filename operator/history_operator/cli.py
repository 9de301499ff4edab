"""The `history-operator` command."""

import asyncio
import logging
import sys

import typer

from history_operator.settings import OperatorSettings
from history_operator.simulation.command import simulate
from history_writer.errors import UserError
from history_writer.logs import configure_logs
from history_writer.settings import load

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def describe() -> None:
    """Runs history-writer workers on Kubernetes, and finds their batch size."""


@app.command()
def run() -> None:
    """Run the operator. It reads its settings from HISTORY_OPERATOR_* variables."""
    settings = load(OperatorSettings)
    # kopf and the Kubernetes client take seconds to import, and only this command needs them.
    from history_operator.controller.process import Operator

    configure_logs(settings.log_level)
    logging.getLogger("history_operator").setLevel(settings.log_level.upper())
    # Its one warning is that kopf leaves the signals alone, which is intended.
    logging.getLogger("kopf._core.reactor.running").setLevel(logging.ERROR)
    asyncio.run(Operator(settings).run())


app.command()(simulate)


def main() -> None:
    try:
        app()
    except UserError as error:
        sys.exit(f"history-operator: {error}")
