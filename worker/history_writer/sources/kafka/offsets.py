"""Which offset of a partition may be committed."""

from collections.abc import Callable, Sequence
from operator import lt


class OffsetLedger:
    """Advances only over an unbroken run of stored messages.

    It counts messages and not offsets, which have gaps from compaction and transactions.
    """

    def __init__(self) -> None:
        self.committable: int | None = None
        self._delivered = 0
        self._stored = 0
        # Stretches that were stored ahead of their turn: start -> (stop, where to resume).
        self._ahead: dict[int, tuple[int, int]] = {}

    @property
    def settled(self) -> bool:
        return self._stored == self._delivered

    def deliver(self, offsets: Sequence[int]) -> Callable[[int, int], None]:
        """Note a delivery, in any order. Call the result when `offsets[start:stop]` are stored."""
        first, lowest, end = self._delivered, min(offsets), max(offsets) + 1
        in_order = all(map(lt, offsets, offsets[1:]))
        self._delivered += len(offsets)

        def stored(start: int, stop: int) -> None:
            resume = end if stop == len(offsets) else offsets[stop] if in_order else lowest
            self._ahead[first + start] = (first + stop, resume)
            while self._stored in self._ahead:
                self._stored, self.committable = self._ahead.pop(self._stored)

        return stored

    def reach(self, position: int) -> None:
        """Pass over a gap to the consumer's position, if nothing before it is pending."""
        if self.settled:
            self.committable = position
