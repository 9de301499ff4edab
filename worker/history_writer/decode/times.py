"""The spellings of a time, read into the ticks of the database."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Self
from zoneinfo import ZoneInfo

from history_writer.decode.values import BadValueError, quoted, to_number, within

DAY = 86_400
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_NS = 10**9
# Epoch seconds from 1998 to 2255. The gaps between this band and its multiples of 1000 keep
# numbers such as 20270105 or 270105120000 from being misread.
_FIRST_SECOND, _LAST_SECOND = 9 * 10**8, 9 * 10**9
_YEAR_2001 = 978_307_200

_DATE_TIME = re.compile(
    r"(?P<year>\d{4})[-/]?(?P<month>\d\d)[-/]?(?P<day>\d\d)[T _]?"
    r"(?P<clock>\d\d:\d\d(?::\d\d)?|\d{6})(?:[.,](?P<fraction>\d{1,12}))?"
    r" ?(?:(?:UTC|GMT)?(?P<offset>[+-]\d\d(?::?\d\d)?)(?: [A-Z]{2,5})?|(?P<utc>Z|UTC|GMT))?"
    r"(?:\[[\w/+-]+\])?",
    re.ASCII | re.IGNORECASE,
)


@dataclass(frozen=True)
class Time:
    """The kind of value that is an instant."""

    ticks_per_second: int
    zone: ZoneInfo | None

    def accepts(self, values: Sequence[Any]) -> bool:
        ticks = self.ticks_per_second
        return within(values, {int}, _FIRST_SECOND * ticks, _LAST_SECOND * ticks - 1)

    def convert(self, value: Any) -> int | None:
        if isinstance(value, str) and (match := _DATE_TIME.fullmatch(value.strip())):
            return self._written(match) * self.ticks_per_second // _NS
        try:
            number = to_number(value)
        except BadValueError:
            raise BadValueError(
                f"must be an epoch number or an RFC 3339 time, not {quoted(value)}"
            ) from None
        return None if number is None else _epoch(number) * self.ticks_per_second // _NS

    def _written(self, match: re.Match[str]) -> int:
        year, month, day, clock, fraction, offset, utc = match.groups("")
        try:
            moment = datetime.fromisoformat(f"{year}-{month}-{day}T{clock}{'Z' if utc else offset}")
        except ValueError as error:
            raise BadValueError(f"{quoted(match[0])} is no real time: {error}") from None
        if moment.tzinfo is None:
            moment = self._localised(moment, match[0])
        microseconds = (moment - EPOCH) // _MICROSECOND
        if not 0 <= microseconds < _LAST_SECOND * 10**6:
            raise BadValueError(f"{quoted(match[0])} is outside the years 1970 to 2254")
        return microseconds * 1000 + int(fraction[:9].ljust(9, "0"))

    def _localised(self, moment: datetime, text: str) -> datetime:
        if self.zone is None:
            raise BadValueError(f"{quoted(text)} names no time zone, and HISTORY_TIMEZONE is unset")
        moment = moment.replace(tzinfo=self.zone)
        if moment.utcoffset() != moment.replace(fold=1).utcoffset():
            raise BadValueError(f"{quoted(text)} falls in a clock change of {self.zone.key}")
        return moment


def _epoch(number: float) -> int:
    """Nanoseconds, from a number whose size tells its unit."""
    for unit in (1, 10**3, 10**6, _NS):
        if _FIRST_SECOND * unit <= number < _LAST_SECOND * unit:
            if isinstance(number, int):
                return number * (_NS // unit)
            # A double has no digits to spare below the microsecond.
            return round(number * (10**6 / unit)) * 1000
    raise BadValueError(f"{quoted(number)} is no epoch time in seconds, ms, µs or ns")


def rfc3339(ticks: int, ticks_per_second: int) -> str:
    seconds, fraction = divmod(ticks, ticks_per_second)
    digits = len(str(ticks_per_second)) - 1
    return f"{EPOCH + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%S}.{fraction:0{digits}}Z"


@dataclass(frozen=True)
class Window:
    """The instants, in ticks, that may be a row's `ts` now."""

    ticks_per_second: int
    now: int
    earliest: int
    latest: int

    @classmethod
    def at(cls, now: float, ticks_per_second: int, keep_seconds: int | None) -> Self:
        # Devices with no clock start in 1970 or 2000.
        earliest = max(_YEAR_2001, now - keep_seconds if keep_seconds else 0)
        bounds = (int(second * ticks_per_second) for second in (now, earliest, now + 366 * DAY))
        return cls(ticks_per_second, *bounds)

    def holds(self, ticks: int | None) -> bool:
        return ticks is not None and self.earliest <= ticks <= self.latest

    def from_ms(self, milliseconds: int | None) -> int | None:
        return None if milliseconds is None else milliseconds * self.ticks_per_second // 1000

    def complaint(self, ticks: int, late: str = "more than a year ahead") -> str:
        where = "older than the database keeps" if ticks < self.earliest else late
        return f"{rfc3339(ticks, self.ticks_per_second)} is {where}"
