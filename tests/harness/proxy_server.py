"""The process behind `proxy.StoreProxy`, which describes what each command does."""

import argparse
import asyncio
import contextlib
import json
import re
import ssl
from dataclasses import dataclass, field

import aiohttp
from aiohttp import WSMsgType, web

from tests.harness.ports import LOOPBACK
from tests.standin.wire import Request


@dataclass(slots=True)
class Fault:
    kind: str
    pattern: str
    times: int | None = None
    longer_than: int = 0
    code: int = 0
    message: str = ""
    seconds: float = 0
    per_row: float = 0
    cut: bool = False
    hits: int = 0
    released: asyncio.Event = field(default_factory=asyncio.Event)

    def strikes(self, sql):
        if self.released.is_set() or self.hits == self.times:
            return False
        if len(sql.encode()) <= self.longer_than or not re.search(self.pattern, sql):
            return False
        self.hits += 1
        return True


class Link:
    """One client's connection, and its own connection to the server."""

    def __init__(self, proxy, transport, client, server):
        self._proxy, self._transport = proxy, transport
        self._client, self._server = client, server
        self._reply_faults = {}

    async def forward_requests(self):
        async for data in _messages(self._client):
            request = Request.parse(data)
            login = request.action == "conn" and f"LOGIN {request.args.get('user')}"
            sql = login or request.args.get("sql")
            if not sql or await self._lets_through(request, sql):
                await _send(self._server, data)

    async def _lets_through(self, request, sql):
        self._proxy.note(sql)
        for fault in list(self._proxy.faults):
            if not fault.strikes(sql):
                continue
            if fault.kind == "fail":
                await self._client.send_str(request.reply(fault.code, fault.message))
                return False
            if fault.kind == "hold":
                await fault.released.wait()
            else:
                self._reply_faults.setdefault(request.args.get("req_id"), []).append(fault)
        return True

    async def forward_replies(self):
        with contextlib.suppress(ConnectionError):
            async for data in _messages(self._server):
                reply = json.loads(data) if isinstance(data, str) else {"req_id": "a block"}
                faults = self._reply_faults.pop(reply.get("req_id"), [])
                rows = reply.get("affected_rows", 0)
                await asyncio.sleep(sum(fault.seconds + fault.per_row * rows for fault in faults))
                if any(fault.cut for fault in faults):
                    break
                if all(fault.kind != "drop_reply" for fault in faults):
                    await _send(self._client, data)
        self._transport.abort()


class Proxy:
    def __init__(self, options, session):
        self.faults = []
        self._options, self._session = options, session
        self._statements = []
        self._transports = set()
        self._server = web.Server(self._serve_client)
        self._listener = None
        self._tls = None
        if options.certificate:
            self._tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            self._tls.load_cert_chain(options.certificate)

    def note(self, sql):
        if self._options.record:
            self._statements.append(sql)

    async def serve_control(self, request):
        command = getattr(self, f"_do_{request.path.lstrip('/')}")
        return web.json_response(await command(**await request.json()))

    async def _serve_client(self, request):
        transport = request.transport
        client = web.WebSocketResponse(max_msg_size=0, compress=False)
        url = self._options.upstream.rstrip("/") + request.path
        self._transports.add(transport)
        with contextlib.suppress(aiohttp.ClientError, ConnectionError):
            async with self._session.ws_connect(url, max_msg_size=0) as server:
                await client.prepare(request)
                link = Link(self, transport, client, server)
                replies = asyncio.create_task(link.forward_replies())
                await link.forward_requests()
                replies.cancel()
        self._transports.discard(transport)
        transport.abort()
        return client if client.prepared else web.Response(status=502)

    async def _do_accept(self):
        self._listener = self._listener or await asyncio.get_running_loop().create_server(
            self._server, LOOPBACK, self._options.port, ssl=self._tls
        )

    async def _do_refuse(self):
        if self._listener:
            self._listener.close()
            self._listener = None
        await self._do_cut()

    async def _do_cut(self):
        for transport in list(self._transports):
            transport.abort()

    async def _do_connections(self):
        return sum(not transport.is_closing() for transport in self._transports)

    async def _do_statements(self, pattern):
        return [sql for sql in self._statements if re.search(pattern, sql)]

    async def _do_forget_statements(self):
        self._statements.clear()

    async def _do_add_fault(self, **rule):
        self.faults.append(Fault(**rule))
        return len(self.faults) - 1

    async def _do_change_fault(self, fault_id, **fields):
        for name, value in fields.items():
            setattr(self.faults[fault_id], name, value)

    async def _do_hits(self, fault_id):
        return self.faults[fault_id].hits

    async def _do_release(self, fault_id):
        self.faults[fault_id].released.set()

    async def serve(self):
        await self._do_accept()
        control = await asyncio.get_running_loop().create_server(
            web.Server(self.serve_control), LOOPBACK, self._options.control_port
        )
        await control.serve_forever()


async def _messages(socket):
    async for message in socket:
        if message.type is WSMsgType.ERROR:
            return
        yield message.data


async def _send(socket, data):
    await (socket.send_str if isinstance(data, str) else socket.send_bytes)(data)


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("upstream")
    parser.add_argument("port", type=int)
    parser.add_argument("control_port", type=int)
    parser.add_argument("--certificate")
    parser.add_argument("--record", action="store_true")
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        await Proxy(parser.parse_args(), session).serve()


if __name__ == "__main__":
    asyncio.run(main())
