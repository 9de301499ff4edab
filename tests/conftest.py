"""Fixtures for every suite. Each server starts once a run, when a test first needs it."""

import os
import uuid
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, settings

from tests.harness.kafka import Kafka
from tests.harness.process import CHECKOUT, SETTING_PREFIXES
from tests.harness.proxy import StoreProxy
from tests.harness.tdengine import chosen_server
from tests.harness.worker import Worker

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")

_CALLER_SETTINGS = pytest.StashKey[dict]()
_BACK_END = pytest.StashKey[str]()
_WORKERS = pytest.StashKey[list]()


def pytest_configure(config):
    # The caller's settings choose the back end, and must reach no code under test.
    names = [name for name in os.environ if name.startswith(SETTING_PREFIXES)]
    config.stash[_CALLER_SETTINGS] = {name: os.environ.pop(name) for name in names}
    config.stash[_WORKERS] = []


def pytest_terminal_summary(terminalreporter, config):
    if _BACK_END in config.stash:
        terminalreporter.write_line(f"TDengine: {config.stash[_BACK_END]}")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        for worker in item.config.stash[_WORKERS]:
            report.sections.append((f"Output of worker {worker.pid}", worker.output[-8000:]))
    return report


@pytest.fixture(scope="session")
def kafka():
    with Kafka() as broker:
        yield broker


@pytest.fixture(scope="session")
def tdengine(pytestconfig):
    with chosen_server(pytestconfig.stash[_CALLER_SETTINGS]) as server:
        pytestconfig.stash[_BACK_END] = str(server)
        yield server


@pytest.fixture(scope="session")
def shared():
    """The folder of data that lies beside the checkout, and is no part of it."""
    folder = CHECKOUT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("../shared is absent")
    return folder


@pytest.fixture
def topic(kafka):
    """A fresh topic with one partition."""
    return kafka.create_topic()


@pytest.fixture
def group():
    return f"group-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def database(tdengine):
    with tdengine.database() as fresh:
        yield fresh


@pytest.fixture
def proxy(tdengine):
    with StoreProxy(tdengine.url) as running:
        yield running


def _launcher(pytestconfig):
    with ExitStack() as stack:

        def launch(*arguments, **variables):
            worker = stack.enter_context(Worker(*arguments, **variables))
            pytestconfig.stash[_WORKERS].append(worker)
            stack.callback(pytestconfig.stash[_WORKERS].remove, worker)
            return worker

        yield launch


# Each starts a `Worker` with no default settings, shows its output on failure, and kills it.
launch_worker = pytest.fixture(_launcher, name="launch_worker")
launch_module_worker = pytest.fixture(_launcher, name="launch_module_worker", scope="module")


@pytest.fixture
def start_worker(request, kafka, topic, group, database, launch_worker):
    """Starts a small worker from `topic` to `database`, through `proxy` if the test has one.

    Keywords override its variables, and None unsets one. It waits for readiness unless
    `ready=False`.
    """

    def start(*arguments, ready=True, **overrides):
        variables = database.settings | {
            "KAFKA_BROKERS": kafka.brokers,
            "KAFKA_TOPICS": topic,
            "KAFKA_GROUP_ID": group,
            "HISTORY_WORKERS": 1,
        }
        if "proxy" in request.fixturenames:
            variables["TDENGINE_URL"] = request.getfixturevalue("proxy").url
        worker = launch_worker(*arguments, **variables | overrides)
        return worker.wait_until_ready() if ready else worker

    return start
