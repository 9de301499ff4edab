"""Column types, and how each reads a literal."""

import math
import re
import struct
import sys
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from tests.standin import errors
from tests.standin.errors import Refusal, bad_value
from tests.standin.tokens import NUMBER, is_string, text_of

TICKS_PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}
_LONGEST_LITERAL = 65_530
_FLOAT_MAX = 3.4028234663852886e38
_NUMBER = re.compile(NUMBER)
_INTEGER = re.compile("[-+]?[0-9]+")
_HEX = re.compile("[0-9A-Fa-f]*")


class Type(NamedTuple):
    code: int
    # The `struct` format of one value, or "" if values vary in length.
    layout: str
    encoding: str
    compression: str


TYPES = {
    "BOOL": Type(1, "?", "bit-packing", "zstd"),
    "TINYINT": Type(2, "b", "simple8b", "zlib"),
    "SMALLINT": Type(3, "h", "simple8b", "zlib"),
    "INT": Type(4, "i", "simple8b", "lz4"),
    "BIGINT": Type(5, "q", "simple8b", "lz4"),
    "FLOAT": Type(6, "f", "delta-d", "lz4"),
    "DOUBLE": Type(7, "d", "delta-d", "lz4"),
    "VARCHAR": Type(8, "", "disabled", "zstd"),
    "TIMESTAMP": Type(9, "q", "delta-i", "lz4"),
    "NCHAR": Type(10, "", "disabled", "zstd"),
    "TINYINT UNSIGNED": Type(11, "B", "simple8b", "zlib"),
    "SMALLINT UNSIGNED": Type(12, "H", "simple8b", "zlib"),
    "INT UNSIGNED": Type(13, "I", "simple8b", "lz4"),
    "BIGINT UNSIGNED": Type(14, "Q", "simple8b", "lz4"),
    "VARBINARY": Type(16, "", "disabled", "zstd"),
}


class Column(NamedTuple):
    name: str
    type: str
    width: int = 0

    @property
    def layout(self):
        return TYPES[self.type].layout

    @property
    def length(self):
        """The length that DESCRIBE gives."""
        return struct.calcsize(self.layout) or self.width

    @property
    def size(self):
        """The bytes that the column takes in a row."""
        if self.layout:
            return self.length
        return self.width * (4 if self.type == "NCHAR" else 1) + 2


class Result(NamedTuple):
    columns: list[Column]
    rows: list
    precision: str = "ms"


def read(token, column, precision):
    """The value that `column` stores for a literal."""
    if is_string(token):
        hexadecimal = column.type == "VARBINARY" and token.startswith("\\x", 1)
        if not hexadecimal and len(token.encode()) > _LONGEST_LITERAL:
            raise bad_value(token, "too long string")
        text = text_of(token)
    elif (text := token.lower()) == "null":
        return None
    elif text not in ("true", "false") and not _NUMBER.fullmatch(text):
        raise bad_value(text, "invalid data or symbol")

    match column.type:
        case "VARCHAR":
            return _fitting(text, len(text.encode()), column)
        case "NCHAR":
            return _fitting(text, len(text), column)
        case "VARBINARY":
            data = _bytes(token, text, column)
            return _fitting(data, len(data), column)
        case "TIMESTAMP":
            return _timestamp(text, precision)
        case "FLOAT" | "DOUBLE":
            return _real(text, column)
        case "BOOL":
            return text == "true" if text in ("true", "false") else bool(_real(text, column))
    return _integer(text, column)


def _fitting(value, length, column):
    if length > column.width:
        raise Refusal(errors.VALUE_TOO_LONG, f"Value too long for column/tag: {column.name}")
    return value


def _bytes(token, text, column):
    if is_string(token) and not token.startswith("\\x", 1):
        return text.encode()
    if not is_string(token) or len(text) % 2 or not _HEX.fullmatch(text, 2):
        raise Refusal(errors.BAD_VARBINARY, f"Invalid varbinary value: {column.name}")
    return bytes.fromhex(text[2:])


def _timestamp(text, precision):
    if _INTEGER.fullmatch(text) and -(2**63) <= int(text) < 2**63:
        return int(text)
    try:
        if not re.match(r"\d{4}-\d\d-\d\d", text):
            raise ValueError
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise bad_value(text, "invalid timestamp") from None
    elapsed = moment.replace(tzinfo=moment.tzinfo or UTC) - datetime(1970, 1, 1, tzinfo=UTC)
    return elapsed // timedelta(microseconds=1) * TICKS_PER_SECOND[precision] // 10**6


def _real(text, column):
    value = float(text) if _NUMBER.fullmatch(text) else math.nan
    largest = _FLOAT_MAX if column.type == "FLOAT" else sys.float_info.max
    if not abs(value) <= largest or 0 < abs(value) < sys.float_info.min:
        raise bad_value(text, "illegal float data")
    return struct.unpack("f", struct.pack("f", value))[0] if column.type == "FLOAT" else value


def _integer(text, column):
    if _INTEGER.fullmatch(text):
        value = int(text)
    else:
        real = _real(text, column)
        value = int(real + math.copysign(0.5, real))
    try:
        struct.pack(column.layout, value)
    except struct.error:
        raise bad_value(text, f"{column.type.lower()} data overflow") from None
    # SQLite's integers are signed. It sorts bytes after them, which keeps these in order.
    return value if value < 2**63 else value.to_bytes(8)
