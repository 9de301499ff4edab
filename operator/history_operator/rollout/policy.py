"""What the user asked of a rollout."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property


class Stage(StrEnum):
    FALLBACK = "Fallback"
    CANARY = "Canary"
    AUTO = "Auto"
    FULL = "Full"


@dataclass(frozen=True)
class Policy:
    """`spec.rollout`, with `spec.batch.size` as the ceiling."""

    stage: Stage = Stage.AUTO
    steps: tuple[int, ...] = (100, 200, 350, 500)
    ceiling: int = 500
    interval_s: float = 120.0
    max_flush_latency_ms: float = 500.0
    paused: bool = False

    @cached_property
    def ladder(self) -> list[int]:
        """The sizes that `Auto` may use, rising. The ceiling is always the last."""
        return [*sorted({step for step in self.steps if step < self.ceiling}), self.ceiling]

    @property
    def sample_every_s(self) -> float:
        """How often the rule should be given samples."""
        return min(5.0, self.interval_s / 3)

    @property
    def stale_after_s(self) -> float:
        """How long a pod may go without a good scrape. A miss or two only delays a judgement."""
        return min(30.0, max(5.0, self.interval_s))
