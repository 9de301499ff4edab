"""The `history-operator` command."""

import asyncio
import logging
import sys

import structlog
import typer

from history_operator.settings import OperatorSettings
from history_writer.errors import UserError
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

    _log_json(settings.log_level)
    asyncio.run(Operator(settings).run())


def _log_json(level: str) -> None:
    stamps = [structlog.stdlib.add_log_level, structlog.processors.TimeStamper("iso")]
    render = [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    structlog.configure(
        [*stamps, *render],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
    )
    logging.basicConfig(level=logging.WARNING)


def main() -> None:
    try:
        app()
    except UserError as error:
        sys.exit(f"error: {error}")
