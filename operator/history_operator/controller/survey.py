"""Looks at the pods of one fleet, no more often than it has to."""

import asyncio
import contextlib
import math
import time
from datetime import UTC, datetime

import aiohttp

from history_operator import names
from history_operator.controller.api import EVENTS, PODS, Api, ApiError
from history_operator.controller.cache import Cache
from history_operator.controller.scraper import scrape
from history_operator.manifests import Owner
from history_operator.resource.fields import Json
from history_operator.workers import Answer, Worker, awaits_volumes, container_status, is_worker

_RESYNC_SECONDS = 10


class Survey:
    def __init__(
        self, owner: Owner, api: Api, cache: Cache, session: aiohttp.ClientSession
    ) -> None:
        self._owner, self._api, self._cache, self._session = owner, api, cache, session
        self._last: dict[str, Worker] = {}
        self._resynced_at = -math.inf
        self._latest_count: int | None = None
        self.polled_at = -math.inf
        # Partitions that the group holds. One look could fall in the middle of a rebalance.
        self.partitions: int | None = None

    async def workers(self, poll_seconds: float) -> list[Worker]:
        """Between polls, pods are taken from the cache and their answers from the last poll."""
        is_due = time.monotonic() - self.polled_at >= poll_seconds
        if is_due:
            self.polled_at = time.monotonic()
        pods = self._cache.pods((self._owner.namespace, self._owner.name))
        workers = await asyncio.gather(
            *(self._look_at(pod, is_due) for pod in pods if is_worker(pod, self._owner.name))
        )
        self._last = {worker.pod["metadata"]["uid"]: worker for worker in workers}
        if is_due:
            count = _assigned_partitions(workers)
            self.partitions = count if count == self._latest_count else None
            self._latest_count = count
        return workers

    async def hasten(self, workers: list[Worker], batch_size: int, is_new: bool) -> None:
        """Make kubelets refresh the tuning file now, and not in a minute or two.

        A changed annotation does that. It is repeated for pods that still report another size,
        as their kubelet may have seen the annotation before the ConfigMap.
        """
        if not is_new:
            if time.monotonic() - self._resynced_at < _RESYNC_SECONDS:
                return
            workers = [
                worker
                for worker in workers
                if worker.answer.readings and worker.answer.readings.batch_size != batch_size
            ]
        for worker in workers:
            self._resynced_at = time.monotonic()
            now = datetime.now(UTC).isoformat(timespec="milliseconds")
            with contextlib.suppress(ApiError):  # the file still arrives, only later
                await self._api.annotate(PODS, worker.pod, names.RESYNC_REQUESTED, now)

    async def _look_at(self, pod: Json, is_due: bool) -> Worker:
        last = self._last.get(pod["metadata"]["uid"])
        if last and not is_due and container_status(last.pod) == container_status(pod):
            return Worker(pod, last.answer, last.mount_failure)
        if awaits_volumes(pod):
            return Worker(pod, Answer(time.time()), await self._mount_failure(pod))
        return Worker(pod, await scrape(self._session, pod))

    async def _mount_failure(self, pod: Json) -> str:
        selector = f"reason=FailedMount,involvedObject.uid={pod['metadata']['uid']}"
        listing = await self._api.list(EVENTS, self._owner.namespace, fieldSelector=selector)
        events = sorted(listing["items"], key=lambda event: event.get("lastTimestamp") or "")
        return next((e["message"] for e in reversed(events) if "secret" in e["message"]), "")


def _assigned_partitions(workers: list[Worker]) -> int | None:
    readings = [worker.answer.readings for worker in workers if worker.ready]
    if len(readings) < len(workers) or None in readings:
        return None
    return int(sum(each.assigned_partitions for each in readings if each))
