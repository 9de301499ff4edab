"""Polling with a generous deadline, in place of sleeping and hoping."""

import time

DEADLINE_S = 60


def wait_until(condition, what="the condition", timeout=DEADLINE_S, interval=0.05):
    """Poll `condition()` until its result is true, and return that result."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(interval)
    return result


def wait_for(read, expected, what="the value", timeout=DEADLINE_S, interval=0.05):
    """Poll `read()` until it equals `expected`. A timeout shows the last value read."""
    deadline = time.monotonic() + timeout
    while (value := read()) != expected:
        if time.monotonic() > deadline:
            raise TimeoutError(f"after {timeout} s {what} is {value!r}, not {expected!r}")
        time.sleep(interval)
