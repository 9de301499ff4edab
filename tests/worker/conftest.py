import pytest

from tests.harness.proxy import StoreProxy
from tests.worker.envelopes import encoded
from tests.worker.rig import Rig


@pytest.fixture(scope="module")
def module_rig(kafka, tdengine, tmp_path_factory, launch_module_worker):
    tuning_file = tmp_path_factory.mktemp("rig") / "tuning.json"
    with tdengine.database() as database, StoreProxy(tdengine.url) as proxy:
        rig = Rig(kafka, database, proxy, tuning_file, launch_module_worker)
        with rig.worker:
            yield rig


@pytest.fixture
def rig(module_rig):
    module_rig.begin()
    return module_rig


@pytest.fixture
def send(kafka, topic):
    """Publishes envelopes or bytes to `topic`."""
    return lambda messages, **options: kafka.produce(topic, map(encoded, messages), **options)


@pytest.fixture
def store(kafka, topic, group, send):
    """As `send`, and waits for `group` to commit them."""

    def send_and_wait(messages, **options):
        send(messages, **options)
        kafka.wait_until_committed(group, topic)

    return send_and_wait
