"""Breaks a worker on purpose, to show that the ledger notices. It is put on PYTHONPATH."""

import os
from dataclasses import replace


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


globals()[os.environ["CHAOS_MUTATION"].replace("-", "_")]()
