"""An interval's measurement, from snapshots of the whole fleet's counters.

A window spans one batch size, one set of pods and no restart, so its counters only rise.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import sqrt
from statistics import fmean, linear_regression

from history_operator.rollout import histogram
from history_operator.rollout.histogram import Counts
from history_operator.rollout.pods import Pod
from history_operator.rollout.state import Figures

BACKLOG_S = 5.0
MIN_FULL_BATCHES = 10
# Neighbouring samples are alike, so margins of error come from a few longer slices.
# Student's t at 95%, by the number of slices:
_STUDENT_T = {2: 12.71, 3: 4.30, 4: 3.18, 5: 2.78, 6: 2.57}


@dataclass(frozen=True, slots=True)
class Snapshot:
    time: float
    pods: frozenset[str]
    lag: float
    rows: float
    full_batch_rows: float
    full_batch_ms: float
    flushes: Counts


Window = tuple[Snapshot, ...]


def snapshot(pods: Sequence[Pod]) -> Snapshot:
    readings = [pod.readings for pod in pods if pod.readings]
    return Snapshot(
        time=fmean([pod.read_at for pod in pods]),
        pods=frozenset(pod.sample.uid for pod in pods),
        lag=sum(each.lag for each in readings),
        rows=sum(each.rows for each in readings),
        full_batch_rows=sum(each.full_batch_rows for each in readings),
        full_batch_ms=sum(each.full_batch_ms for each in readings),
        flushes=histogram.total(pod.flushes for pod in pods),
    )


def span(window: Window) -> float:
    return window[-1].time - window[0].time if window else 0.0


def flushes(window: Window) -> Counts:
    return histogram.between(window[0].flushes, window[-1].flushes)


def measure(window: Window, size: int) -> Figures:
    first, last = window[0], window[-1]
    count = min(max(_STUDENT_T), len(window) - 1)
    slices = list(pairwise(window[i * (len(window) - 1) // count] for i in range(count + 1)))
    rows = [(end.rows - start.rows, end.time - start.time) for start, end in slices]
    full = [
        (end.full_batch_ms - start.full_batch_ms, end.full_batch_rows - start.full_batch_rows)
        for start, end in slices
    ]
    rate, rate_margin = _ratio(rows)
    ms_per_row = ms_per_row_margin = None
    if last.full_batch_rows - first.full_batch_rows >= MIN_FULL_BATCHES * size:
        ms_per_row, ms_per_row_margin = (round(value, 6) for value in _ratio(full))
    counts = flushes(window)
    p99 = histogram.p99(counts)
    return Figures(
        seconds=round(span(window), 1),
        pods=len(last.pods),
        flushes=int(counts[-1]),
        rows_per_second=round(rate, 1),
        rows_per_second_margin=round(rate_margin, 3),
        lag=int(last.lag),
        lag_per_second=round(_lag_slope(window), 1),
        backlog=len(backlogged(window, size)) == len(window),
        p99_ms=p99 and round(p99, 1),
        ms_per_row=ms_per_row,
        ms_per_row_margin=ms_per_row_margin,
    )


def backlogged(window: Window, size: int) -> Window:
    """The window's end, from when the lag has been worth more than a few seconds of traffic."""
    traffic = (window[-1].rows - window[0].rows) / span(window) + _lag_slope(window)
    # Batches that are filling or being written count as lag, and are no backlog.
    threshold = max(BACKLOG_S * traffic, 2 * size * len(window[-1].pods))
    start = max((i + 1 for i, each in enumerate(window) if each.lag <= threshold), default=0)
    return window[start:]


def _lag_slope(window: Window) -> float:
    times = [each.time - window[0].time for each in window]
    return linear_regression(times, [each.lag for each in window]).slope


def _ratio(parts: list[tuple[float, float]]) -> tuple[float, float]:
    """The ratio of two sums, and its 95% margin of error as a fraction of it, at most 1."""
    parts = [(top, bottom) for top, bottom in parts if bottom > 0]
    tops = sum(top for top, _ in parts)
    if tops <= 0:
        return 0.0, 1.0
    ratio, n = tops / sum(bottom for _, bottom in parts), len(parts)
    if n < 2:
        return ratio, 1.0
    error = sqrt(sum((top - ratio * bottom) ** 2 for top, bottom in parts) * n / (n - 1)) / tops
    return ratio, min(1.0, _STUDENT_T[n] * error)
