"""Failures that users have reported of other clients and consumers."""

import asyncio
import gc
import tracemalloc

import pytest
import uvloop
from aiokafka import AIOKafkaConsumer
from aiokafka.conn import create_conn
from aiokafka.errors import KafkaConnectionError
from aiokafka.protocol.metadata import MetadataRequest

from history_writer.messages import Outcome
from history_writer.metrics import Metrics
from history_writer.pipeline.dispatcher import Pipeline
from history_writer.pipeline.reporter import Reporter
from history_writer.settings import KafkaSettings, Tuning
from history_writer.sources.kafka.source import KafkaSource
from history_writer.writer.pool import Attempt
from tests.chaos.footprint import footprint
from tests.chaos.rig import mutated
from tests.harness.proxy import INSERT, StoreProxy
from tests.harness.waiting import DEADLINE_S, wait_for, wait_until
from tests.worker.envelopes import encoded, envelope, envelopes
from tests.worker.stored import assert_stored_once


def test_writing_resumes_after_each_adapter_restart_with_no_more_sockets(
    start_worker, kafka, topic, group, database, proxy
):
    """taos-connector-python#309 and taos-connector-jdbc#303."""
    worker = start_worker(HISTORY_WRITERS=1)
    producer, messages, sockets = kafka.producer(), envelopes(10), []
    for message in messages:
        proxy.refuse()
        proxy.accept()
        producer.produce(topic, encoded(message))
        assert producer.flush(DEADLINE_S) == 0
        kafka.wait_until_committed(group, topic)
        sockets.append(footprint(worker).sockets)
    assert_stored_once(database, messages)
    assert worker.metric("dead_letters_total") == 0
    # The connection of a probe, or one to the broker, may come and go.
    assert max(sockets) <= sockets[0] + 2
    wait_for(lambda: proxy.connections, 1, "the connections to the store")

    # Now and then taosws reconnects by itself, and the server then knows no database.
    with proxy.fail(INSERT, 0x0200, "db is not specified", times=2) as lost_session:
        kafka.produce(topic, [encoded(last := envelope())])
        kafka.wait_until_committed(group, topic)
        assert lost_session.hits == 2
    assert_stored_once(database, [last])


def test_a_rebalance_during_a_flush_commits_no_revoked_partition(
    start_worker, kafka, group, tdengine, database, proxy
):
    """faust#94."""
    topic, messages = kafka.create_topic(partitions=2), envelopes(2)
    settings = {"KAFKA_TOPICS": topic, "HISTORY_OPERATION_TIMEOUT_MS": 120_000}
    first = start_worker(**settings, HISTORY_BATCH_SIZE=2, HISTORY_BATCH_WAIT_MS=60_000)
    with StoreProxy(tdengine.url) as other_proxy, other_proxy.hold(INSERT) as other_flush:
        with proxy.hold(INSERT) as flush:
            for partition, message in enumerate(messages):
                kafka.produce(topic, [encoded(message)], partition=partition)
            flush.wait_for_hits()
            second = start_worker(**settings, TDENGINE_URL=other_proxy.url)
            other_flush.wait_for_hits()
            wait_for(lambda: first.metric("assigned_partitions"), 1, "the first's partitions")
        wait_until(lambda: first.metric("batch_rows_total", status="success") >= 2)

        # The first worker has stored both messages, and may commit only what it still owns.
        [*_, [owned]] = (line["partitions"] for line in first.logs() if "partitions" in line)
        kept = int(owned.rpartition("/")[2])
        kafka.produce(topic, [encoded(last := envelope())], partition=kept)
        wait_for(lambda: kafka.committed(group, topic), {kept: 2, 1 - kept: 0}, "the offsets")
        other_flush.release()
        kafka.wait_until_committed(group, topic)
        assert [first.stop(), second.stop()] == [0, 0]
    assert "Traceback" not in first.output + second.output
    assert_stored_once(database, [*messages, last])


def test_a_consumer_that_stopped_fails_its_probe_until_it_reads_again(
    start_worker, kafka, topic, group, database, tmp_path
):
    """aiokafka#376."""
    switch, messages = tmp_path / "dead", envelopes(3)
    switch.touch()
    worker = start_worker(**mutated("fetcher-dies"), CHAOS_SWITCH=switch)
    assert worker.healthy
    kafka.produce(topic, map(encoded, messages))
    wait_for(lambda: worker.get("/healthz")[0], 503, "the status of /healthz")
    assert kafka.committed(group, topic) == {0: 0}

    switch.unlink()
    kafka.wait_until_committed(group, topic)
    assert_stored_once(database, messages)
    wait_until(lambda: worker.healthy, "the worker to be healthy")


def test_a_consumer_that_cannot_commit_is_replaced(start_worker, kafka, topic, group):
    worker = start_worker(**mutated("commits-fail"))

    def commits_under_traffic():
        kafka.produce(topic, map(encoded, envelopes(1)))
        return kafka.committed(group, topic)[0]

    wait_until(commits_under_traffic, "a commit")
    assert "could not commit" in worker.output


def test_a_socket_that_has_just_closed_gives_an_error_that_aiokafka_survives(kafka):
    """Any other error ends the task that sent, and a broker's restart then wedges the consumer."""

    async def send_as_it_closes():
        host, port = kafka.brokers.split(":")
        connection = await create_conn(host, int(port))
        connection._writer.transport.abort()
        await asyncio.sleep(0)
        with pytest.raises(KafkaConnectionError, match="broken"):
            connection.send(MetadataRequest([]))
        assert not connection.connected()

    uvloop.run(send_as_it_closes())


async def test_an_idle_consumer_does_not_grow(kafka, topic, group, monkeypatch):
    """aiokafka#628, where each empty poll left a future behind. Here polls do not wait."""
    getmany, polls = AIOKafkaConsumer.getmany, 0

    async def hurried(self, timeout_ms, **options):
        nonlocal polls
        polls += 1
        return await getmany(self, timeout_ms=0.01, **options)

    async def check_store(job):
        return Attempt(Outcome(), 0)

    async def bytes_after(count):
        async with asyncio.timeout(DEADLINE_S):
            while polls < count or source.problem:
                await asyncio.sleep(0.05)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    monkeypatch.setattr(AIOKafkaConsumer, "getmany", hurried)
    metrics = Metrics()
    pipeline = Pipeline(check_store, 1, Tuning(), Reporter(metrics))
    settings = KafkaSettings(brokers=kafka.brokers, topics=topic, group_id=group)
    source = KafkaSource(settings, 1, pipeline, metrics)
    running = asyncio.gather(pipeline.run(), source.run())
    tracemalloc.start()
    try:
        before = await bytes_after(1000)
        growth = await bytes_after(polls + 2000) - before
    finally:
        tracemalloc.stop()
        running.cancel()
        await asyncio.wait([running])
        await source.close()
    # A future has about 150 bytes.
    assert growth < 2000 * 50
