"""What each of TDengine's error codes calls for. A code that is not here is retried for ever."""

import re

from history_writer.errors import Cause, StoreError
from history_writer.stores.base import RowsRefusedError

TOO_LONG = 0x0219
SYNTAX_ERROR = 0x2600
NO_SUCH_TABLE = 0x2603

_BAD_ROW = {0x0216, 0x2653, 0x060B, 0x266A, 0x267B, 0x2617}
# "Invalid operation" is given for bad rows and for bad set-ups alike.
_AMBIGUOUS = {0x0200}
# It is also given after taosws has reconnected by itself, into a session that has had no USE.
_SESSION_LOST = "db is not specified"

_LOGIN = (Cause.AUTHENTICATION_FAILED, "check TDENGINE_USER and TDENGINE_PASSWORD")
_SCHEMA = (Cause.SCHEMA_MISMATCH, "a table has changed or gone; `history-writer check` says more")
_CONFIGURATION = {
    0x0207: _LOGIN,
    0x0208: _LOGIN,
    0x0351: _LOGIN,
    0x0357: _LOGIN,
    0x0303: (Cause.PERMISSION_DENIED, "grant the user this right, or create the database for it"),
    0x2644: (Cause.PERMISSION_DENIED, "grant the user the right to read and write the database"),
    0x011E: (Cause.STORE_MISCONFIGURED, "taosAdapter and the server must have matching versions"),
    0x0388: (Cause.STORE_MISCONFIGURED, "check TDENGINE_DATABASE"),
    0x03B9: (Cause.STORE_MISCONFIGURED, "lower TDENGINE_REPLICAS or TDENGINE_VGROUPS"),
    0x061D: (Cause.SCHEMA_MISMATCH, "another table has a child's name; change the child pattern"),
    0x2602: _SCHEMA,
    NO_SUCH_TABLE: _SCHEMA,
    0x260D: _SCHEMA,
    0x263F: _SCHEMA,
}


class ServerError(StoreError):
    """An error from the client library, which has its code only in its text."""

    def __init__(self, text: str) -> None:
        match = re.match(r"\[0x([0-9A-Fa-f]{4,8})\] (?:Internal error: )?`?(.*?)`?$", text, re.S)
        self.code = int(match[1], 16) & 0xFFFF if match else None
        self.text = f"[0x{self.code:04X}] {match[2]}" if match else text
        if self.code in _CONFIGURATION:
            cause, remedy = _CONFIGURATION[self.code]
            super().__init__(f"TDengine says {self.text}: {remedy}", cause)
        else:
            super().__init__(f"TDengine is unavailable: {self.text}")

    def as_refusal(self) -> RowsRefusedError | None:
        if self.code in _AMBIGUOUS and _SESSION_LOST in self.text:
            return None
        if self.code in _BAD_ROW or self.code in _AMBIGUOUS:
            return RowsRefusedError(self.text, may_pass_later=self.code in _AMBIGUOUS)
        return None
