"""GB/T 32960 messages as EMQX's gateway publishes them."""

from typing import Annotated

from msgspec import Meta, Raw, Struct, ValidationError, json
from msgspec.structs import astuple

from history_writer.decode.documents import NULL
from history_writer.decode.report import Fix, Report, beijing_time, degrees
from history_writer.decode.values import BadValueError

_LIVE, _REISSUED = 2, 3
_INVALID, _SOUTH, _WEST = 1 << 0, 1 << 1, 1 << 2
# All ones is "invalid", and one less is "abnormal".
_NO_BYTE = frozenset({0xFF, 0xFE})
_NO_WORD = (0xFFFF, 0xFFFE, None)
_NO_DWORD = (0xFFFFFFFF, 0xFFFFFFFE)


class _Message(Struct, rename="pascal", gc=False):
    cmd: Annotated[int, Meta(ge=0, le=0xFF)]
    vin: str | int
    data: Raw = NULL


class _Time(Struct, rename="pascal", gc=False):
    year: int
    month: int
    day: int
    hour: int
    minute: int
    second: int


class _Info(Struct, rename="pascal", gc=False):
    type: str | int | None = None
    status: int | None = None
    latitude: int | None = None
    longitude: int | None = None
    speed: float | None = None


class _Data(Struct, rename="pascal", gc=False):
    time: _Time | None = None
    infos: list[_Info] | None = None


_message = json.Decoder(_Message, strict=False).decode
_data = json.Decoder(_Data, strict=False).decode


def read(text: str) -> Report:
    """Raises ValidationError if the message has another shape."""
    message = _message(text)
    report = Report("gbt32960", str(message.vin) or None, f"0x{message.cmd:02X}")
    has_positions = message.cmd in (_LIVE, _REISSUED)
    try:
        data = _data(message.data)
    except ValidationError as error:
        if has_positions:
            report.fixes.append(f"is malformed: {error}")
        return report

    untimed = "is reissued, but does not say from when" if message.cmd == _REISSUED else None
    if data.time and _NO_BYTE.isdisjoint(parts := astuple(data.time)):
        try:
            report.event_time, untimed = beijing_time(*parts), None
        except BadValueError as error:
            untimed = str(error)

    if has_positions and data.infos:
        speed = None
        for info in data.infos:
            if info.type == "Vehicle" and info.speed not in _NO_WORD:
                speed = info.speed and info.speed / 10
        for info in data.infos:
            if info.type == "Location":
                fix = _fix(info, report.event_time, speed)
                report.fixes.append(fix and (untimed or fix))
    return report


def _fix(info: _Info, time: int | None, speed: float | None) -> Fix | str | None:
    status, latitude, longitude = info.status, info.latitude, info.longitude
    if status is None or latitude is None or longitude is None:
        return "lacks Status, Latitude or Longitude"
    if status & _INVALID or status in _NO_BYTE or latitude in _NO_DWORD or longitude in _NO_DWORD:
        return None
    try:
        north, east = degrees(latitude, status & _SOUTH), degrees(longitude, status & _WEST)
    except BadValueError as error:
        return str(error)
    return time, north, east, speed, None, None
