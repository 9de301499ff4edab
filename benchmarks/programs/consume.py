"""Bare aiokafka consumption: `consume.py BROKERS GROUP TOPIC`.

With BASELINE_URL it is the schemaless baseline: each poll is written before its commit.
"""

import gc
import os
import sys

import uvloop
from aiokafka import AIOKafkaConsumer

_LINES_AT_ONCE = 3000


def schemaless_writer(url):
    import taosws

    connection = taosws.connect(url)
    form = taosws.PySchemalessProtocol.Line, taosws.PySchemalessPrecision.Nanosecond
    return lambda lines: connection.schemaless_insert(lines, *form, 0, 0)


async def consume(brokers, group, topic):
    url = os.environ.get("BASELINE_URL")
    write = url and schemaless_writer(url)
    async with AIOKafkaConsumer(
        topic,
        bootstrap_servers=brokers,
        group_id=group,
        enable_auto_commit=False,
        auto_offset_reset="earliest",
        session_timeout_ms=600_000,
        request_timeout_ms=610_000,
    ) as consumer:
        while True:
            most = _LINES_AT_ONCE if write else None
            if fetched := await consumer.getmany(timeout_ms=500, max_records=most):
                if write:
                    write([record.value.decode() for each in fetched.values() for record in each])
                await consumer.commit()


if __name__ == "__main__":
    # The worker's own event loop and collector settings, so that they give it no edge.
    gc.freeze()
    gc.set_threshold(50_000)
    uvloop.run(consume(*sys.argv[1:]))
