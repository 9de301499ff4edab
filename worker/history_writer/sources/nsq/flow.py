"""Spreads the worker's max-in-flight over its connections, as RDY. Time is an argument."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

TURN_CHECK_SECONDS = 0.025
_IDLE_TURN_SECONDS = 0.04
_LONGEST_TURN_SECONDS = 0.5
_PEAK_SECONDS = 0.5


class Tap(Protocol):
    @property
    def held(self) -> int:
        """Messages that were received and not yet answered."""

    @property
    def max_ready(self) -> int: ...

    def set_ready(self, count: int) -> None: ...


@dataclass(slots=True)
class _Use:
    ready: int = 0
    peak: int = 0  # the most held, in this period and the last
    recent_peak: int = 0
    opened_at: float = 0.0
    used_at: float = 0.0


class Flow:
    """Each connection may hold twice what it lately did, so RDY goes where the messages are.

    If the budget is too small for all, as in single mode, they take turns.
    """

    def __init__(self) -> None:
        self.budget = 0
        self._uses: dict[Tap, _Use] = {}  # in the order of their turns
        self._period_ends = 0.0

    @property
    def takes_turns(self) -> bool:
        return 0 < self._places < len(self._uses)

    @property
    def _places(self) -> int:
        # An idle connection ties up a RDY of 1. Half of the budget is kept from that.
        return (self.budget + 1) // 2

    def add(self, tap: Tap, now: float) -> None:
        self._uses[tap] = _Use()
        self.spread(now)

    def remove(self, tap: Tap, now: float) -> None:
        del self._uses[tap]
        self.spread(now)

    def set_budget(self, budget: int, now: float) -> None:
        if budget != self.budget:
            if budget == 1:
                # A probe must not add to what already waits for the store.
                self._uses = dict(sorted(self._uses.items(), key=lambda item: not item[0].held))
            self.budget = budget
            self.spread(now)

    def received(self, tap: Tap, now: float) -> None:
        use, held = self._uses[tap], tap.held
        use.used_at = now
        use.recent_peak = max(use.recent_peak, held)
        if held > use.peak:
            use.peak = held
            if held >= use.ready:
                self.spread(now)

    def tick(self, now: float) -> None:
        if now >= self._period_ends:
            self._period_ends = now + _PEAK_SECONDS
            for tap, use in self._uses.items():
                use.peak, use.recent_peak = use.recent_peak, tap.held
        if self.takes_turns:
            for tap, use in list(self._uses.items()):
                idle = not tap.held and now - use.used_at >= _IDLE_TURN_SECONDS
                if use.ready and (idle or now - use.opened_at >= _LONGEST_TURN_SECONDS):
                    self._uses[tap] = self._uses.pop(tap)
        self.spread(now)

    def spread(self, now: float) -> None:
        taps = list(self._uses)
        placed, waiting = taps[: self._places], taps[self._places :]
        free = max(0, self.budget - sum(tap.held for tap in waiting))
        wishes = [min(2 * self._uses[tap].peak + 1, tap.max_ready) for tap in placed]
        shares = _fair_shares(free, wishes)
        headroom = [tap.max_ready - share for tap, share in zip(placed, shares, strict=True)]
        extras = _fair_shares(free - sum(shares), headroom)
        for tap in waiting:
            self._set_ready(tap, 0, now)
        for tap, share, extra in zip(placed, shares, extras, strict=True):
            # A probe's RDY 1 lets nothing in on a connection that holds a message.
            self._set_ready(tap, share + extra or int(self.budget == 1 and tap.held > 0), now)

    def _set_ready(self, tap: Tap, count: int, now: float) -> None:
        use = self._uses[tap]
        if count != use.ready:
            if not use.ready:
                use.opened_at = use.used_at = now
            use.ready = count
            tap.set_ready(count)


def _fair_shares(total: int, wishes: Sequence[int]) -> list[int]:
    """Small wishes are met in full, and the large ones share the rest evenly."""
    shares = [0] * len(wishes)
    for done, index in enumerate(sorted(range(len(wishes)), key=wishes.__getitem__)):
        shares[index] = min(wishes[index], total // (len(wishes) - done))
        total -= shares[index]
    return shares
