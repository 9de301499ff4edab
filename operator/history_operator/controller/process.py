"""The operator's process: serve probes, wait for the Lease, and act for as long as it is held."""

import asyncio
import signal
import time
from collections.abc import Coroutine
from functools import partial
from typing import Any

import structlog

from history_operator.controller import metrics
from history_operator.controller.api import Api, load_configuration
from history_operator.controller.lease import HOLD_FRACTION, Lease
from history_operator.controller.scraper import open_session
from history_operator.controller.supervisor import Supervisor
from history_operator.controller.watches import Watches
from history_operator.settings import OperatorSettings
from history_writer.errors import UserError
from history_writer.logs import Seldom
from history_writer.probes import serve_probes

log = structlog.get_logger()

_API_THREADS = 8


class Operator:
    def __init__(self, settings: OperatorSettings) -> None:
        self._settings = settings
        configuration = load_configuration()
        # A write that is sent at the last moment has ended before another pod can take the Lease.
        margin = settings.lease_seconds * (1 - HOLD_FRACTION)
        connect = partial(Api, configuration, write_timeout=margin)
        # The Lease has threads of its own, so that a busy operator still renews it.
        self._lease = Lease(connect(read_timeout=margin, threads=2), settings)
        self._api = connect(read_timeout=15, threads=_API_THREADS, may_write=self._may_write)
        self._watches: Watches | None = None
        self._seldom = Seldom()
        metrics.LEADER.set_function(lambda: self._lease.is_held)

    async def run(self) -> None:
        """Return after SIGTERM or SIGINT. Raise if the Lease is lost."""
        stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        # A standby is ready too, or a rolling update would wait for it for ever.
        async with serve_probes(
            self._settings.address, metrics.REGISTRY, self._is_healthy, problem=lambda: None
        ):
            log.info("waiting for the Lease", lease=self._settings.lease_name)
            await _first_of(stop.wait(), self._lease.acquire())
            if not stop.is_set():
                await self._lead(stop)

    async def _lead(self, stop: asyncio.Event) -> None:
        log.info("leading", namespace=self._settings.watch_namespace or "all")
        async with open_session() as session:
            supervisor = Supervisor(self._settings, self._api, session)
            self._watches = watches = Watches(self._api, supervisor.cache, self._settings)
            try:
                await _first_of(
                    stop.wait(),
                    self._keep_lease(),
                    watches.run(),
                    watches.audit(),
                    supervisor.run(watches.synced),
                )
            finally:
                await self._api.drain()
                await self._lease.release()

    async def _keep_lease(self) -> None:
        await self._lease.keep()
        raise UserError("lost the Lease; stopping, so that two operators never both act")

    def _may_write(self, kind: str) -> bool:
        if not self._lease.is_held:
            return False
        metrics.WRITES.labels(kind).inc()
        return True

    def _is_healthy(self) -> bool:
        problem = self._watches.problem if self._watches else None
        silence = time.monotonic() - self._lease.last_contact
        if silence > self._settings.stale_seconds:
            problem = f"the Lease has been out of reach for {silence:.0f} s"
        if problem and self._seldom("unhealthy"):
            log.error("failing the liveness probe", problem=problem)
        return not problem


async def _first_of(*jobs: Coroutine[Any, Any, object]) -> None:
    """Run the jobs until one ends, cancel the rest, and raise what the first raised."""
    tasks = [asyncio.create_task(job) for job in jobs]
    done, pending = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in pending:
        task.cancel()
    await asyncio.gather(*pending, return_exceptions=True)
    for task in done:
        task.result()
