from hypothesis import given
from hypothesis import strategies as st

from history_writer.messages import Messages
from history_writer.pipeline.backoff import Backoff
from history_writer.pipeline.batcher import Batcher, Limits, Part, Trigger


def part(values, arrived=0.0, owner=None):
    messages = Messages("t", "0", values, [None] * len(values), list(range(len(values))))
    return Part(messages, print, owner, arrived, sum(map(len, values)))


def values_of(parts):
    return [value for each in parts for value in each.messages.values]


def test_a_batch_is_due_on_count_bytes_or_the_oldest_message_s_wait():
    batcher = Batcher()
    assert batcher.due(Limits(1, 1, 0), 99) is None
    batcher.add(part([b"aa"], arrived=10))
    batcher.add(part([b"bb"], arrived=14))
    assert batcher.due(Limits(3, 5, 5), 14.9) is None
    assert batcher.due(Limits(2, 5, 5), 14.9) is Trigger.COUNT
    assert batcher.due(Limits(3, 4, 5), 14.9) is Trigger.BYTES
    assert batcher.due(Limits(3, 5, 5), 15) is Trigger.WAIT


@given(
    st.lists(st.lists(st.binary(max_size=9), min_size=1, max_size=8), max_size=8),
    st.integers(1, 10),
    st.integers(1, 40),
    st.randoms(use_true_random=False),
)
def test_every_message_leaves_once_in_order_and_within_the_limits(deliveries, count, size, random):
    batcher = Batcher()
    for arrived, values in enumerate(deliveries):
        batcher.add(part(values, arrived))
    stored = []
    for attempt in range(1000):
        batch = batcher.cut(Limits(count, size, 0))
        values = values_of(batch)
        assert len(values) <= count
        assert sum(map(len, values[:-1])) < size
        assert all(each.messages.positions[0] == each.start for each in batch)
        if attempt < 5 and random.random() < 0.5:
            batcher.put_back(batch)
        else:
            stored += values
        if not batcher.count:
            break
    assert stored == [value for values in deliveries for value in values]
    assert batcher.bytes == 0


def test_withdrawn_messages_are_forgotten():
    batcher = Batcher()
    for owner in "aba":
        batcher.add(part([owner.encode()], owner=owner))
    batcher.withdraw("a")
    assert (batcher.count, values_of(batcher.cut(Limits(9, 9, 0)))) == (1, [b"b"])


def test_backoff_grows_to_a_cap_and_counts_an_outage_once():
    backoff = Backoff(jitter=lambda: 1)
    for _ in range(3):
        backoff.failed(now=0, epoch=0)
    backoff.succeeded(epoch=0)
    assert (backoff.level, backoff.retry_at) == (1, 0.1)
    for _ in range(5000):
        backoff.failed(0, backoff.epoch)
    assert backoff.retry_at == 3
    backoff.succeeded(backoff.epoch)
    assert backoff.level == 0
