"""Publishes simulated frames to NSQ. Each vehicle keeps to one nsqd, as behind a gateway."""

import zlib
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager

from history_writer.errors import UserError
from history_writer.settings import NsqSettings
from history_writer.sources.base import Publish
from history_writer.sources.nsq import wire
from history_writer.sources.nsq.connection import Connection, connect
from history_writer.sources.nsq.http_api import HttpApi
from history_writer.sources.nsq.nodes import NSQD_FAILURES, Node, diagnose, direct_nodes


@asynccontextmanager
async def nsq_publisher(settings: NsqSettings) -> AsyncIterator[Publish]:
    nodes = direct_nodes(settings) or await _discover(settings)
    connections: dict[Node, Connection] = {}

    async def publish(topic: str, frames: Sequence[tuple[str, bytes]]) -> None:
        shares = defaultdict(list)
        for vehicle, value in frames:
            shares[nodes[zlib.crc32(vehicle.encode()) % len(nodes)]].append(value)
        for node, values in shares.items():
            try:
                if node not in connections:
                    connections[node] = await connect(node, settings)
                    stack.callback(connections[node].abort)
                await connections[node].ask(wire.publish(topic, values))
            except NSQD_FAILURES as error:
                raise UserError(diagnose(node, error).message) from None

    with ExitStack() as stack:
        yield publish


async def _discover(settings: NsqSettings) -> list[Node]:
    """The nodes that have one of the topics, or else all."""
    async with HttpApi(settings) as http:
        listing = await http.look_up()
        if not listing.nodes:
            raise UserError(next(iter(listing.failures.values())).message)
        nodes = listing.all_nodes or (await http.list_nodes()).all_nodes
    if not nodes:
        raise UserError("nsqlookupd knows no nsqd: start one with --lookupd-tcp-address")
    return nodes
