"""Follows each pod from sample to sample: what it did in between, and what went wrong."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from history_operator.rollout import histogram
from history_operator.rollout.histogram import Counts
from history_operator.rollout.samples import PodSample, Readings
from history_operator.rollout.state import PodMark
from history_writer.errors import Cause

# Timeouts this close together, with good writes in between, are one problem and no outage.
RELAPSE_WITHIN_S = 60.0


@dataclass(slots=True)
class Pod:
    """A pod's latest sample, with what earlier ones add to it."""

    sample: PodSample
    # The last usable readings, which outlast a failed scrape, and when they were taken.
    readings: Readings | None = None
    flushes: Counts = histogram.EMPTY
    read_at: float = 0.0
    first_seen: float = 0.0
    # Its last answer to the readiness probe, which outlasts silence; empty for ready.
    last_reason: str = ""
    has_run: bool = False
    timed_out_at: float | None = None
    wrote_since_timeout: bool = False
    # A restart shows twice, in either order: the kubelet counts it, and the counters fall.
    restarts_seen: int = 0
    resets_seen: int = 0
    earlier_crash_at: float | None = None

    # Since the sample before:
    was_ready: bool = True
    new_flushes: Counts | None = None
    crashed: bool = False
    timed_out: bool = False
    relapsed: bool = False
    store_failed: bool = False
    rebalanced: bool = False

    @property
    def size(self) -> float | None:
        return self.readings.batch_size if self.readings else None

    @property
    def serving(self) -> bool:
        return self.sample.ready and not self.sample.terminating

    @property
    def store_down(self) -> bool:
        return not self.sample.ready and self.sample.reason == Cause.STORE_UNAVAILABLE

    @property
    def silent(self) -> bool:
        return self.has_run and not self.sample.ready and not self.sample.reason

    def is_stale(self, now: float, after_s: float) -> bool:
        return now - (self.read_at if self.readings else self.first_seen) > after_s

    def mark(self) -> PodMark:
        return PodMark(
            uid=self.sample.uid,
            restarts=self.sample.restarts,
            timeouts=int(self.readings.timeouts) if self.readings else 0,
            writer_crashes=int(self.readings.writer_crashes) if self.readings else 0,
        )


def follow(
    known: Mapping[str, Pod], samples: Sequence[PodSample], marks: Sequence[PodMark], now: float
) -> dict[str, Pod]:
    """Bring each pod up to date. `marks` stand in for what a restarted operator has forgotten."""
    pods = {}
    for sample in samples:
        if before := known.get(sample.uid):
            pods[sample.uid] = _next(before, sample)
        else:
            mark = next((mark for mark in marks if mark.uid == sample.uid), None)
            pods[sample.uid] = _first(sample, mark, now)
    return pods


def _first(sample: PodSample, mark: PodMark | None, now: float) -> Pod:
    pod = _next(Pod(sample, first_seen=now), sample)
    if mark:
        current = pod.mark()
        pod.has_run = pod.was_ready = True
        pod.crashed = (
            current.restarts > mark.restarts or current.writer_crashes > mark.writer_crashes
        )
        pod.timed_out = current.timeouts > mark.timeouts
    return pod


def _next(before: Pod, sample: PodSample) -> Pod:
    restarts_seen = before.restarts_seen + max(0, sample.restarts - before.sample.restarts)
    known_restarts = max(before.restarts_seen, before.resets_seen)
    pod = Pod(
        sample,
        readings=before.readings,
        flushes=before.flushes,
        read_at=before.read_at,
        first_seen=before.first_seen,
        last_reason="" if sample.ready else sample.reason or before.last_reason,
        has_run=before.has_run or bool(sample.ready or sample.reason or sample.restarts),
        timed_out_at=before.timed_out_at,
        wrote_since_timeout=before.wrote_since_timeout,
        restarts_seen=restarts_seen,
        resets_seen=before.resets_seen,
        earlier_crash_at=before.sample.time if before.crashed else before.earlier_crash_at,
        was_ready=before.sample.ready,
        crashed=restarts_seen > known_restarts,
    )
    old, new = before.readings, sample.readings
    if not new or not new.is_usable or (old and sample.time <= before.read_at):
        return pod
    pod.readings, pod.read_at = new, sample.time
    pod.flushes = histogram.aligned(new.flush_buckets)
    if not old:
        return pod
    new_flushes = histogram.between(before.flushes, pod.flushes)
    if new.rows < old.rows or new.rebalances < old.rebalances or new_flushes[-1] < 0:
        pod.resets_seen += 1
        pod.crashed |= pod.resets_seen > known_restarts
        pod.rebalanced = True
        return pod
    pod.new_flushes = new_flushes
    pod.crashed |= new.writer_crashes > old.writer_crashes
    pod.store_failed = new.store_errors > old.store_errors
    pod.rebalanced = new.rebalances > old.rebalances
    pod.timed_out = new.timeouts > old.timeouts

    lately = pod.timed_out_at is not None and sample.time - pod.timed_out_at <= RELAPSE_WITHIN_S
    pod.relapsed = pod.timed_out and lately and pod.wrote_since_timeout
    pod.wrote_since_timeout = lately and (pod.wrote_since_timeout or new.rows > old.rows)
    if pod.timed_out:
        pod.timed_out_at = sample.time
    return pod
