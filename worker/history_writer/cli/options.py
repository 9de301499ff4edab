"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Sqlite = Annotated[
    Path | None,
    typer.Option(help="Use this SQLite file in place of TDengine.", dir_okay=False),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, one object on each line.")]
Topic = Annotated[
    str, typer.Option(help="The topic to file lines under; it also picks a per-topic format.")
]
_TIME = "an RFC 3339 time, an epoch number, or an age such as 15m, 2h or 7d"
Since = Annotated[str | None, typer.Option(help=f"From this time: {_TIME}.")]
Until = Annotated[str | None, typer.Option(help="Up to and including this time.")]
