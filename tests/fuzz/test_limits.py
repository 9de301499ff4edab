"""Huge and deep messages are refused by a process whose memory and CPU time are capped."""

import resource
import subprocess
import sys

import pytest

from tests.harness.process import CHECKOUT
from tests.unit.planning import NOW_MS, plan

MIB = 2**20
# With no limit on values, the worst of these took 1.4 GB and outlasted the write timeout.
CAPS = {resource.RLIMIT_AS: 256 * MIB, resource.RLIMIT_CPU: 5}
MOST_VALUES = 250_000
_PLAN_ONE = f"""
import sys
from tests.unit.planning import plan
print(*plan(sys.stdin.buffer.read(), broker_time={NOW_MS}).reasons)
"""
_LOCATIONS = b'{"parsed":{"header":{"msg_id":1796,"phone":"1"},"body":{"location":[%s0]}}}'

# The message's frame, what fills it, how many times, and the reason of its dead letter.
CASES = {
    "32 MiB": (b'{"raw_hex":"%s"}', b"7e", 16 * MIB, "too_large"),
    "deep arrays": (b'{"parsed":%s', b"[", 200_000, "too_deep"),
    "deep objects": (b'{"event_id":%s', b'{"a":', 200_000, "too_deep"),
    "8 MB of brackets": (b'{"parsed":%s', b"[", 8_000_000, "too_large"),
    "millions of arrays": (b'{"event_id":[%s0]}', b"[[[[[[[[]]]]]]]],", 480_000, "too_large"),
    "millions of NaN": (b'{"parsed":[%s0]}', b"NaN,", 2_000_000, "too_large"),
    "millions of quotes": (b'{"parsed":%sNaN}', b'""', 4_000_000, "invalid_json"),
    "millions of bad locations": (_LOCATIONS, b"0,", 4_000_000, "too_large"),
    "as many bad locations as may be": (_LOCATIONS, b"0,", MOST_VALUES - 20, "bad_location"),
    "as many arrays as may be": (b'{"event_id":[%s0]}', b"[],", MOST_VALUES // 2 - 9, "bad_value"),
}


def _cap():
    for limit, most in CAPS.items():
        resource.setrlimit(limit, (most, most))


@pytest.mark.parametrize(("frame", "unit", "count", "reason"), CASES.values(), ids=CASES)
def test_it_is_a_dead_letter_within_the_caps(frame, unit, count, reason):
    result = subprocess.run(
        [sys.executable, "-c", _PLAN_ONE],
        input=frame % (unit * count),
        capture_output=True,
        cwd=CHECKOUT,
        preexec_fn=_cap,
    )
    assert (result.returncode, result.stdout.decode().strip()) == (0, reason), result.stderr[-500:]


def test_the_limit_counts_values_and_not_the_commas_in_text():
    def reasons(parsed):
        return plan({"parsed": parsed}, broker_time=NOW_MS).reasons

    assert reasons('\\",[{' * MOST_VALUES) == []
    assert reasons([0] * (MOST_VALUES - 2)) == []
    assert reasons([0] * (MOST_VALUES - 1)) == ["too_large"]
