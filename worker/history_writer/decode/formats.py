"""The message formats: where each has its fields, and how its `parsed` is read."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from msgspec import Raw, Struct, ValidationError, json

from history_writer.decode import gbt32960, jt808
from history_writer.decode.report import Report
from history_writer.mapping import FieldSource


@dataclass(frozen=True)
class Format:
    read_parsed: Callable[[str], Report | None]
    fields: dict[str, FieldSource]  # where it differs from the envelope


class _Parsed(Struct, gc=False):
    """The keys that tell the shapes of `parsed` apart, and those of the flat shape."""

    header: Raw = Raw()
    Cmd: Raw = Raw()
    latitude: Any = None
    longitude: Any = None
    speed_kmh: Any = None
    direction: Any = None
    altitude_m: Any = None


_parsed = json.Decoder(_Parsed, float_hook=float).decode


def _read_any_shape(text: str) -> Report | None:
    """`parsed` may be any JSON, so a shape that is not known is no fault."""
    with suppress(ValidationError):
        parsed = _parsed(text)
        if parsed.latitude is not None or parsed.longitude is not None:
            position = parsed.latitude, parsed.longitude
            rest = parsed.speed_kmh, parsed.direction, parsed.altitude_m
            return Report(fixes=[(None, *position, *rest)])
        if parsed.header:
            return jt808.read(text)
        if parsed.Cmd:
            return gbt32960.read(text)
    return None


_WHOLE_MESSAGE = {"parsed": FieldSource(path=())}
FORMATS = {
    "envelope": Format(_read_any_shape, {}),
    "emqx-jt808": Format(jt808.read, _WHOLE_MESSAGE),
    "emqx-gbt32960": Format(gbt32960.read, _WHOLE_MESSAGE),
}
