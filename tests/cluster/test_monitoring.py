"""A real Prometheus scrapes real workers and the operator, as the chart's PodMonitors say."""

import json
import math
import re
import time

import pytest
import yaml

from history_operator.names import WRITER_LABEL
from history_writer.fleet import Fleet
from tests.harness.cluster.container import TOKEN_MOUNT
from tests.harness.cluster.prometheus import Prometheus, scrape_job
from tests.harness.cluster.release import CHART, render
from tests.harness.kafka_broker import SASL_PASSWORD, SASL_USER
from tests.harness.process import CHECKOUT
from tests.harness.waiting import wait_for

DASHBOARD = json.loads((CHART / "files/dashboard.json").read_text())
ALERTS = yaml.safe_load((CHART / "files/alerts.yaml").read_text())


@pytest.fixture(scope="module")
def namespace(cluster, release):
    name = cluster.create_namespace()
    yield name
    cluster.discard_namespace(name)


@pytest.fixture(scope="module")
def prometheus(release, workers, tmp_path_factory):
    directory = tmp_path_factory.mktemp("prometheus")
    values = {"podMonitor": {"enabled": True, "interval": "1s"}}
    objects = render(values, directory, "--namespace", release.namespace)
    monitors = [each for each in objects if each["kind"] == "PodMonitor"]
    jobs = [scrape_job(each, workers + release.pods()) for each in monitors]
    with Prometheus(jobs, directory) as server:
        yield server


@pytest.fixture(scope="module")
def topic(kafka):
    return kafka.create_topic(partitions=2)


@pytest.fixture(scope="module")
def workers(cluster, namespace, kafka, topic, tdengine):
    """The pods of the SASL and TLS example, with the addresses and names of the test's servers."""
    writer = yaml.safe_load((CHECKOUT / "examples/sasl-tls.yaml").read_text())
    source = writer["spec"]["source"]["kafka"]
    source |= {"brokers": [kafka.address("SASL_SSL")], "topics": [topic]}
    source["sasl"]["username"] = SASL_USER
    keys = {"kafka-password": SASL_PASSWORD, "kafka-ca.crt": kafka.certificates.ca.read_text()}
    cluster.put_secret("kafka", namespace, keys)
    cluster.put_secret("tdengine", namespace, {"tdengine-password": tdengine.password})
    with tdengine.database() as database:
        store = {"url": tdengine.url, "user": tdengine.user, "database": database.name}
        writer["spec"]["tdengine"] |= store
        writer["spec"] |= {"workers": 2, "writers": 1}
        cluster.apply(writer, namespace)
        yield cluster.wait_for_pods(namespace, 2, WRITER_LABEL)
        cluster.kubelet.abandon(namespace)


@pytest.fixture
def unanswered(prometheus, kafka, topic):
    """A function that adds traffic, with a dead letter, and lists the queries with no data."""
    fleet = Fleet(vehicles=10)

    def check(queries):
        frames = [frame for _, frame in fleet.frames(20, int(time.time() * 1000))]
        kafka.produce(topic, [*frames, b"not JSON"])
        found = {query: [value for _, value in prometheus.query(query)] for query in queries}
        return [query for query, values in found.items() if all(map(math.isnan, values))]

    return check


def test_every_dashboard_query_returns_data(unanswered, namespace):
    variables = {
        "$namespace": namespace,
        "$writer": "secure-fleet",
        "$__rate_interval": "1m",
        "$__range": "3h",
    }
    queries = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]
    for variable in DASHBOARD["templating"]["list"]:
        if found := re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]):
            queries.append(f'{found[1]} and on ({found[2]}) up{{{found[2]}!=""}}')
    queries = [re.sub(r"\$\w+", lambda name: variables[name[0]], query) for query in queries]

    wait_for(lambda: unanswered(queries), [], "the queries with no data", interval=1)


def test_every_series_that_an_alert_reads_exists(unanswered):
    expressions = " ".join(rule["expr"] for group in ALERTS["groups"] for rule in group["rules"])
    pattern = r"(?:vehicle_history|history_operator)_\w+(?:\{[^}]*\})?"
    selectors = set(re.findall(pattern, expressions))
    assert len(selectors) > 10

    wait_for(lambda: unanswered(selectors), [], "the series that are missing", interval=1)


def test_workers_are_admitted_as_restricted_and_get_no_token(cluster, namespace, workers, release):
    label = "pod-security.kubernetes.io/enforce=restricted"
    for name in (namespace, release.namespace):
        cluster.kubectl("label", "ns", name, label, "--dry-run=server", "--warnings-as-errors")
    for pod in workers:
        mounts = pod["spec"]["containers"][0]["volumeMounts"]
        assert TOKEN_MOUNT not in [mount["mountPath"] for mount in mounts]
        assert "serviceAccountToken" not in json.dumps(pod["spec"]["volumes"])
    assert cluster.kubelet.path(release.pods()[0], f"{TOKEN_MOUNT}/token").read_text()
