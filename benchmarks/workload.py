"""Seeded frames, and what a store must hold once it has taken them."""

import time
from dataclasses import dataclass
from functools import cache

from msgspec import json

from history_writer.fleet import Fleet

_FRAMES_PER_MS = 10


@dataclass(frozen=True)
class Shape:
    vehicles: int = 10_000
    frame_bytes: int = 600
    backlog: int = 100_000

    def scaled(self, scale):
        vehicles, backlog = (max(10, round(n * scale)) for n in (self.vehicles, self.backlog))
        return Shape(vehicles, self.frame_bytes, backlog)


class Backlog:
    """Some frames, as `(vehicle_id, envelope)`. `first` counts the frames that came before."""

    def __init__(self, frames, first):
        self.frames, self.first = frames, first
        self.encoded = cache(self._encoded)
        self.latitudes = cache(self._latitudes)

    def __len__(self):
        return len(self.frames)

    def head(self, count):
        return self if count >= len(self) else Backlog(self.frames[:count], self.first)

    def _encoded(self, encode):
        """The frames as `encode(envelope, serial)` gives them, or as they are."""
        if encode is None:
            return self.frames
        numbered = enumerate(self.frames, self.first)
        return [(vehicle, encode(json.decode(text), n)) for n, (vehicle, text) in numbered]

    def _latitudes(self):
        """A checksum, in millionths of a degree."""
        fields = (json.decode(text)["parsed_fields"] for _, text in self.frames)
        return sum(round(each["latitude"] * 1e6) for each in fields)


class Workload(Fleet):
    """A fleet in which every vehicle reports once, in turn, before any reports at random.

    So the first `shape.vehicles` frames create every child table, and later ones create none.
    """

    def __init__(self, shape, seed):
        super().__init__(shape.vehicles, seed, shape.frame_bytes)
        self._roll = iter(range(shape.vehicles))
        self._start_ms = int(time.time() - 3600) * 1000
        self._taken = 0

    def take(self, count):
        first, self._taken = self._taken, self._taken + count
        start_ms = self._start_ms + first // _FRAMES_PER_MS
        return Backlog(list(self.frames(count, start_ms, _FRAMES_PER_MS * 1000)), first)

    def _drive(self, number):
        return super()._drive(next(self._roll, number))
