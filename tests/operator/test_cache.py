"""The cache, and the audit that tells a quiet watch from a dead one."""

import pytest

from history_operator.controller.api import PODS
from history_operator.controller.cache import Cache

FLEET = ("north", "fleet")


def pod(version, name="a", writer="fleet"):
    metadata = {"namespace": "north", "name": name, "resourceVersion": str(version)}
    return {"metadata": metadata | {"labels": {"historywriter.io/writer": writer}}}


def listing(version, *items):
    return {"metadata": {"resourceVersion": str(version)}, "items": items}


def versions(cache):
    return [each["metadata"]["resourceVersion"] for each in cache.pods(FLEET)]


@pytest.fixture
def woken():
    return []


@pytest.fixture
def cache(woken):
    return Cache(woken.append)


def test_a_late_event_does_not_undo_a_newer_one(cache):
    cache.put(PODS, pod(10))
    cache.put(PODS, pod(9))
    cache.remove(PODS, pod(8))
    assert versions(cache) == ["10"]


def test_a_relabelled_pod_wakes_both_writers(cache, woken):
    cache.put(PODS, pod(1))
    woken.clear()
    cache.put(PODS, pod(2, writer="other"))
    assert (versions(cache), woken) == ([], [FLEET, ("north", "other")])


def test_a_change_that_never_arrives_stays_overdue(cache):
    cache.put(PODS, pod(1))
    assert cache.audit(PODS, listing(5, pod(1)), now=10) is None
    assert cache.audit(PODS, listing(6, pod(6)), now=20) == 20
    assert cache.audit(PODS, listing(7, pod(7)), now=30) == 20


def test_a_busy_object_that_is_always_a_step_ahead_is_not_overdue_for_long(cache):
    for now in (10, 20, 30):
        assert cache.audit(PODS, listing(now, pod(now)), now) == now
        cache.put(PODS, pod(now))


def test_the_audit_drops_what_was_deleted_unseen_but_not_what_is_newer_than_it(cache):
    cache.put(PODS, pod(1, "deleted"))
    cache.put(PODS, pod(9, "new"))
    cache.audit(PODS, listing(5), now=0)
    assert versions(cache) == ["9"]
