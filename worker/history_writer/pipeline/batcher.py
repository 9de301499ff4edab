"""Decides when a batch is due, and what is in it. Time is an argument."""

from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import accumulate
from operator import attrgetter

from history_writer.messages import Messages

# Told that messages[start:stop] of a delivery are stored, but for the deferred ones among them.
# All three count from the start of the delivery.
Receipt = Callable[[int, int, Sequence[int]], None]


class Trigger(StrEnum):
    COUNT = "count"
    BYTES = "bytes"
    WAIT = "wait"
    DRAIN = "drain"


@dataclass(frozen=True)
class Limits:
    count: int
    bytes: int
    wait: float


@dataclass(eq=False, slots=True)
class Part:
    """A delivery, or a stretch of one."""

    messages: Messages
    receipt: Receipt
    owner: object
    arrived: float
    size: int
    start: int = 0

    def split(self, count: int, size: int) -> tuple["Part", "Part"]:
        same = self.receipt, self.owner, self.arrived
        head, tail = self.messages.slice(0, count), self.messages.slice(count, len(self.messages))
        return Part(head, *same, size, self.start), Part(
            tail, *same, self.size - size, self.start + count
        )


class Batcher:
    def __init__(self) -> None:
        self._parts: deque[Part] = deque()
        self.count = 0
        self.bytes = 0

    @property
    def oldest(self) -> float | None:
        return self._parts[0].arrived if self._parts else None

    def add(self, part: Part) -> None:
        self._parts.append(part)
        self.count += len(part.messages)
        self.bytes += part.size

    def put_back(self, parts: Iterable[Part]) -> None:
        """Failed parts go first, and are cut anew: the batch size may have been lowered."""
        self._refill(sorted([*parts, *self._parts], key=attrgetter("arrived", "start")))

    def withdraw(self, owner: object) -> None:
        self._refill([part for part in self._parts if part.owner != owner])

    def due(self, limits: Limits, now: float) -> Trigger | None:
        if self.count >= limits.count:
            return Trigger.COUNT
        if self.bytes >= limits.bytes:
            return Trigger.BYTES
        if self._parts and now >= self._parts[0].arrived + limits.wait:
            return Trigger.WAIT
        return None

    def cut(self, limits: Limits) -> list[Part]:
        """The oldest messages, up to the count, or to the one that reaches the bytes."""
        batch = []
        count = size = 0
        while self._parts and count < limits.count and size < limits.bytes:
            part = self._parts.popleft()
            values = part.messages.values
            taken = min(len(values), limits.count - count)
            if size + part.size >= limits.bytes:
                totals = list(accumulate(map(len, values[:taken]), initial=size))
                taken = min(taken, bisect_left(totals, limits.bytes))
            if taken < len(values):
                part, rest = part.split(taken, sum(map(len, values[:taken])))
                self._parts.appendleft(rest)
            batch.append(part)
            count += taken
            size += part.size
        self.count -= count
        self.bytes -= size
        return batch

    def _refill(self, parts: list[Part]) -> None:
        self._parts.clear()
        self.count = self.bytes = 0
        for part in parts:
            self.add(part)
