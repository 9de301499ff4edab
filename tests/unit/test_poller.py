"""Reading ahead, on a consumer whose fetches are scripted."""

import asyncio
from types import SimpleNamespace

import pytest
from aiokafka import TopicPartition, errors

from history_writer.sources.kafka.poller import Poller

PARTITION = TopicPartition("t", 0)


def records(start, stop, size=600, keyed=True):
    return [
        SimpleNamespace(
            offset=n, key=b"%d" % (n % 3) if keyed else None, serialized_value_size=size
        )
        for n in range(start, stop)
    ]


class Rig:
    def __init__(self, *fetches, end=1000):
        self.fetches, self.end, self.resets = list(fetches), end, []
        pipeline = SimpleNamespace(room=4, batch_size=4, look_ahead=12)
        self.poller = Poller(self, pipeline, asyncio.Lock(), self.start_over)

    async def start_over(self, partition, offset):
        self.resets.append(offset)

    def last_stable_offset(self, partition):
        return self.end

    async def getmany(self, *only, timeout_ms, max_records):
        fetch = self.fetches.pop(0)
        if isinstance(fetch, Exception):
            raise fetch
        return {PARTITION: fetch() if callable(fetch) else fetch}

    async def poll(self):
        return [record.offset for record in (await self.poller.poll())[PARTITION]]


async def test_a_backlog_is_grouped_by_key_and_each_key_keeps_its_order():
    offsets = await Rig(records(0, 4), records(4, 8), records(8, 12)).poll()
    runs = [offsets[start : start + 4] for start in (0, 4, 8)]
    assert sorted(runs) == [[0, 3, 6, 9], [1, 4, 7, 10], [2, 5, 8, 11]]


@pytest.mark.parametrize(
    ("first", "end"),
    [(records(0, 4), 6), (records(0, 4, keyed=False), 1000), (records(0, 4, 2**21), 1000)],
    ids=["live traffic", "no keys", "large messages"],
)
async def test_it_does_not_read_ahead_in(first, end):
    assert await Rig(first, records(4, 8), end=end).poll() == [0, 1, 2, 3]


async def test_a_rebalance_drops_what_was_held_and_keeps_what_the_new_assignment_gives():
    def after_a_rebalance():
        rig.poller.forget()
        return records(2, 5)

    rig = Rig(records(6, 10), after_a_rebalance)
    assert await rig.poll() == [2, 3, 4]


async def test_what_was_held_survives_the_expiry_of_what_follows():
    rig = Rig(records(0, 4), errors.OffsetOutOfRangeError({PARTITION: 4}))
    assert (await rig.poll(), rig.resets) == ([0, 1, 2, 3], [4])
