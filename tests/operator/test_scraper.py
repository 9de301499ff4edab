"""What the scraper makes of a pod's answers, good and bad."""

import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from history_operator.controller import scraper
from history_writer.errors import Cause, Problem
from history_writer.metrics import Metrics
from history_writer.probes import serve_probes
from tests.harness.ports import LOOPBACK, free_port

RUNNING = [{"name": "worker", "state": {"running": {}}}]
POD = {"status": {"podIP": LOOPBACK, "containerStatuses": RUNNING}}


async def scrape(port):
    async with scraper.open_session() as session:
        return await scraper.scrape(session, POD, port)


@pytest.mark.parametrize("problem", [None, Problem(Cause.SCHEMA_MISMATCH, "No such column.")])
async def test_a_workers_own_endpoints_are_understood(problem):
    metrics, port = Metrics(), free_port()
    metrics.batch_size.set(200)
    metrics.ready.set(not problem)
    async with serve_probes(f"{LOOPBACK}:{port}", metrics.registry, lambda: True, lambda: problem):
        answer = await scrape(port)
    assert (answer.ready, answer.readings.batch_size) == (not problem, 200)
    assert answer.problem == (problem and ("SchemaMismatch", "No such column."))


async def late(_):
    await asyncio.sleep(60)


async def endless(request):
    response = web.StreamResponse()
    await response.prepare(request)
    while True:
        await response.write(b"#" * 65_536)


async def garbled(_):
    return web.Response(body=b"\xff<html>")


@pytest.mark.parametrize("handler", [late, endless, garbled])
async def test_any_other_answer_is_no_answer(handler, monkeypatch):
    monkeypatch.setattr(scraper, "TIMEOUT_SECONDS", 0.2 if handler is late else 600)
    async with RawTestServer(handler, host=LOOPBACK) as server:
        answer = await scrape(server.port)
    assert (answer.ready, answer.problem, answer.readings) == (None, None, None)


async def test_a_redirect_is_not_followed():
    asked = []

    async def redirect(request):
        asked.append(request.path)
        return web.Response(status=302, headers={"Location": "/elsewhere"})

    async with RawTestServer(redirect, host=LOOPBACK) as server:
        await scrape(server.port)
    assert asked == ["/metrics", "/readyz"]
