"""Keeps a step that failed out of use: for longer after each failure, but never for good."""

from history_operator.rollout.policy import Policy
from history_operator.rollout.state import Cooldown, Reason, instant

FIRST_INTERVALS = 5
CAP_INTERVALS = 60
# A step that has been allowed this long without failing starts afresh.
RESET_INTERVALS = 30


def after_failure(
    cooldowns: list[Cooldown], size: int, reason: Reason, policy: Policy, now: float
) -> list[Cooldown]:
    failures = 1 + sum(each.failures for each in cooldowns if each.size == size)
    intervals = min(CAP_INTERVALS, FIRST_INTERVALS * 2 ** (failures - 1))
    until = instant(now + intervals * policy.interval_s)
    others = [each for each in cooldowns if each.size != size]
    return [*others, Cooldown(size=size, reason=reason, failures=failures, until=until)]


def remembered(cooldowns: list[Cooldown], policy: Policy, now: float) -> list[Cooldown]:
    """Drop those that are reset, and those beyond the cap, which a shorter interval lowers."""
    earliest = now - RESET_INTERVALS * policy.interval_s
    latest = now + (CAP_INTERVALS + 1) * policy.interval_s
    return [each for each in cooldowns if earliest < each.until.timestamp() < latest]


def blocking(cooldowns: list[Cooldown], size: int, now: float) -> Cooldown | None:
    waits = (each for each in cooldowns if each.size <= size and now < each.until.timestamp())
    return max(waits, key=lambda each: each.until, default=None)
