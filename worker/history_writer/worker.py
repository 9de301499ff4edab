"""Runs one source into one store until the source ends or a signal comes."""

import asyncio
import gc
import signal
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

import structlog
import uvloop

from history_writer.configure import reading_of
from history_writer.errors import Cause, FailureClass, Problem, UserError
from history_writer.metrics import Metrics
from history_writer.pipeline.dispatcher import Pipeline
from history_writer.pipeline.reporter import Reporter
from history_writer.settings import HistorySettings
from history_writer.sources.base import Source
from history_writer.stores.config import SqliteConfig, StoreConfig
from history_writer.tuning import follow_tuning, read_tuning
from history_writer.writer.pool import WriterPool
from history_writer.writer.protocol import WriterConfig

log = structlog.get_logger()
_STOPPING = Problem(Cause.STOPPING, "the worker is shutting down")


def run_loop(main: Coroutine[Any, Any, Any]) -> Any:
    gc.freeze()
    gc.set_threshold(50_000)  # fetching makes many short-lived records, and few cycles
    try:
        return uvloop.run(main)
    except ExceptionGroup as group:
        error: BaseException = group
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        raise (error if isinstance(error, UserError) else group) from None


class Worker:
    def __init__(self, settings: HistorySettings, store: StoreConfig) -> None:
        self.settings = settings
        self.metrics = Metrics()
        self.stopping = asyncio.Event()
        self._tuning = read_tuning(settings)
        config = WriterConfig(store, reading_of(settings))
        self._pool = WriterPool(config, settings.operation_timeout_ms / 1000)
        # SQLite takes one writer at a time.
        writers = 1 if isinstance(store, SqliteConfig) else settings.writers or settings.workers + 1
        self.pipeline = Pipeline(self._pool.write, writers, self._tuning, Reporter(self.metrics))

    def problem(self, source: Source) -> Problem | None:
        return _STOPPING if self.stopping.is_set() else self.pipeline.problem or source.problem

    async def run(self, source: Source, *companions: Callable[[], Awaitable[None]]) -> None:
        """The end of the source or of a companion stops the worker as a signal does."""
        self.metrics.ready.set_function(lambda: not self.problem(source))
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self.stopping.set)
        try:
            async with asyncio.TaskGroup() as group:
                jobs = [
                    self.pipeline.run(),
                    follow_tuning(self.settings, self._tuning, self.pipeline.tune),
                    *map(self._then_stop, (lambda: self._read(source), *companions)),
                ]
                tasks = [group.create_task(job) for job in jobs]
                await self.stopping.wait()
                source.stop_intake()
                seconds = self.settings.shutdown_timeout_ms / 1000
                await self.pipeline.drain(lambda: not self.pipeline.pending, seconds)
                log.info("stopping", left_for_redelivery=self.pipeline.pending)
                for task in tasks:
                    task.cancel()
        finally:
            await source.close()
            await self._pool.close()

    async def _read(self, source: Source) -> None:
        # A worker that is set up wrongly must not take partitions from those that are not.
        # One whose store is merely down does join, so that it reports the lag.
        def checked() -> bool:
            problem = self.pipeline.problem
            return not problem or problem.failure_class is FailureClass.UNAVAILABLE

        await self.pipeline.until(checked)
        await source.run()

    async def _then_stop(self, job: Callable[[], Awaitable[None]]) -> None:
        await job()
        self.stopping.set()
