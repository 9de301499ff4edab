"""What is asked over HTTP: nsqlookupd for nodes, and nsqd for depth."""

import asyncio
import ssl
from dataclasses import dataclass, field
from itertools import product, starmap
from typing import Annotated, Self, TypeVar

import aiohttp
import msgspec
from msgspec import Meta, Struct

from history_writer.errors import Cause, Problem, UserError
from history_writer.settings import NsqSettings
from history_writer.sources.base import tls_context
from history_writer.sources.nsq.nodes import Node, describe

_TIMEOUT = aiohttp.ClientTimeout(total=3)
_Port = Annotated[int, Meta(ge=0, le=65535)]
_Answer = TypeVar("_Answer")


class HttpError(Exception):
    """No answer, or not one that NSQ would give."""


class _Producer(Struct):
    broadcast_address: str
    tcp_port: _Port
    http_port: _Port


class _Lookup(Struct):
    producers: list[_Producer] | None = None
    message: str = ""


class _Channel(Struct):
    channel_name: str
    depth: int
    in_flight_count: int
    deferred_count: int
    paused: bool
    client_count: int = 1


class _Topic(Struct):
    depth: int
    paused: bool
    channels: list[_Channel] | None = None


class _Stats(Struct):
    version: str = ""
    topics: list[_Topic] | None = None
    https_port: _Port = 0


@dataclass
class Depth:
    """A channel's unfinished messages on one nsqd, and how many connections share them."""

    messages: int = 0
    clients: int = 0
    paused: bool = False


@dataclass
class Listing:
    """What all nsqlookupd say together. It has no topics if none of them answered."""

    nodes: dict[str, set[Node]] = field(default_factory=dict)
    failures: dict[str, Problem] = field(default_factory=dict)

    @property
    def all_nodes(self) -> list[Node]:
        return sorted({node for nodes in self.nodes.values() for node in nodes})


class HttpApi:
    def __init__(self, settings: NsqSettings) -> None:
        self._settings = settings
        # With no limit, nodes that hang cannot hold up the requests to the others.
        connector = aiohttp.TCPConnector(limit=0, use_dns_cache=False)
        self._session = aiohttp.ClientSession(connector=connector, timeout=_TIMEOUT)
        self._https: dict[Node, tuple[int, ssl.SSLContext]] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def look_up(self) -> Listing:
        return await self._list("lookup", self._settings.topics)

    async def list_nodes(self) -> Listing:
        """Every nsqd, under the empty topic name."""
        return await self._list("nodes", [""])

    async def depth(self, node: Node, topic: str) -> Depth:
        try:
            stats = await self._stats(node, topic)
        except HttpError as error:
            remedy = "let workers reach it" if node.discovered else "check NSQ_HTTP_PORT"
            where = f"HTTP port {node.http_port} of nsqd {node.address}"
            raise HttpError(f"the lag is unknown: {where}: {error}: {remedy}") from None
        depth = Depth()
        for found in stats.topics or ():
            # Messages wait in the topic while it is paused, or has no channel yet.
            depth.messages, depth.paused = found.depth, found.paused
            for each in found.channels or ():
                if each.channel_name == self._settings.channel:
                    depth.messages += each.depth + each.in_flight_count + each.deferred_count
                    depth.clients = each.client_count
                    depth.paused |= each.paused
        return depth

    async def _list(self, path: str, topics: list[str]) -> Listing:
        listing = Listing()

        async def ask(lookupd: str, topic: str) -> None:
            try:
                found = await self._get(f"http://{lookupd}/{path}", {"topic": topic}, _Lookup)
                if found.producers is None and found.message != "TOPIC_NOT_FOUND":
                    raise HttpError("the answer is not an nsqlookupd's")
            except HttpError as error:
                remedy = "NSQ_LOOKUPD takes its HTTP port, which is 4161 by default"
                message = f"nsqlookupd {lookupd} is unavailable: {error}: {remedy}"
                listing.failures[lookupd] = Problem(Cause.SOURCE_UNAVAILABLE, message)
            else:
                listing.nodes.setdefault(topic, set()).update(
                    Node(each.broadcast_address, each.tcp_port, each.http_port, discovered=True)
                    for each in found.producers or ()
                )

        await asyncio.gather(*starmap(ask, product(self._settings.lookupd, topics)))
        return listing

    async def _stats(self, node: Node, topic: str) -> _Stats:
        query = {"format": "json", "topic": topic, "include_clients": "0", "include_mem": "0"}
        host = node.address.rpartition(":")[0]
        if not (secure := self._https.pop(node, None)):
            stats = await self._get(f"http://{host}:{node.http_port}/stats", query, _Stats)
            if stats.https_port:  # how an nsqd that requires TLS refuses
                secure = stats.https_port, self._tls_context()
        if secure:
            port, context = secure
            stats = await self._get(f"https://{host}:{port}/stats", query, _Stats, context)
            self._https[node] = secure
        if not stats.version:
            raise HttpError("the answer is not an nsqd's")
        return stats

    def _tls_context(self) -> ssl.SSLContext:
        try:
            return tls_context(self._settings) or ssl.create_default_context()
        except UserError as error:
            raise HttpError(str(error)) from None

    async def _get(
        self,
        url: str,
        query: dict[str, str],
        shape: type[_Answer],
        context: ssl.SSLContext | None = None,
    ) -> _Answer:
        try:
            request = self._session.get(
                url, params=query, ssl=context or True, allow_redirects=False
            )
            async with request as response:
                return msgspec.json.decode(await response.read(), type=shape)
        except aiohttp.ClientConnectorError as error:
            raise HttpError(describe(error.os_error)) from None
        except (msgspec.DecodeError, aiohttp.ClientResponseError):
            raise HttpError("the answer is not from NSQ's HTTP API") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise HttpError(describe(error)) from None
