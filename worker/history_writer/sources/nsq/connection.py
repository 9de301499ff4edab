"""One TCP connection to an nsqd: the handshake, replies and heartbeats."""

import asyncio
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from typing import Any, cast

import msgspec

from history_writer.errors import UserError
from history_writer.settings import NsqSettings
from history_writer.sources.base import tls_context
from history_writer.sources.nsq import wire
from history_writer.sources.nsq.nodes import Node, RefusedError

_HEARTBEAT_SECONDS = 5
_SILENCE_SECONDS = 2.5 * _HEARTBEAT_SECONDS
_ANSWER_SECONDS = 10.0
_IDENTITY = {
    "client_id": socket.gethostname().partition(".")[0],
    "hostname": socket.gethostname(),
    "user_agent": f"history-writer/{version('history-writer')}",
    "feature_negotiation": True,
    "heartbeat_interval": _HEARTBEAT_SECONDS * 1000,
}
# The limits of a default nsqd. Left alone, it holds a message back for up to 250 ms.
_BUFFERING = {"output_buffer_size": 64 * 1024, "output_buffer_timeout": 25}
# The message had timed out, and nsqd delivers it again. The connection is as good as before.
_TOO_LATE = (b"E_FIN_FAILED", b"E_REQ_FAILED", b"E_TOUCH_FAILED")


class Terms(msgspec.Struct, frozen=True):
    """From nsqd's answer to IDENTIFY."""

    max_rdy_count: int
    msg_timeout: int
    tls_v1: bool = False
    auth_required: bool = False


class Connection(asyncio.Protocol):
    terms: Terms
    _transport: asyncio.Transport

    def __init__(self) -> None:
        self.on_messages: Callable[[wire.Frames], None] = lambda frames: None
        self.on_too_late: Callable[[str], None] = lambda message_id: None
        self._reader = wire.FrameReader()
        self._responses: asyncio.Queue[bytes | Exception] = asyncio.Queue()
        self._failure: Exception | None = None
        self._heard_at = time.monotonic()
        self._lost = asyncio.Event()

    def send(self, data: bytes) -> None:
        if data and not self._failure and not self._transport.is_closing():
            self._transport.write(data)

    async def ask(self, data: bytes) -> bytes:
        """Send a command that has a response, and wait for that."""
        self.send(data)
        if self._failure and self._responses.empty():
            raise self._failure
        async with asyncio.timeout(_ANSWER_SECONDS):
            response = await self._responses.get()
        if isinstance(response, Exception):
            raise response
        return response

    async def watch(self) -> None:
        """Raises when the connection ends, or when the heartbeats do."""
        while not self._failure:
            patience = self._heard_at + _SILENCE_SECONDS - time.monotonic()
            if patience <= 0:
                self._fail(TimeoutError(f"no heartbeat for {_SILENCE_SECONDS:g} s"))
            with suppress(TimeoutError):
                await asyncio.wait_for(self._lost.wait(), max(patience, 0.1))
        raise self._failure

    async def close(self) -> None:
        """Close once all that was sent has left."""
        self._transport.close()
        await self._lost.wait()

    def abort(self) -> None:
        self._fail(ConnectionError("the connection was closed"))

    async def shake_hands(self, host: str, settings: NsqSettings, wishes: dict[str, Any]) -> None:
        context = tls_context(settings)
        identity = msgspec.json.encode(_IDENTITY | wishes | {"tls_v1": bool(context)})
        answer = await self.ask(wire.MAGIC + wire.command("IDENTIFY", identity))
        try:
            self.terms = msgspec.json.decode(answer, type=Terms)
        except msgspec.DecodeError:
            raise wire.NotNsqdError from None
        if context:
            if not self.terms.tls_v1:
                raise UserError("it offers no TLS: give it a certificate, or unset NSQ_TLS*")
            # Nothing that came in the clear may pass for what came over TLS.
            self._reader, self._responses = wire.FrameReader(), asyncio.Queue()
            loop = asyncio.get_running_loop()
            secured = await loop.start_tls(self._transport, self, context, server_hostname=host)
            self._transport = cast(asyncio.Transport, secured)
            await self.ask(b"")  # nsqd speaks first
        if self.terms.auth_required:
            if not (secret := settings.secret and settings.secret.read()):
                raise UserError("it requires AUTH: set NSQ_AUTH_SECRET or NSQ_AUTH_SECRET_FILE")
            await self.ask(wire.command("AUTH", secret.encode()))

    # Called by the event loop.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._heard_at = time.monotonic()
        try:
            frames = self._reader.feed(data)
        except wire.NotNsqdError as error:
            self._fail(error)
            return
        if frames.ids:
            self.on_messages(frames)
        for kind, text in frames.replies:
            if text == wire.HEARTBEAT:
                self.send(wire.command("NOP"))
            elif kind == wire.RESPONSE:
                self._responses.put_nowait(text)
            elif text.startswith(_TOO_LATE):
                self.on_too_late(text.split()[2].decode("latin-1"))  # E_FIN_FAILED FIN <id> ...
            else:
                self._fail(RefusedError(text[:300].decode(errors="replace")))

    def connection_lost(self, exc: Exception | None) -> None:
        self._fail(exc or ConnectionError("it closed the connection"))

    def _fail(self, error: Exception) -> None:
        if not self._failure:
            self._failure = error
            self._responses.put_nowait(error)
            self._transport.abort()
            self._lost.set()


async def connect(node: Node, settings: NsqSettings) -> Connection:
    """A connection that is past IDENTIFY, TLS and AUTH. Files and secrets are read anew."""
    try:
        return await _connect(node, settings, _BUFFERING)
    except RefusedError as error:
        if "output buffer" not in str(error):
            raise
    return await _connect(node, settings, {})


async def _connect(node: Node, settings: NsqSettings, wishes: dict[str, Any]) -> Connection:
    loop = asyncio.get_running_loop()
    async with asyncio.timeout(_ANSWER_SECONDS):
        _, connection = await loop.create_connection(Connection, node.host, node.port)
        try:
            await connection.shake_hands(node.host, settings, wishes)
        except BaseException:
            connection.abort()
            raise
    return connection
