"""The location rows of a batch of frames. A bad location never costs its frame."""

from collections.abc import Sequence
from typing import Any

from history_writer.decode.keys import part_key
from history_writer.decode.sheet import Column, Sheet, gather
from history_writer.decode.times import DAY, Window
from history_writer.decode.values import FLAG, Number
from history_writer.mapping import LOCATION_FIELDS
from history_writer.messages import Reason

_POSITION = {"latitude": Number(-90, 90), "longitude": Number(-180, 180)}
_MOTION = {
    "speed_kmh": Number(0, 10_000),
    "direction": Number(0, 360),
    "altitude_m": Number(-100_000, 100_000),
}
_COLUMNS = ("frame", "event_key", "event_time", *LOCATION_FIELDS)


def locate(frames: Sheet, window: Window) -> tuple[Sheet, int]:
    """The locations that can be stored, and the count of positions that are no fix."""
    frames["frame"] = range(len(frames))
    frames.convert("fix_valid", FLAG)
    found = Sheet(frames.owners, {name: frames[name] for name in _COLUMNS}, frames.faults)
    no_fix = frames["fix_valid"].count(False)
    if no_fix or not all(frames["latitude"]):
        rows = zip(frames["latitude"], frames["longitude"], frames["fix_valid"], strict=True)
        found = found.where(
            [
                (north is not None or east is not None) and ok is not False
                for north, east, ok in rows
            ]
        )
    if any(frames["report"]):
        reported, unfixed = _reported(frames, window.ticks_per_second)
        no_fix += unfixed
        for name, column in zip(_COLUMNS, zip(*reported, strict=True), strict=False):
            found[name] = [*found[name], *column]
        found.owners = gather(frames.owners, found["frame"])

    for name, kind in _POSITION.items():
        found.convert(name, kind, Reason.BAD_LOCATION)
    received = gather(frames["ts"], found["frame"])
    found["ts"] = found["event_time"]
    if None in found["ts"]:
        pairs = zip(found["event_time"], received, strict=True)
        found["ts"] = [fallback if own is None else own for own, fallback in pairs]
    keep, at_origin = _sound(found, received, window)
    found = found.where(keep)
    for name, kind in _MOTION.items():
        found.convert(name, kind)
    return found, no_fix + at_origin


def _reported(frames: Sheet, ticks_per_second: int) -> tuple[list[tuple[Any, ...]], int]:
    """Rows of `_COLUMNS` for the fixes in `parsed`, and the count of those flagged invalid."""
    rows = []
    no_fix = 0
    columns = frames["report"], frames["event_key"], frames["event_time"]
    for frame, (report, key, event_time) in enumerate(zip(*columns, strict=True)):
        several = report is not None and len(report.fixes) > 1
        for position, fix in enumerate(report.fixes if report else ()):
            if fix is None:
                no_fix += 1
            elif isinstance(fix, str):
                subject = f"location {position + 1}" if several else "the location"
                frames.faults.add(frames.owners[frame], Reason.BAD_LOCATION, subject, fix)
            else:
                time = fix[0] * ticks_per_second if fix[0] else event_time
                rows.append((frame, part_key(key, position) if several else key, time, *fix[1:]))
    return rows, no_fix


def _sound(found: Sheet, received: Column, window: Window) -> tuple[Sequence[bool], int]:
    """Which rows to keep, and how many of the others are at 0,0."""
    earliest, lead = window.earliest, DAY * window.ticks_per_second
    columns = found["latitude"], found["longitude"], found["event_time"], received
    keep = [
        bool(north and east and time and earliest <= time <= receipt + lead)
        for north, east, time, receipt in zip(*columns, strict=True)
    ]
    at_origin = 0
    if all(keep):
        return keep, at_origin
    for row in [row for row, plain in enumerate(keep) if not plain]:
        north, east, time, receipt = (column[row] for column in columns)
        message, faults = found.owners[row], found.faults
        if north == east == 0:
            at_origin += 1
        elif north is None or east is None:
            # Two empty strings are no position at all. A bad value has its fault already.
            if north != east:
                name = "latitude" if north is None else "longitude"
                faults.add(message, Reason.BAD_LOCATION, name, "is missing")
        elif time is None:
            # To stamp it with the time of receipt would be a guess.
            keep[row] = not faults.blames(message, "event_time")
        elif earliest <= time <= receipt + lead:
            keep[row] = True
        else:
            complaint = window.complaint(time, late="more than a day after its receipt")
            faults.add(message, Reason.BAD_LOCATION, "the device time", complaint)
    return keep, at_origin
