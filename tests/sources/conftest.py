import json

import pytest

from tests.harness.proxy import StoreProxy
from tests.harness.waiting import wait_for
from tests.sources.brokers import two_part_topic
from tests.worker.envelopes import encoded


class Deployment:
    """Workers between one topic and one database. Tests leave the topic acknowledged."""

    def __init__(self, topic, database, proxy, tuning_file, launch):
        self.topic, self.database, self.proxy = topic, database, proxy
        self.settings = topic.settings | database.settings
        self.settings |= {
            "TDENGINE_URL": proxy.url,
            "HISTORY_WRITERS": 1,
            "HISTORY_TUNING_FILE": tuning_file,
            "HISTORY_OPERATION_TIMEOUT_MS": 120_000,  # a statement that a test holds just waits
            "HISTORY_SHUTDOWN_TIMEOUT_MS": 20_000,
        }
        self._tuning_file, self._launch = tuning_file, launch
        tuning_file.write_text("{}")
        self.workers = []

    @property
    def worker(self):
        """The oldest that still runs, or else a new one."""
        running = [worker for worker in self.workers if worker.running]
        return running[0] if running else self.add_worker()

    def add_worker(self, **overrides):
        self.workers.append(self._launch(**self.settings | overrides))
        return self.workers[-1].wait_until_ready()

    def send(self, messages):
        self.topic.publish([encoded(message) for message in messages])

    def store(self, messages):
        self.send(messages)
        self.topic.wait_until_acknowledged()

    def tune(self, size, **tuning):
        """Set the batch size, or with a size of 1 single mode."""
        tuning |= {"mode": "single"} if size == 1 else {"batch_size": size}
        self._tuning_file.write_text(json.dumps(tuning))
        self.wait_for_metric("active_batch_size", size)

    def wait_for_metric(self, name, value):
        wait_for(lambda: self.worker.metric(name), value, name)


@pytest.fixture(scope="module", params=["kafka", "nsq"])
def module_deployment(request, tdengine, tmp_path_factory, launch_module_worker):
    tuning_file = tmp_path_factory.mktemp("contract") / "tuning.json"
    with (
        two_part_topic(request.param, request) as topic,
        tdengine.database() as database,
        StoreProxy(tdengine.url, record=False) as proxy,
    ):
        deployment = Deployment(topic, database, proxy, tuning_file, launch_module_worker)
        yield deployment
        for worker in deployment.workers:
            worker.kill()


@pytest.fixture
def deployment(module_deployment):
    module_deployment.worker.wait_until_ready()
    module_deployment.topic.wait_until_acknowledged()
    return module_deployment
