"""Leader election on a Lease.

The client library's election locks a ConfigMap with requests that never time out, and kopf's
peering lets two operators act until they notice each other.
"""

import asyncio
import contextlib
import math
import time
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from http import HTTPStatus

import structlog

from history_operator.controller.api import LEASES, Api, ApiError
from history_operator.resource.fields import Json
from history_operator.settings import OperatorSettings

log = structlog.get_logger()

# The holder stops this far into the Lease; a request sent just before has the rest to finish.
HOLD_FRACTION = 2 / 3


class Lease:
    """No clocks are compared: a Lease is free once this pod has seen it unchanged for its term."""

    def __init__(
        self, api: Api, settings: OperatorSettings, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._api, self._settings, self._clock = api, settings, clock
        self._retry_seconds = settings.lease_seconds / 8
        # Two processes with one name, as after a node is cut off, are still two candidates.
        self._identity = f"{settings.identity}_{uuid.uuid4().hex[:8]}"
        self._held_until = self._unchanged_since = -math.inf
        self._seen_version = ""
        self.last_contact = clock()

    @property
    def is_held(self) -> bool:
        return self._clock() < self._held_until

    async def acquire(self) -> None:
        while not await self.try_to_hold():
            await asyncio.sleep(self._retry_seconds)

    async def keep(self) -> None:
        """Renew the Lease. Returning means that it is lost."""
        while True:
            await asyncio.sleep(self._retry_seconds)
            if not self.is_held:
                return
            await self.try_to_hold()

    async def release(self) -> None:
        """Spare the next leader the wait."""
        self._held_until = -math.inf
        with contextlib.suppress(ApiError):
            lease = await self._read()
            if lease and lease["spec"].get("holderIdentity") == self._identity:
                del lease["spec"]["holderIdentity"]
                await self._api.replace(LEASES, lease)

    async def try_to_hold(self) -> bool:
        started = self._clock()
        try:
            lease = await self._read()
            if lease is None:
                metadata = {
                    "namespace": self._settings.namespace,
                    "name": self._settings.lease_name,
                }
                await self._api.create(LEASES, {"metadata": metadata, "spec": self._claim({})})
            elif self._is_available(lease):
                # The resourceVersion that was read makes this a compare-and-swap.
                await self._api.replace(LEASES, lease | {"spec": self._claim(lease["spec"])})
            else:
                self._held_until, self.last_contact = -math.inf, self._clock()
                return False
        except ApiError as error:
            if error.status != HTTPStatus.CONFLICT:
                log.warning("cannot take or renew the Lease", error=str(error))
            return False
        self.last_contact = self._clock()
        self._held_until = started + self._settings.lease_seconds * HOLD_FRACTION
        return self.is_held

    async def _read(self) -> Json | None:
        return await self._api.get(LEASES, self._settings.namespace, self._settings.lease_name)

    def _is_available(self, lease: Json) -> bool:
        if lease["metadata"]["resourceVersion"] != self._seen_version:
            self._seen_version = lease["metadata"]["resourceVersion"]
            self._unchanged_since = self._clock()
        term = lease["spec"].get("leaseDurationSeconds", self._settings.lease_seconds)
        has_expired: bool = self._clock() - self._unchanged_since >= term
        return has_expired or lease["spec"].get("holderIdentity", "") in ("", self._identity)

    def _claim(self, old: Json) -> Json:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        claim = old | {"renewTime": now, "leaseDurationSeconds": self._settings.lease_seconds}
        if old.get("holderIdentity") != self._identity:
            transitions = old.get("leaseTransitions", -1) + 1
            claim |= {
                "holderIdentity": self._identity,
                "acquireTime": now,
                "leaseTransitions": transitions,
            }
        return claim
