"""Durations as Kubernetes spells them: `100ms`, `2m`, `1m30s`."""

import re

_UNITS_MS = {"h": 3_600_000, "m": 60_000, "s": 1000, "ms": 1}
_PART = r"([0-9]{1,7}(?:\.[0-9]{1,3})?)(ms|s|m|h)"
PATTERN = r"^([0-9]{1,7}([.][0-9]{1,3})?(ms|s|m|h)){1,4}$"
HINT = "a duration with a unit, such as 500ms, 30s or 2m"


def milliseconds(text: str) -> int:
    if not re.fullmatch(PATTERN, text):
        raise ValueError(f"must be {HINT}")
    return round(sum(float(count) * _UNITS_MS[unit] for count, unit in re.findall(_PART, text)))


def spell(duration_ms: int) -> str:
    """The duration in the largest unit that keeps it whole."""
    for unit, size in _UNITS_MS.items():
        if duration_ms and duration_ms % size == 0:
            return f"{duration_ms // size}{unit}"
    return "0s"
