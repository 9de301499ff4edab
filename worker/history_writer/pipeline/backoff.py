"""How long to leave a failing store or broker alone."""

import random
from collections.abc import Callable

_FIRST_SECONDS = 0.1
# A probe is cheap, and writing should resume within seconds of the store's return.
_LONGEST_SECONDS = 3.0


class Backoff:
    def __init__(self, jitter: Callable[[], float] = random.random) -> None:
        self._jitter = jitter
        self.level = 0
        self.retry_at = 0.0
        # Attempts carry the epoch in which they began, so that several which fail together
        # count once, and the success of an old one does not end a newer outage.
        self.epoch = 0

    def failed(self, now: float, epoch: int | None = None) -> None:
        if epoch is None or epoch == self.epoch:
            self.epoch += 1
            self.level += 1
            ceiling = min(_LONGEST_SECONDS, _FIRST_SECONDS * 2 ** min(self.level - 1, 10))
            self.retry_at = now + ceiling * (1 + self._jitter()) / 2

    def succeeded(self, epoch: int | None = None) -> None:
        if epoch is None or epoch == self.epoch:
            self.level = 0
            self.retry_at = 0.0
