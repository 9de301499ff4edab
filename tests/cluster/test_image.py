"""The Dockerfile builds, and both commands do their work inside it."""

import json
import tempfile
import time
from pathlib import Path

import pytest

from history_writer.fleet import Fleet
from tests.harness.cluster.api import write_kubeconfig
from tests.harness.cluster.podman import Podman
from tests.harness.ports import LOOPBACK, free_port
from tests.harness.worker import Metrics, http_get

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1200)]

IMAGE = "localhost/history-writer"


@pytest.fixture(scope="module")
def podman():
    # A short path: podman refuses a state directory of more than 50 characters.
    with tempfile.TemporaryDirectory() as directory, Podman(Path(directory)) as podman:
        podman.build(IMAGE)
        yield podman


def test_the_user_is_numeric_and_not_root(podman):
    [image] = json.loads(podman("image", "inspect", IMAGE))

    assert image["Config"]["User"] == "65532:65532"


def test_the_worker_stores_frames_and_stops_when_asked(podman, kafka, topic, group, database):
    kafka.produce(topic, [frame for _, frame in Fleet(10).frames(500, int(time.time() * 1000))])
    settings = database.settings | {
        "KAFKA_BROKERS": kafka.brokers,
        "KAFKA_TOPICS": topic,
        "KAFKA_GROUP_ID": group,
        "HISTORY_WORKERS": 1,
        "HISTORY_METRICS_ADDRESS": f"{LOOPBACK}:{free_port()}",
    }

    with podman.start(IMAGE, options=("--tmpfs", "/tmp"), **settings) as worker:
        worker.wait_until(lambda: kafka.lag(group, topic) == 0, "the frames to be stored")
        assert worker.stop() == 0, worker.output

    assert database.count("raw_frames") == 500


def test_the_operator_takes_the_lead(podman, cluster, release, tmp_path):
    release.install({"replicas": 0})
    account = release.user.rpartition(":")[2]
    token = cluster.api.token(account, release.namespace)
    config = write_kubeconfig(tmp_path / "kubeconfig", cluster.api.url, "/ca.crt", token)
    config.chmod(0o644)
    options = (f"--volume={config}:/kubeconfig:ro", f"--volume={cluster.api.ca_file}:/ca.crt:ro")
    address = f"{LOOPBACK}:{free_port()}"
    settings = {
        "KUBECONFIG": "/kubeconfig",
        "HISTORY_OPERATOR_ADDRESS": address,
        "HISTORY_OPERATOR_NAMESPACE": release.namespace,
        "HISTORY_OPERATOR_LEASE_NAME": release.name,
        "HISTORY_OPERATOR_WORKER_IMAGE": IMAGE,
    }

    def leads():
        return Metrics(http_get(f"http://{address}/metrics")[1])("history_operator_leader")

    try:
        with podman.start(
            IMAGE, "history-operator", "run", options=options, **settings
        ) as operator:
            operator.wait_until(leads, "the operator to lead")
            assert operator.stop() == 0, operator.output
    finally:
        release.install()
