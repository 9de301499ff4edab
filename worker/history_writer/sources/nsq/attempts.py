"""Counts how often the store refused a message. nsqd's own count includes every outage."""

import time
from collections import OrderedDict
from collections.abc import Callable, Sequence

_LONGEST_DELAY_MS = 3_600_000  # nsqd's default --max-req-timeout
# By then the message has gone to another worker.
_STALE_SECONDS = 2 * _LONGEST_DELAY_MS / 1000


class Attempts:
    """For one topic on one nsqd, within which ids are unique."""

    def __init__(
        self,
        limit: int,
        first_delay_ms: int,
        capacity: int = 10_000,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._limit = limit
        self._first_delay_ms = first_delay_ms
        self._capacity = capacity
        self._clock = clock
        self._refusals: OrderedDict[str, tuple[int, float]] = OrderedDict()

    def __len__(self) -> int:
        return len(self._refusals)

    def on_their_last(self, ids: Sequence[str]) -> set[str]:
        """Those for which the next refusal means a dead letter."""
        if self._limit == 1:
            return set(ids)
        known = self._refusals.keys() & ids if self._refusals else ()
        return {each for each in known if self._refusals[each][0] >= self._limit - 1}

    def refused(self, message_id: str) -> int:
        """Count a refusal, and return the delay before the next attempt, in ms."""
        now, refusals = self._clock(), self._refusals
        before, _ = refusals.pop(message_id, (0, now))
        while refusals and now - next(iter(refusals.values()))[1] > _STALE_SECONDS:
            refusals.popitem(last=False)
        # When full, newcomers wait for a place. If they pushed others out, then in a flood of
        # refusals no message would ever reach the limit.
        if len(refusals) < self._capacity:
            refusals[message_id] = before + 1, now
        return min(self._first_delay_ms << before, _LONGEST_DELAY_MS)

    def forget(self, ids: Sequence[str]) -> None:
        if self._refusals:
            for each in self._refusals.keys() & ids:
                del self._refusals[each]
