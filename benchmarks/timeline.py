"""Latency and lag, worked out afterwards from when each message was produced and committed."""

import struct
from bisect import bisect_right
from collections import defaultdict
from statistics import linear_regression, quantiles

_OFFSET_COMMIT = 1
_LAG_EVERY_MS = 10


def commits_of(records, group):
    """`{partition: [(offset, time)]}`, from the records of Kafka's `__consumer_offsets`."""
    prefix = struct.pack(">hh", _OFFSET_COMMIT, len(group)) + group.encode()
    commits = defaultdict(list)
    for record in records:
        if record.value and record.key.startswith(prefix):
            (partition,) = struct.unpack(">i", record.key[-4:])
            (offset,) = struct.unpack_from(">q", record.value, 2)
            commits[partition].append((offset, record.timestamp))
    return commits


def journeys(produced, commits):
    """`(produced, committed)` times, given each partition's produce times from offset 0."""
    for partition, times in produced.items():
        done = 0
        for offset, committed_at in commits[partition]:
            yield from ((produced_at, committed_at) for produced_at in times[done:offset])
            done = max(done, offset)


def summary(pairs):
    """Percentiles in ms, and the lag while the messages were being produced."""
    produced, committed = map(sorted, zip(*pairs, strict=True))
    waits = [end - start for start, end in pairs]
    percentiles = quantiles(waits, n=100, method="inclusive")
    moments = range(produced[0], produced[-1] + 2 * _LAG_EVERY_MS, _LAG_EVERY_MS)
    lag = [bisect_right(produced, now) - bisect_right(committed, now) for now in moments]
    return {
        "p50_ms": percentiles[49],
        "p99_ms": percentiles[98],
        "max_ms": max(waits),
        "max_lag": max(lag),
        "lag_growth_per_s": linear_regression(moments, lag).slope * 1000,
    }
