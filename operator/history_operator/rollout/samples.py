"""What one look at one pod yields: raw and cumulative, as the pod reports it."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Self

from prometheus_client.parser import text_string_to_metric_families

from history_writer import metrics
from history_writer.errors import FailureClass

_WANTED = (
    *(metrics.BATCH_SIZE, metrics.LAG, metrics.ROWS, metrics.WRITE_ERRORS, metrics.REBALANCES),
    *(metrics.FULL_BATCH_ROWS, metrics.FULL_BATCH_DURATION, metrics.ASSIGNED_PARTITIONS),
    f"{metrics.FLUSH_DURATION}_bucket",
)


@dataclass(frozen=True, slots=True)
class Readings:
    """One worker's metrics. Counters run from the start of its process."""

    batch_size: float
    lag: float
    # Successful flushes as (upper bound in ms, cumulative count), rising; the last bound is inf.
    flush_buckets: tuple[tuple[float, float], ...]
    rows: float = 0
    full_batch_rows: float = 0
    full_batch_ms: float = 0
    timeouts: float = 0
    writer_crashes: float = 0
    # Writes and checks that failed for any other reason than the two above or a bad row.
    store_errors: float = 0
    rebalances: float = 0
    assigned_partitions: float = 0

    @property
    def is_usable(self) -> bool:
        """False if a value is NaN, infinite or negative, or the worker has no size yet."""
        values = (
            *(self.batch_size, self.lag, self.rows, self.full_batch_rows, self.full_batch_ms),
            *(self.timeouts, self.writer_crashes, self.store_errors, self.rebalances),
            *(count for _, count in self.flush_buckets),
        )
        return math.isfinite(sum(values)) and min(values) >= 0 and self.batch_size >= 1

    @classmethod
    def parse(cls, exposition: str) -> Self | None:
        """Read the body of a worker's `/metrics`, or return None if it is something else."""
        totals: dict[tuple[str, str], float] = defaultdict(float)
        buckets: dict[float, float] = {}
        # The parser is slow, and most of a worker's lines are of no use here.
        wanted = "\n".join(line for line in exposition.splitlines() if line.startswith(_WANTED))
        try:
            for family in text_string_to_metric_families(wanted):
                for name, labels, value, *_ in family.samples:
                    kind = labels.get("status") or labels.get("class", "")
                    totals[name, kind] += value
                    if (name, kind) == (f"{metrics.FLUSH_DURATION}_bucket", metrics.SUCCESS):
                        buckets[float(labels["le"])] = value
        except (ValueError, KeyError, IndexError):
            return None
        if (metrics.BATCH_SIZE, "") not in totals or math.inf not in buckets:
            return None
        return cls(
            batch_size=totals[metrics.BATCH_SIZE, ""],
            lag=totals[metrics.LAG, ""],
            flush_buckets=tuple(sorted(buckets.items())),
            rows=totals[metrics.ROWS, metrics.SUCCESS],
            full_batch_rows=totals[metrics.FULL_BATCH_ROWS, ""],
            full_batch_ms=totals[metrics.FULL_BATCH_DURATION, ""],
            timeouts=totals[metrics.WRITE_ERRORS, FailureClass.TIMEOUT],
            writer_crashes=totals[metrics.WRITE_ERRORS, FailureClass.WRITER_CRASH],
            store_errors=totals[metrics.WRITE_ERRORS, FailureClass.UNAVAILABLE]
            + totals[metrics.WRITE_ERRORS, FailureClass.CONFIGURATION],
            rebalances=totals[metrics.REBALANCES, ""],
            assigned_partitions=totals[metrics.ASSIGNED_PARTITIONS, ""],
        )


@dataclass(frozen=True, slots=True)
class PodSample:
    uid: str
    # When the pod was scraped, in seconds since the epoch, on the clock that gives `now`.
    time: float
    ready: bool
    # The `reason` that `/readyz` gave; empty if the pod is ready or did not answer.
    reason: str = ""
    restarts: int = 0
    terminating: bool = False
    readings: Readings | None = None
