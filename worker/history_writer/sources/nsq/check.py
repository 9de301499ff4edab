"""Examines NSQ as a worker would see it. It sends no SUB, which would create the channel."""

import asyncio
from collections.abc import AsyncIterator

from history_writer.findings import Finding
from history_writer.settings import NsqSettings
from history_writer.sources.nsq.connection import connect
from history_writer.sources.nsq.http_api import HttpApi, HttpError
from history_writer.sources.nsq.nodes import NSQD_FAILURES, Node, diagnose, direct_nodes


async def check_nsq(settings: NsqSettings) -> AsyncIterator[Finding]:
    topics = dict.fromkeys(direct_nodes(settings), settings.topics)
    async with HttpApi(settings) as http:
        listing = await http.look_up()
        for lookupd in settings.lookupd:
            if problem := listing.failures.get(lookupd):
                yield Finding("warning" if listing.nodes else "error", "brokers", problem.message)
            else:
                yield Finding("ok", "brokers", f"reached nsqlookupd {lookupd}")
        for topic, nodes in listing.nodes.items():
            if not (nodes or settings.nsqd):
                message = "no nsqd has it yet, so workers will wait; check NSQ_TOPICS"
                yield Finding("warning", f"topic {topic}", message)
        for node in listing.all_nodes:
            topics.setdefault(node, [t for t, nodes in listing.nodes.items() if node in nodes])
        checks = (_check_node(settings, http, node, names) for node, names in topics.items())
        for findings in await asyncio.gather(*checks):
            for finding in findings:
                yield finding


async def _check_node(
    settings: NsqSettings, http: HttpApi, node: Node, topics: list[str]
) -> list[Finding]:
    try:
        connection = await connect(node, settings)
    except NSQD_FAILURES as error:
        return [Finding("error", "brokers", diagnose(node, error).message)]
    connection.abort()
    terms = connection.terms
    message = f"reached nsqd {node.address}"
    message += " with TLS" * terms.tls_v1 + ", which took the secret" * terms.auth_required
    findings = [Finding("ok", "brokers", message)]
    for topic in topics:
        subject = f"topic {topic} on {node.address}"
        try:
            depth = await http.depth(node, topic)
        except HttpError as error:
            findings.append(Finding("warning", subject, str(error)))
            continue
        if depth.paused:
            message = f"paused, with a lag of {depth.messages}; unpause the topic and the channel"
            findings.append(Finding("warning", subject, message))
        else:
            message = f"a lag of {depth.messages}, and {depth.clients} clients on the channel"
            findings.append(Finding("ok", subject, message))
    return findings
