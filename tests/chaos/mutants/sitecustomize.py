"""Breaks a worker on purpose, to show that this is noticed. It is put on PYTHONPATH."""

import os
from dataclasses import replace
from pathlib import Path


def commit_before_write():
    from history_writer.pipeline.dispatcher import Pipeline

    submit = Pipeline.submit

    def acknowledge_first(self, messages, receipt, *others, **options):
        submit(self, messages, lambda *_: None, *others, **options)
        receipt(0, len(messages), [])

    Pipeline.submit = acknowledge_first


def no_composite_key():
    from history_writer.stores import sql
    from history_writer.stores.tdengine import TDengineStore

    create_table, describe = sql.create_table, TDengineStore.describe

    def describe_with_key(self, expected):
        # The start-up check would refuse the table.
        found = describe(self, expected)
        return found and replace(found, composite_key=True)

    sql.create_table = lambda table, _: create_table(table, "")
    TDengineStore.describe = describe_with_key


def fetcher_dies():
    """While the file CHAOS_SWITCH exists, aiokafka's fetcher ends without a word."""
    from aiokafka.consumer.fetcher import Fetcher

    from history_writer.sources.kafka import member

    fetch = Fetcher._proc_fetch_request

    async def fetch_or_die(self, *arguments):
        if Path(os.environ["CHAOS_SWITCH"]).exists():
            self._fetch_task.cancel()
            return False
        return await fetch(self, *arguments)

    Fetcher._proc_fetch_request = fetch_or_die
    member._STALL_SECONDS = 1


def commits_fail():
    """The first consumer goes on fetching, and can never commit."""
    from aiokafka import AIOKafkaConsumer, errors

    from history_writer.sources.kafka import member

    commit, consumers = AIOKafkaConsumer.commit, []

    async def commit_or_fail(self, offsets):
        consumers.append(self)
        if self is consumers[0]:
            raise errors.CommitFailedError
        await commit(self, offsets)

    AIOKafkaConsumer.commit = commit_or_fail
    member._STALL_SECONDS = 1


globals()[os.environ["CHAOS_MUTATION"].replace("-", "_")]()
