"""One task for each HistoryWriter, so that a slow or broken one delays no other."""

import asyncio

import aiohttp

from history_operator.controller import metrics
from history_operator.controller.api import WRITERS, Api
from history_operator.controller.cache import Cache, Key
from history_operator.controller.reconciler import Context, Reconciler
from history_operator.manifests import Owner
from history_operator.settings import OperatorSettings


class Supervisor:
    def __init__(
        self, settings: OperatorSettings, api: Api, session: aiohttp.ClientSession
    ) -> None:
        self._changed: asyncio.Queue[Key] = asyncio.Queue()
        self.cache = Cache(self._changed.put_nowait)
        self._context = Context(settings, api, self.cache, session)
        self._running: dict[Key, tuple[Reconciler, asyncio.Task[None]]] = {}

    async def run(self, synced: asyncio.Event) -> None:
        # With half a cache, a healthy fleet would look as if its pods were gone.
        await synced.wait()
        async with asyncio.TaskGroup() as tasks:
            while True:
                self._follow(await self._changed.get(), tasks)

    def _follow(self, key: Key, tasks: asyncio.TaskGroup) -> None:
        writer = self.cache.get(WRITERS, key)
        # In a foreground deletion the resource lingers while its objects are collected.
        is_alive = writer is not None and "deletionTimestamp" not in writer["metadata"]
        owner = Owner(*key, writer["metadata"]["uid"]) if writer and is_alive else None
        if key in self._running:
            reconciler, task = self._running[key]
            if reconciler.owner == owner:
                reconciler.wake.set()
                return
            task.cancel()
            metrics.forget(reconciler.owner)
            del self._running[key]
        if owner:
            metrics.track(owner)
            reconciler = Reconciler(owner, self._context)
            self._running[key] = (reconciler, tasks.create_task(reconciler.run()))
