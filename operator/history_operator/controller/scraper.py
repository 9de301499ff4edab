"""Asks worker pods whether they are ready, and reads their metrics."""

import asyncio
import json
import time

import aiohttp
from yarl import URL

from history_operator.controller import metrics
from history_operator.resource.fields import Json
from history_operator.rollout import Readings
from history_operator.workers import Answer, Finding, container_status
from history_writer.errors import Cause
from history_writer.metrics import READY
from history_writer.settings import METRICS_PORT, MIB

TIMEOUT_SECONDS = 3
MAX_BYTES = 2 * MIB
# Spares a second request for most pods.
_SAYS_READY = f"\n{READY} 1.0\n"


def open_session() -> aiohttp.ClientSession:
    # No limit on connections: pods that hang must not hold up the scrapes of other fleets.
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, force_close=True),
        cookie_jar=aiohttp.DummyCookieJar(),
        auto_decompress=False,
        headers={"Accept-Encoding": "identity"},
    )


async def scrape(session: aiohttp.ClientSession, pod: Json, port: int = METRICS_PORT) -> Answer:
    """The address is the one that the kubelet reports. No field of a resource changes it."""
    address = pod.get("status", {}).get("podIP")
    if not address or "running" not in container_status(pod).get("state", {}):
        return Answer(time.time())
    root = URL.build(scheme="http", host=address, port=port)
    exposition = await _fetch(session, root / "metrics")
    scraped_at, readings = time.time(), Readings.parse(exposition)
    metrics.SCRAPES.labels("success" if readings else "error").inc()
    if _SAYS_READY in exposition:
        return Answer(scraped_at, ready=True, readings=readings)
    return Answer(scraped_at, *_readiness(await _fetch(session, root / "readyz")), readings)


async def _fetch(session: aiohttp.ClientSession, url: URL) -> str:
    """The body, or nothing if it is late or too long."""
    body = bytearray()
    try:
        async with (
            asyncio.timeout(TIMEOUT_SECONDS),
            session.get(url, allow_redirects=False) as reply,
        ):
            async for chunk in reply.content.iter_any():
                body += chunk
                if len(body) > MAX_BYTES:
                    return ""
    except (aiohttp.ClientError, TimeoutError):
        return ""
    return body.decode(errors="replace")


def _readiness(body: str) -> tuple[bool | None, Finding | None]:
    try:
        verdict = json.loads(body)
        if verdict["ready"] is True:
            return True, None
        reason = verdict["reason"] if verdict["reason"] in list(Cause) else "WorkerNotReady"
        return False, Finding(reason, str(verdict["message"]))
    except (ValueError, KeyError, TypeError):
        return None, None
