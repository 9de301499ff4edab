from hypothesis import given
from hypothesis import strategies as st

from history_writer.sources.kafka.offsets import OffsetLedger


@given(st.data())
def test_no_committed_offset_passes_an_unstored_message(data):
    ledger = OffsetLedger()
    position = data.draw(st.integers(0, 1000))
    unstored, in_flight = set(), []
    for _ in range(data.draw(st.integers(1, 30))):
        action = data.draw(st.sampled_from(["deliver", "store", "gap"]))
        if action == "deliver":
            steps = data.draw(st.lists(st.integers(0, 3), min_size=1, max_size=6))
            offsets = [(position := position + step + 1) - 1 for step in steps]
            offsets = data.draw(st.permutations(offsets))
            unstored.update(offsets)
            in_flight.append((ledger.deliver(offsets), offsets, 0, len(offsets)))
        elif action == "gap":
            position += data.draw(st.integers(0, 3))
            ledger.reach(position)
        elif in_flight:
            stored, offsets, first, last = in_flight.pop(
                data.draw(st.integers(0, len(in_flight) - 1))
            )
            start = data.draw(st.integers(first, last - 1))
            stop = data.draw(st.integers(start + 1, last))
            stored(start, stop)
            unstored -= set(offsets[start:stop])
            in_flight += [
                (stored, offsets, a, b) for a, b in ((first, start), (stop, last)) if a < b
            ]
        assert (ledger.committable or 0) <= min(unstored, default=position)
        assert ledger.settled == (not unstored)

    for stored, _, start, stop in in_flight:
        stored(start, stop)
    ledger.reach(position)
    assert ledger.committable == position


def test_it_advances_as_far_as_the_unbroken_run_goes():
    ledger = OffsetLedger()
    first, second = ledger.deliver([5, 6, 9]), ledger.deliver([10, 14])
    second(0, 1)
    first(0, 2)
    assert ledger.committable == 9
    first(2, 3)
    assert ledger.committable == 14
