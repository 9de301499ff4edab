from contextlib import ExitStack

import pytest
from structlog.testing import capture_logs

from history_writer.sources.nsq import source
from tests.harness.nsq import Nsq
from tests.nsq.consumer import Consumer


@pytest.fixture
def stack():
    with ExitStack() as contexts:
        yield contexts


@pytest.fixture
def logs():
    with capture_logs() as lines:
        yield lines


@pytest.fixture
def start_nsq(stack):
    """Starts one nsqd that is addressed directly, or what the keywords of `Nsq` say."""
    return lambda **options: stack.enter_context(Nsq(**{"lookupds": 0} | options))


@pytest.fixture
def consume(logs, stack, monkeypatch):
    monkeypatch.setattr(source, "_LOOKUP_EVERY_SECONDS", 0.1)
    monkeypatch.setattr(source, "_LAG_EVERY_SECONDS", 0.1)
    return lambda variables, **tuning: stack.enter_context(Consumer(variables, **tuning))
