"""Printing that keeps users' text as text."""

import re
import sys
from collections.abc import Mapping
from typing import Any

from msgspec import json

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def print_json(value: Any) -> None:
    sys.stdout.buffer.write(json.encode(value) + b"\n")


def printable(value: Any) -> str:
    """Control characters are spelt out, so that a message cannot drive the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], str(value))


def print_counts(headline: str, counts: Mapping[str, int]) -> None:
    print(headline, *(f"  {count:,} {name}" for name, count in counts.items()), sep="\n")


def print_record(title: str, record: dict[str, Any]) -> None:
    shown = {name: value for name, value in record.items() if value is not None}
    width = max(map(len, shown), default=0)
    lines = [f"  {printable(name):{width}}  {printable(value)}" for name, value in shown.items()]
    print(printable(title), *lines, sep="\n")
