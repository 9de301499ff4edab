"""Messages of one format to frames: identity, times, and the positions in `parsed`."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import ValidationError

from history_writer.decode.fields import FieldFinder
from history_writer.decode.formats import Format
from history_writer.decode.keys import default_event_id, event_keys, vehicle_keys
from history_writer.decode.locations import locate
from history_writer.decode.report import Report
from history_writer.decode.sheet import Column, Faults, Sheet, gather
from history_writer.decode.times import Time, Window
from history_writer.decode.values import TEXT
from history_writer.mapping import DEFAULT_FIELDS, TEXT_FIELDS, Mapping
from history_writer.messages import Batch, Reason


@dataclass
class Decoded:
    frames: Sheet
    locations: Sheet  # its `frame` column has each location's row in `frames`
    no_fix: int


class FrameDecoder:
    def __init__(self, message_format: Format, mapping: Mapping, time: Time) -> None:
        self.finder = FieldFinder(DEFAULT_FIELDS | message_format.fields | mapping.fields)
        self._read_parsed = message_format.read_parsed
        self._time = time

    def decode(
        self, batch: Batch, indexes: Sequence[int], window: Window, faults: Faults
    ) -> Decoded:
        frames = self.finder.find(gather(batch.values, indexes), indexes, faults)
        for name in TEXT_FIELDS:
            frames.convert(name, TEXT)
        for name in ("received_at", "event_time"):
            frames.convert(name, self._time, Reason.BAD_TIME)
        frames["report"] = self._reports(frames)
        if any(frames["report"]):
            self._fill_from_reports(frames)

        frames = _stamped(frames, batch, window)
        if not all(frames["event_id"]):
            pairs = zip(frames["event_id"], frames["message"], strict=True)
            frames["event_id"] = [given or default_event_id(message) for given, message in pairs]
        frames["event_key"] = event_keys(frames["event_id"], frames["raw_hex"])
        frames["vehicle_key"] = vehicle_keys(frames["protocol"], frames["vehicle_id"])
        frames["source_topic"] = gather(batch.topics, frames.owners)
        return Decoded(frames, *locate(frames, window))

    def _reports(self, frames: Sheet) -> Column:
        """What `parsed` says, for the frames that have no flat fields."""
        reports: list[Report | None] = [None] * len(frames)
        if all(frames["parsed_fields"]) or all(frames["latitude"]):
            return reports
        columns = (frames[name] for name in ("parsed", "parsed_fields", "latitude", "longitude"))
        for row, (parsed, flat, latitude, longitude) in enumerate(zip(*columns, strict=True)):
            if parsed and not flat and latitude is None and longitude is None:
                try:
                    reports[row] = self._read_parsed(parsed)
                except ValidationError as error:
                    complaint = f"is not in the format set for its topic: {error}"
                    frames.faults.add(
                        frames.owners[row], Reason.WRONG_FORMAT, "the message", complaint
                    )
        return reports

    def _fill_from_reports(self, frames: Sheet) -> None:
        reports = frames["report"]
        for name in ("protocol", "vehicle_id", "message_type"):
            pairs = zip(frames[name], reports, strict=True)
            frames[name] = [given or getattr(report, name, None) for given, report in pairs]
        ticks = self._time.ticks_per_second
        frames["event_time"] = [
            report.event_time * ticks if given is None and report and report.event_time else given
            for given, report in zip(frames["event_time"], reports, strict=True)
        ]


def _stamped(frames: Sheet, batch: Batch, window: Window) -> Sheet:
    """Give each frame its `ts`, and leave out those with no plausible time."""
    stamps = frames["received_at"]
    if not any(stamps):
        stamps = list(map(window.from_ms, gather(batch.times, frames.owners)))
    if stamps and (
        batch.pinned
        or not (all(stamps) and window.holds(min(stamps)) and window.holds(max(stamps)))
    ):
        rows = zip(frames.owners, frames["received_at"], frames["event_time"], strict=True)
        stamps = [_stamp(*row, batch, window, frames.faults) for row in rows]
    frames["ts"] = frames["received_at"] = stamps
    return frames.where(stamps)


def _stamp(
    message: int,
    received_at: int | None,
    event_time: int | None,
    batch: Batch,
    window: Window,
    faults: Faults,
) -> int | None:
    if received_at is not None and not window.holds(received_at):
        faults.add(message, Reason.BAD_TIME, "received_at", window.complaint(received_at))
    broker_time = window.from_ms(batch.times[message])
    for candidate in (batch.pinned.get(message), received_at, broker_time, event_time):
        if window.holds(candidate):
            return candidate
    complaint = "has no plausible received_at, broker time or event_time"
    faults.add(message, Reason.NO_TIME, "the frame", complaint)
    return None
