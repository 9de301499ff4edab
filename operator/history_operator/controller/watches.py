"""kopf's watches, which fill the cache, and the audit that notices when one has died."""

import asyncio
import threading
import time
from functools import partial
from typing import Any

import kopf
import structlog

from history_operator import names
from history_operator.controller.api import CHILDREN, PODS, WRITERS, Api, ApiError, Kind
from history_operator.controller.cache import Cache
from history_operator.settings import OperatorSettings

log = structlog.get_logger()

_SELECTORS = {WRITERS: "", **dict.fromkeys((*CHILDREN.values(), PODS), names.WRITER_LABEL)}


class Watches:
    def __init__(self, api: Api, cache: Cache, settings: OperatorSettings) -> None:
        self._api, self._cache, self._settings = api, cache, settings
        self._good_at = dict.fromkeys(_SELECTORS, time.monotonic())
        self._audited: set[Kind] = set()
        self.synced = asyncio.Event()

    @property
    def problem(self) -> str | None:
        kind, good_at = min(self._good_at.items(), key=lambda item: item[1])
        age = time.monotonic() - good_at
        if age > self._settings.stale_seconds:
            return f"the watch of {kind.plural} has not been up to date for {age:.0f} s"
        return None

    async def run(self) -> None:
        """kopf gets a thread, as it claims the signals and every task of the loop that it is on."""
        loop, stop = asyncio.get_running_loop(), threading.Event()
        try:
            await asyncio.to_thread(asyncio.run, self._operate(loop, stop))
        finally:
            stop.set()

    async def _operate(self, home: asyncio.AbstractEventLoop, stop: threading.Event) -> None:
        async def receive(kind: Kind, /, event: Any, **_: Any) -> None:
            change = self._cache.remove if event["type"] == "DELETED" else self._cache.put
            home.call_soon_threadsafe(change, kind, event["object"])

        # Only event handlers: kopf's other kinds add finalizers or keep state in annotations.
        registry, settings = kopf.OperatorRegistry(), kopf.OperatorSettings()
        settings.scanning.disabled = True  # needs rights to namespaces and CRDs
        settings.posting.enabled = False
        settings.networking.connect_timeout = 10
        settings.networking.request_timeout = 60
        settings.watching.chunk_size = 100
        # A silent connection is replaced before the audit would call it dead.
        settings.watching.inactivity_timeout = self._settings.stale_seconds / 2
        kopf.on.login(registry=registry)(kopf.login_via_client)
        for kind, selector in _SELECTORS.items():
            resource = (kind.api_version, kind.plural)
            if selector:
                settings.watching.label_selectors[resource] = selector
            kopf.on.event(*resource, id="cache", registry=registry)(partial(receive, kind))
        namespace = self._settings.watch_namespace
        try:
            await kopf.operator(
                registry=registry,
                settings=settings,
                standalone=True,
                clusterwide=namespace is None,
                namespaces=[namespace] if namespace else [],
                stop_flag=stop,
            )
        finally:
            stop.set()  # a thread of kopf's waits for it, also after a failure

    async def audit(self) -> None:
        """A quiet watch and a dead one look alike, so compare what they deliver with a list."""
        while True:
            if all([await self._is_current(kind) for kind in _SELECTORS]):
                self.synced.set()
            await asyncio.sleep(self._settings.stale_seconds / 4 if self.synced.is_set() else 0.5)

    async def _is_current(self, kind: Kind) -> bool:
        """Whether every change that is older than this audit has arrived."""
        try:
            listing = await self._api.list_metadata(
                kind, self._settings.watch_namespace, labelSelector=_SELECTORS[kind]
            )
        except ApiError as error:
            log.warning("cannot list", kind=kind.plural, error=str(error))
            return False
        now = time.monotonic()
        overdue_since = self._cache.audit(kind, listing, now)
        self._good_at[kind] = overdue_since or now
        is_first = kind not in self._audited
        self._audited.add(kind)
        return overdue_since is None or (overdue_since == now and not is_first)
