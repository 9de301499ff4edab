"""Flush latency as cumulative counts over the worker's buckets."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from operator import sub

from history_writer.metrics import FLUSH_BUCKETS_MS

BOUNDS_MS = (*FLUSH_BUCKETS_MS, math.inf)
Counts = tuple[float, ...]
EMPTY: Counts = (0,) * len(BOUNDS_MS)


def aligned(buckets: tuple[tuple[float, float], ...]) -> Counts:
    """Put a pod's buckets on our bounds. A worker of another version may have others."""
    if not buckets:
        return EMPTY
    bounds, counts = zip(*buckets, strict=True)
    if bounds == BOUNDS_MS:
        return counts
    return tuple((0, *counts)[bisect_right(bounds, bound)] for bound in BOUNDS_MS)


def total(histograms: Iterable[Counts]) -> Counts:
    return tuple(map(sum, zip(EMPTY, *histograms, strict=True)))


def between(earlier: Counts, later: Counts) -> Counts:
    return tuple(map(sub, later, earlier))


def p99(counts: Counts) -> float | None:
    return ranked(counts, 0.99 * counts[-1])


def ranked(counts: Counts, rank: float) -> float | None:
    """The latency of the rank-th fastest flush, interpolated as by `histogram_quantile`."""
    if rank <= 0:
        return None
    index = bisect_left(counts, rank)
    low, below = (BOUNDS_MS[index - 1], counts[index - 1]) if index else (0, 0)
    if BOUNDS_MS[index] == math.inf:
        return math.nextafter(low, math.inf)
    return low + (BOUNDS_MS[index] - low) * (rank - below) / (counts[index] - below)
