"""`/metrics`, `/healthz` and `/readyz`. They are served by the loop that they vouch for."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from history_writer.errors import Problem, UserError
from history_writer.settings import split_address


@asynccontextmanager
async def serve_probes(
    address: str,
    registry: CollectorRegistry,
    healthy: Callable[[], bool],
    problem: Callable[[], Problem | None],
) -> AsyncIterator[None]:
    async def metrics(_: web.Request) -> web.Response:
        headers = {"Content-Type": CONTENT_TYPE_LATEST}
        return web.Response(body=generate_latest(registry), headers=headers)

    async def health(_: web.Request) -> web.Response:
        return web.json_response({"healthy": healthy()}, status=200 if healthy() else 503)

    async def readiness(_: web.Request) -> web.Response:
        found = problem()
        reason, message = (found.reason, found.message) if found else ("Ready", "")
        answer = {"ready": not found, "reason": reason, "message": message}
        return web.json_response(answer, status=503 if found else 200)

    application = web.Application()
    for path, handler in {"/metrics": metrics, "/healthz": health, "/readyz": readiness}.items():
        application.router.add_get(path, handler)
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, *split_address(address)).start()
        except OSError as error:
            message = f"HISTORY_METRICS_ADDRESS: cannot listen on {address}: {error.strerror}"
            raise UserError(message) from None
        yield
    finally:
        await runner.cleanup()
