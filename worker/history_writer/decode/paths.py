"""Paths into a message, such as `gps.lat`, `points[0].x` and `Infos[Type=Vehicle].SOC`."""

import re
from typing import Any

from history_writer.decode.values import BadValueError, quoted

# A key, an index, or the first item whose key has a value.
Step = str | int | tuple[str, str]
Path = tuple[Step, ...]

_STEP = re.compile(
    r"""\.(?P<key>[^.\[\]"]+)
      | \.?\["(?P<odd_key>[^"]*)"\]
      | \[(?P<index>-?[0-9]{1,9})\]
      | \[(?P<selector>[^=\]"]+)=(?P<wanted>[^\]]*)\]""",
    re.VERBOSE,
)


def parse_path(text: str) -> Path:
    """The steps of a path. `.` is the whole message, and a leading `$.` is allowed."""
    if text in (".", "$"):
        return ()
    rest = "." + text.removeprefix("$.").removeprefix(".")
    steps: list[Step] = []
    while rest:
        match = _STEP.match(rest)
        if not match:
            raise ValueError('is not a path like a.b, a[0], a[key=value].b or ["odd.key"]')
        if match["selector"]:
            steps.append((match["selector"], match["wanted"]))
        else:
            steps.append(
                int(match["index"]) if match["index"] else match["key"] or match["odd_key"]
            )
        rest = rest[match.end() :]
    return tuple(steps)


def step_into(step: Step, parent: Any) -> Any:
    """What a step reaches. Absent and empty parents give None; one of the wrong type is bad."""
    if not parent:
        return None
    wanted = dict if isinstance(step, str) else list
    if not isinstance(parent, wanted):
        raise BadValueError(f"must be {quoted(wanted())}, not {quoted(parent)}")
    items: Any = parent
    if isinstance(step, str):
        return items.get(step)
    if isinstance(step, int):
        return items[step] if -len(items) <= step < len(items) else None
    key, value = step
    matches = (item for item in items if isinstance(item, dict) and str(item.get(key)) == value)
    return next(matches, None)
