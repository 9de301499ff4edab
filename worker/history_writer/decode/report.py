"""What a gateway's own message says, in the envelope's terms."""

from datetime import datetime, timedelta, timezone
from functools import lru_cache
from typing import Any

from msgspec import Struct

from history_writer.decode.values import BadValueError

# Both standards give times in UTC+8, with no daylight saving.
_BEIJING = timezone(timedelta(hours=8))

# Epoch seconds or None; then latitude, longitude, speed_kmh, direction and altitude_m.
Fix = tuple[int | None, Any, Any, Any, Any, Any]


class Report(Struct, gc=False):
    protocol: str | None = None
    vehicle_id: str | None = None
    message_type: str | None = None
    event_time: int | None = None  # epoch seconds
    # One entry for each position in the message: a fix, None for no fix, or why it is bad.
    fixes: list[Fix | str | None] = []


@lru_cache(maxsize=4096)  # a fleet reports the same few seconds at once
def beijing_time(year: int, month: int, day: int, hour: int, minute: int, second: int) -> int:
    try:
        moment = datetime(2000 + year, month, day, hour, minute, second, tzinfo=_BEIJING)
    except (ValueError, OverflowError) as error:
        raise BadValueError(f"has no real time: {error}") from None
    if not 0 <= year <= 253:
        raise BadValueError(f"has the year {year}, which must count from 2000")
    return int(moment.timestamp())


def degrees(millionths: int, negative: int) -> float:
    """Both standards send an unsigned size, and the hemisphere in a status bit."""
    if not 0 <= millionths < 2**32:
        raise BadValueError("has a coordinate that is not an unsigned count of millionths")
    return (-millionths if negative else millionths) / 1e6
