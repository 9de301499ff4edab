"""JT/T 808 messages as EMQX's gateway publishes them."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated

from msgspec import Meta, Raw, Struct, ValidationError, json

from history_writer.decode.documents import NULL
from history_writer.decode.report import Fix, Report, beijing_time, degrees
from history_writer.decode.values import BadValueError, quoted

_LOCATION_REPORT, _LOCATION_BATCH = 0x0200, 0x0704
_POSITIONED, _SOUTH, _WEST = 1 << 1, 1 << 2, 1 << 3
_MALFORMED = "is malformed"
_MOST_MALFORMED = 1000


class _Header(Struct, gc=False):
    msg_id: Annotated[int, Meta(ge=0, le=0xFFFF)]
    phone: str | int
    proto_ver: int | None = None


class _Message(Struct, gc=False):
    header: _Header
    body: Raw = NULL


class _Location(Struct, gc=False):
    status: int
    latitude: int
    longitude: int
    time: str | int
    speed: float | None = None
    direction: float | None = None
    altitude: float | None = None


class _Batch(Struct, gc=False):
    location: list[Raw] | None = None


_message = json.Decoder(_Message, strict=False).decode
_location = json.Decoder(_Location, strict=False).decode
_batch = json.Decoder(_Batch, strict=False).decode


def read(text: str) -> Report:
    """Raises ValidationError if the message has another shape."""
    message = _message(text)
    header = message.header
    report = Report("jt808", _phone(header), f"0x{header.msg_id:04X}")
    if header.msg_id == _LOCATION_REPORT:
        report.event_time, fix = _fix(message.body)
        report.fixes.append(fix)
    elif header.msg_id == _LOCATION_BATCH:
        try:
            report.fixes += _fixes(_batch(message.body).location or [])
        except ValidationError as error:
            report.fixes.append(f"{_MALFORMED}: {error}")
    return report


def _fixes(items: list[Raw]) -> Iterator[Fix | str | None]:
    """Gives up on a list of rubbish, whose complaints would cost far more than its bytes."""
    malformed = 0
    for item in items:
        yield (fix := _fix(item)[1])
        malformed += isinstance(fix, str) and fix.startswith(_MALFORMED)
        if malformed == _MOST_MALFORMED:
            return


def _phone(header: _Header) -> str | None:
    if isinstance(header.phone, str):
        return header.phone or None
    # A number has lost its leading zeros. The 2019 edition has 20 digits, and a version.
    return str(header.phone).zfill(20 if header.proto_ver else 12)


def _fix(body: Raw) -> tuple[int | None, Fix | str | None]:
    try:
        location = _location(body)
    except ValidationError as error:
        return None, f"{_MALFORMED}: {error}"
    status = location.status
    time = None
    try:
        time = _time(location.time)
        return time, (
            time,
            degrees(location.latitude, status & _SOUTH),
            degrees(location.longitude, status & _WEST),
            location.speed and location.speed / 10,
            location.direction,
            location.altitude,
        ) if status & _POSITIONED else None
    except BadValueError as error:
        # A terminal with no fix often has no time either.
        return time, str(error) if status & _POSITIONED else None


@lru_cache(maxsize=4096)
def _time(written: str | int) -> int:
    digits = written if isinstance(written, str) else str(written).zfill(12)
    if len(digits) != 12 or not digits.isdecimal():
        raise BadValueError(f"has the time {quoted(written)}, which is not YYMMDDhhmmss")
    return beijing_time(*(int(digits[start : start + 2]) for start in range(0, 12, 2)))
