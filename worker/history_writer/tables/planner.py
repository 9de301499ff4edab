"""Turns messages into the rows of all four tables."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any
from zoneinfo import ZoneInfo

from msgspec import Struct

from history_writer.decode.formats import FORMATS
from history_writer.decode.frames import Decoded, FrameDecoder
from history_writer.decode.keys import part_key
from history_writer.decode.sheet import Column, Faults, Sheet, gather
from history_writer.decode.times import Time, Window
from history_writer.decode.values import TEXT, BadValueError, Room
from history_writer.mapping import LOCATION_FIELDS, Mapping
from history_writer.messages import Batch, Rejection
from history_writer.tables.binding import Slot, Target, bind
from history_writer.tables.letters import letter_rows
from history_writer.tables.rows import Filled, Rows, pieces
from history_writer.tables.schema import Role, Table


class Reading(Struct, frozen=True):
    """How the user wants messages read."""

    mapping: Mapping
    format: str = "envelope"
    topic_formats: dict[str, str] = {}
    timezone: str | None = None


@dataclass(frozen=True)
class Catalog:
    """What the store is like. Rows planned for one catalog are wrong for another."""

    tables: dict[Role, Table]
    ticks_per_second: int = 1000
    keep_seconds: int | None = None


@dataclass
class Plan:
    rows: dict[Role, list[Rows]] = field(default_factory=lambda: defaultdict(list))
    rejections: list[Rejection] = field(default_factory=list)
    no_fix: int = 0

    def count(self, role: Role) -> int:
        return sum(map(len, self.rows[role]))


class Planner:
    def __init__(self, reading: Reading, catalog: Catalog) -> None:
        self.catalog = catalog
        self.reading = reading
        zone = ZoneInfo(reading.timezone) if reading.timezone else None
        self.time = time = Time(catalog.ticks_per_second, zone)
        self.targets = bind(reading.mapping, catalog.tables, time)
        self._decoders = {
            name: FrameDecoder(FORMATS[name], reading.mapping, time)
            for name in {reading.format, *reading.topic_formats.values()}
        }

    def plan(
        self, batch: Batch, indexes: Sequence[int], now: float, faults: Faults | None = None
    ) -> Plan:
        """The rows of some of a batch's messages, with dead letters for any `faults` besides."""
        faults = Faults() if faults is None else faults
        window = Window.at(now, self.catalog.ticks_per_second, self.catalog.keep_seconds)
        plan = Plan()
        stamps: dict[int, int] = {}
        for name, messages in self._by_format(batch, indexes).items():
            decoded = self._decoders[name].decode(batch, messages, window, faults)
            self._add_frames(plan, decoded)
            self._add_locations(plan, decoded)
            plan.no_fix += decoded.no_fix
            if faults:
                stamps.update(zip(decoded.frames.owners, decoded.frames["ts"], strict=True))
        if faults:
            for index, reason, detail in faults:
                place = f"{batch.topics[index]}/{batch.origins[index]}:{batch.positions[index]}"
                plan.rejections.append(Rejection(index, reason, detail, place))
            letters = letter_rows(
                self.targets["dead_letters"], batch, plan.rejections, stamps, window
            )
            plan.rows["dead_letters"].append(letters)
        return plan

    def doubts(self) -> list[str]:
        """A misspelt path gives no error, as any field may be absent. So say which never came."""
        absent = set(self.reading.mapping.fields)
        absent.intersection_update(*(each.finder.never_found for each in self._decoders.values()))
        return [
            f"no message had a value for fields.{name}; check its path" for name in sorted(absent)
        ]

    def _by_format(self, batch: Batch, indexes: Sequence[int]) -> dict[str, Sequence[int]]:
        formats, usual = self.reading.topic_formats, self.reading.format
        if not formats:
            return {usual: indexes} if indexes else {}
        groups = defaultdict(list)
        for index in indexes:
            groups[formats.get(batch.topics[index], usual)].append(index)
        return dict(groups)

    def _add_frames(self, plan: Plan, decoded: Decoded) -> None:
        frames, locations, target = decoded.frames, decoded.locations, self.targets["frames"]
        counts = [0] * len(frames)
        frames["chunk_count"] = counts
        chunks: list[dict[str, Any]] = []

        def values(name: str) -> Column:
            if name not in LOCATION_FIELDS:
                return frames[name]
            last = dict(zip(locations["frame"], locations[name], strict=True))
            return list(map(last.get, range(len(frames))))

        def spill(row: int, column: str, text: str) -> None:
            frame = {name: frames[name][row] for name in ("ts", "event_key", "vehicle_key")}
            for slot in self.targets["chunks"].tags:
                tag = frames[slot.field][row]
                frame[slot.field] = tag and slot.room and _if_it_fits(slot.room, tag)
            for piece in pieces(text.encode()):
                key = part_key(frame["event_key"], column, piece["piece"])
                chunks.append({**frame, "chunk_key": key, "column_name": column, **piece})
                counts[row] += 1

        # Without chunk_count a reader could not tell a chunked value from none.
        rows = _rows(target, frames, values, spill if target.column_of("chunk_count") else None)
        plan.rows["frames"].append(rows)
        if chunks:
            plan.rows["chunks"].append(Rows.of_records(self.targets["chunks"], chunks))

    def _add_locations(self, plan: Plan, decoded: Decoded) -> None:
        frames, locations = decoded.frames, decoded.locations

        def values(name: str) -> Column:
            if name in locations.columns:
                return locations[name]
            return gather(frames[name], locations["frame"])

        if len(locations):
            plan.rows["locations"].append(_rows(self.targets["locations"], locations, values))


Spill = Callable[[int, str, str], None]


def _rows(
    target: Target, sheet: Sheet, values: Callable[[str], Column], spill: Spill | None = None
) -> Rows:
    tags = {slot.column: _fitted(sheet, values(slot.field), slot) for slot in target.tags}
    columns: Filled = dict.fromkeys((slot.column for slot in target.columns), ())
    # The count of chunks is known only when all the other columns are done.
    for slot in sorted(target.columns, key=lambda slot: slot.field == "chunk_count"):
        columns[slot.column] = _fitted(sheet, values(slot.field), slot, spill)
    parts = [sheet.converted(values(name), name, TEXT) for name in target.namer.fields]
    return Rows(target, target.namer.names(parts), tags, columns)


def _fitted(sheet: Sheet, values: Column, slot: Slot, spill: Spill | None = None) -> Column:
    """Values that the column can hold. Others are spilled to chunks, or else are faults."""
    if slot.kind:
        values = sheet.converted(values, slot.field, slot.kind)
    if slot.room is None or slot.room.accepts(values):
        return values
    if spill is None:
        return sheet.each(values, slot.field, slot.room.convert)
    kept = []
    for row, text in enumerate(values):
        kept.append(text and _if_it_fits(slot.room, text))
        if text and not kept[-1]:
            spill(row, slot.column.name, text)
    return kept


def _if_it_fits(room: Room, text: str) -> str | None:
    try:
        return room.convert(text)
    except BadValueError:
        return None
