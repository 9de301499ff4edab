"""Turns what the pipeline does into metrics and log lines."""

from typing import Protocol

import structlog

from history_writer.errors import Problem
from history_writer.logs import Seldom
from history_writer.messages import Reason
from history_writer.metrics import BAD_ROW, ERROR, SUCCESS, Metrics
from history_writer.pipeline.batcher import Trigger
from history_writer.writer.pool import Attempt

log = structlog.get_logger()


class Gauges(Protocol):
    @property
    def pending(self) -> int: ...
    @property
    def batch_size(self) -> int: ...
    @property
    def backoff_level(self) -> int: ...
    @property
    def oldest_age(self) -> float: ...


class Reporter:
    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._by_status = {
            status: (
                metrics.flushes.labels(status),
                metrics.rows.labels(status),
                metrics.flush_duration.labels(status),
            )
            for status in (SUCCESS, ERROR)
        }
        self._triggers = {trigger: metrics.flush_triggers.labels(trigger) for trigger in Trigger}
        self._letters = {reason: metrics.dead_letters.labels(reason) for reason in Reason}
        self._seldom = Seldom()
        self._warned: set[str] = set()
        self._writable = False

    def watch(self, pipeline: Gauges) -> None:
        metrics = self._metrics
        metrics.pending.set_function(lambda: pipeline.pending)
        metrics.batch_size.set_function(lambda: pipeline.batch_size)
        metrics.backoff_level.set_function(lambda: pipeline.backoff_level)
        metrics.oldest_unstored.set_function(lambda: pipeline.oldest_age)

    def attempted(
        self, attempt: Attempt, count: int, trigger: Trigger | None, problem: Problem | None
    ) -> None:
        """Record a write or, with no trigger, a check. `problem` is the store's state after it."""
        metrics, outcome = self._metrics, attempt.outcome
        if trigger:
            milliseconds = attempt.seconds * 1000
            flushes, rows, duration = self._by_status[ERROR if attempt.failure else SUCCESS]
            flushes.inc()
            rows.inc(count)
            duration.observe(milliseconds)
            self._triggers[trigger].inc()
            if not attempt.failure and trigger in (Trigger.COUNT, Trigger.BYTES):
                metrics.full_batch_rows.inc(count)
                metrics.full_batch_duration.inc(milliseconds)
        if attempt.failure and outcome.problem:
            metrics.write_errors.labels(attempt.failure).inc()
            reason, message = outcome.problem.reason, outcome.problem.message
            if self._seldom(reason) or self._writable:
                log.error("cannot write; nothing is acknowledged", reason=reason, error=message)
        elif not problem and not self._writable:
            log.info("the store is ready")
        self._writable = not problem

        metrics.frames.inc(outcome.frames)
        metrics.locations.inc(outcome.locations)
        metrics.no_fix.inc(outcome.no_fix)
        if outcome.refusals:
            metrics.write_errors.labels(BAD_ROW).inc(outcome.refusals)
        for letter in outcome.rejections:
            self._letters[letter.reason].inc()
            if self._seldom(letter.reason):
                log.warning(
                    "dead letter", reason=letter.reason, detail=letter.detail, source=letter.source
                )
        for warning in set(outcome.warnings) - self._warned:
            self._warned.add(warning)
            log.warning(warning)
