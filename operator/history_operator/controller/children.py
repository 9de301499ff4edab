"""Keeps the objects of one fleet as they should be, and writes only when one is not."""

from http import HTTPStatus

import structlog

from history_operator.controller.api import CHILDREN, Api, ApiError
from history_operator.controller.cache import Cache, key_of
from history_operator.drift import belongs_to, satisfies
from history_operator.manifests import Owner
from history_operator.resource.fields import Json
from history_operator.workers import Finding

log = structlog.get_logger()

# An apply with a field that the schema lacks is answered with 500, not 422.
_SCHEMA_ERROR = "failed to create typed patch object"
_REFUSALS = (HTTPStatus.BAD_REQUEST, HTTPStatus.FORBIDDEN, HTTPStatus.UNPROCESSABLE_ENTITY)


class Children:
    def __init__(self, owner: Owner, api: Api, cache: Cache) -> None:
        self._owner, self._api, self._cache = owner, api, cache
        # By kind: the metadata (and so the hash) that was applied, and the version that resulted.
        self._applied: dict[str, tuple[Json, str]] = {}

    async def converge(self, manifests: list[Json]) -> Finding | None:
        """Apply what differs. Return why that is not possible, if retrying will not help."""
        stale = []
        for wanted in manifests:
            kind, key = CHILDREN[wanted["kind"]], key_of(wanted)
            # The watches see only labelled objects, and a stranger's has no label.
            live = self._cache.get(kind, key) or await self._api.get(kind, *key)
            if live and not belongs_to(live, self._owner):
                return Finding(
                    "NameConflict",
                    f"The {kind.name} {key[1]} exists and is not this HistoryWriter's. "
                    "Delete it, or use another name.",
                )
            if not (live and self._is_current(live, wanted)):
                stale.append(wanted)
        for wanted in stale:
            try:
                await self._apply(wanted)
            except ApiError as error:
                if error.status not in _REFUSALS and _SCHEMA_ERROR not in str(error):
                    raise
                return Finding("ApplyRefused", f"The {wanted['kind']} was refused: {error}")
        return None

    def _is_current(self, live: Json, wanted: Json) -> bool:
        # An admission webhook may rewrite what we apply. Applying it again would not help.
        result = (wanted["metadata"], live["metadata"]["resourceVersion"])
        return self._applied.get(wanted["kind"]) == result or satisfies(live, wanted)

    async def _apply(self, wanted: Json) -> None:
        kind, key = CHILDREN[wanted["kind"]], key_of(wanted)
        before = self._cache.get(kind, key)
        result = await self._api.apply(kind, wanted)
        self._applied[kind.name] = (wanted["metadata"], result["metadata"]["resourceVersion"])
        if before is None or self._cache.get(kind, key):  # else it was deleted in the meantime
            self._cache.put(kind, result)
        log.info("applied", kind=kind.name, namespace=key[0], name=key[1])
