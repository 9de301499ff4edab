"""The kinds of value that a field or column takes, and how JSON values become them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from types import NoneType
from typing import Any, Protocol

import msgspec

# float() alone would also take "nan", "1_0" and digits of other scripts.
_DECIMAL = re.compile(r"[+-]?(?:[0-9]+(\.[0-9]*)?|(\.[0-9]+))([eE][+-]?[0-9]+)?")
_LONGEST_NUMBER = 400
_EXACT_FLOAT = 2**53
_TRUTH = {"true": True, "1": True, "a": True, "false": False, "0": False, "v": False}


class BadValueError(ValueError):
    """A value is not of its kind. The text follows the field's name in a dead letter."""


class Kind(Protocol):
    def accepts(self, values: Sequence[Any]) -> bool:
        """Whether `convert` would leave each value as it is. This is only a shortcut."""

    def convert(self, value: Any) -> Any:
        """The value of this kind, or None for an empty one. It is never given None."""


def quoted(value: Any) -> str:
    """A short, printable form of a value from a message."""
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "an array"
    text = repr(value) if isinstance(value, float) else msgspec.json.encode(value).decode()
    return text if len(text) <= 60 else text[:60] + "..."


def to_number(value: Any) -> int | float | None:
    if type(value) in (int, float):
        number: int | float = value
        return number
    if isinstance(value, str):
        text = value.strip()
        if not text:
            return None
        if len(text) <= _LONGEST_NUMBER and (match := _DECIMAL.fullmatch(text)):
            return float(text) if match.lastindex else int(text)
    raise BadValueError(f"must be a number, not {quoted(value)}")


def within(values: Sequence[Any], types: set[type], low: float, high: float) -> bool:
    """Whether all values but None have one of `types` and lie between the bounds."""
    found = set(map(type, values))
    if NoneType in found:
        found.remove(NoneType)
        values = [value for value in values if value is not None]
    return not values or (found <= types and low <= min(values) and max(values) <= high)


@dataclass(frozen=True)
class Number:
    low: float
    high: float
    whole: bool = False

    def accepts(self, values: Sequence[Any]) -> bool:
        return within(values, {int} if self.whole else {int, float}, self.low, self.high)

    def convert(self, value: Any) -> int | float | None:
        number = to_number(value)
        if number is None:
            return None
        if not self.low <= number <= self.high:
            raise BadValueError(f"{quoted(number)} is outside {self.low:g} to {self.high:g}")
        return round(number) if self.whole else number


@dataclass(frozen=True)
class Scaled:
    """A number in another unit."""

    scale: float
    offset: float

    def accepts(self, values: Sequence[Any]) -> bool:
        return False

    def convert(self, value: Any) -> float | None:
        scaled = _scaled_reading if type(value) is int else _scaled
        return scaled(value, self.scale, self.offset)


def _scaled(value: Any, scale: float, offset: float) -> float | None:
    number = _SCALABLE.convert(value)
    # Rounding removes the binary noise of factors such as 0.1.
    return None if number is None else round(number * scale + offset, 9)


class Text:
    def accepts(self, values: Sequence[Any]) -> bool:
        return set(map(type, values)) <= {str, NoneType} and "" not in values

    def convert(self, value: Any) -> str | None:
        if isinstance(value, str):
            return value or None
        if isinstance(value, int):
            return str(value).lower()
        if isinstance(value, float) and abs(value) < _EXACT_FLOAT:
            return str(int(value) if value.is_integer() else value)
        raise BadValueError(f"must be text or an exact number, not {quoted(value)}")


@dataclass(frozen=True)
class Room:
    """The limits that a column puts on text."""

    width: int
    counts_bytes: bool

    def accepts(self, values: Sequence[Any]) -> bool:
        texts = list(filter(None, values))
        joined = "".join(texts)
        longest = max(map(len, texts), default=0) * (1 if joined.isascii() else 4)
        return longest <= min(self.width, _LITERAL_BYTES // 2) and "\0" not in joined

    def convert(self, value: str) -> str:
        size = len(value) if value.isascii() else len(value.encode())
        length, unit = (size, "bytes") if self.counts_bytes else (len(value), "characters")
        if length > self.width:
            raise BadValueError(f"has {length} {unit}, and its column holds {self.width}")
        if "\0" in value:
            raise BadValueError("holds a NUL, which SQL text cannot")
        if size + value.count("\\") + value.count("'") > _LITERAL_BYTES:
            raise BadValueError(f"is over {_LITERAL_BYTES} bytes once escaped")
        return value


class Flag:
    def accepts(self, values: Sequence[Any]) -> bool:
        return set(map(type, values)) <= {bool, NoneType}

    def convert(self, value: Any) -> bool | None:
        text = TEXT.convert(value)
        if text is None:
            return None
        if (truth := _TRUTH.get(text.strip().lower())) is None:
            raise BadValueError(f"must be true or false, not {quoted(value)}")
        return truth


class Scalar:
    """Whatever a column with no declared type can hold."""

    def accepts(self, values: Sequence[Any]) -> bool:
        return False

    def convert(self, value: Any) -> Any:
        with suppress(BadValueError):
            # Only where nothing is lost: "007" stays text.
            if isinstance(value, str) and str(number := to_number(value)) == value:
                value = number
        if isinstance(value, int | float) and abs(value) < _EXACT_FLOAT:
            return value
        return TEXT.convert(value)


# The server's limit on one string literal, measured after escaping.
_LITERAL_BYTES = 65_530
_SCALABLE = Number(-1e100, 1e100)
_scaled_reading = lru_cache(4096, typed=True)(
    _scaled
)  # whole readings repeat, and rounding is slow
TEXT = Text()
FLAG = Flag()
