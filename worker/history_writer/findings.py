"""What `history-writer check` reports."""

from typing import Literal

from msgspec import Struct


class Finding(Struct, frozen=True):
    status: Literal["ok", "warning", "error"]
    subject: str
    message: str  # for a warning or an error, it ends with the remedy
