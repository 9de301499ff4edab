"""What the real API server makes of the CRD."""

import re

import pytest

from history_operator.resource.spec import parse_spec
from tests.harness.cluster.api import ApiError
from tests.harness.cluster.cluster import CommandFailed
from tests.operator.writer import NOWHERE, manifest

KAFKA, STORE = NOWHERE["source"]["kafka"], NOWHERE["tdengine"]
NSQ = {"lookupd": ["lookupd.invalid:4161"], "topics": ["frames"]}


@pytest.fixture
def dry_run(cluster, release):
    def create(resource):
        path = "/apis/historywriter.io/v1alpha1/namespaces/default/historywriters"
        query = {"dryRun": "All", "fieldValidation": "Strict"}
        return cluster.api.request("POST", path, json=resource, params=query).json()

    return create


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"source": {}}, "set exactly one of kafka and nsq"),
        ({"source": {"kafka": KAFKA, "nsq": NSQ}}, "set exactly one of kafka and nsq"),
        ({"source": {"nsq": {"topics": ["frames"]}}}, "set lookupd or nsqd"),
        ({"source": {"kafka": KAFKA | {"brokers": ["kafka"]}}}, "must be one host:port"),
        ({"source": {"kafka": KAFKA | {"brokers": ["a:1,b:2"]}}}, "must be one host:port"),
        ({"source": {"kafka": KAFKA | {"topics": ["a,b"]}}}, "must be letters, digits"),
        ({"source": {"kafka": KAFKA | {"topics": []}}}, "at least 1 items"),
        ({"source": {"kafka": KAFKA | {"sasl": {"mechanism": "PLAIN"}}}}, "username: Required"),
        ({"tdengine": STORE | {"url": "http://tdengine:6041"}}, "must look like ws://host:6041"),
        ({"tdengine": STORE | {"url": "ws://root:pw@tdengine:6041"}}, "with no credentials"),
        ({"tdengine": STORE | {"database": "a; DROP"}}, "must be letters, digits and '_'"),
        ({"tdengine": STORE | {"credentialsSecret": "other/secret"}}, "the name of a Secret"),
        ({"workers": -1}, "greater than or equal to 0"),
        ({"batch": {"size": 10_001}}, "less than or equal to 10000"),
        ({"batch": {"wait": "100"}}, "a duration with a unit"),
        ({"batch": {"wait": "2m"}}, "from 0s to 1m"),
        ({"rollout": {"interval": "1s"}}, "from 3s to 24h"),
        ({"rollout": {"steps": [200, 100]}}, "larger than the one before"),
        ({"rollout": {"steps": [100, 100]}}, "larger than the one before"),
        ({"rollout": {"stage": "auto"}}, "supported values"),
        ({"topicFormats": {"frame": "emqx-jt808"}}, "a topic that the source does not read"),
        ({"podLabels": {"historywriter.io/writer": "other"}}, "these labels are set for you"),
        ({"podLabels": {"a team": "maps"}}, "every key must be a label name"),
        ({"resources": {"limits": {"memory": "1GB"}}}, "spec.resources.limits.memory"),
        ({"image": "mine"}, "unknown field"),
        ({"serviceAccountName": "admin"}, "unknown field"),
        ({"tdengine": STORE | {"passwordKey": "token"}}, "unknown field"),
    ],
)
def test_an_invalid_spec_is_refused_in_plain_words(dry_run, spec, message):
    with pytest.raises(ApiError, match=re.escape(message)):
        dry_run(manifest(**spec))


@pytest.mark.parametrize("name", ["north.fleet", "1st", "f" * 51])
def test_a_name_that_no_service_could_have_is_refused(dry_run, name):
    with pytest.raises(ApiError, match="the name must start with a letter"):
        dry_run(manifest(name))


def test_kubectl_apply_prints_the_message(cluster, release):
    with pytest.raises(CommandFailed, match="each step must be larger than the one before"):
        cluster.apply(manifest(rollout={"steps": [500, 100]}), "default")


@pytest.mark.parametrize("source", [{"kafka": KAFKA}, {"nsq": NSQ}])
def test_the_server_fills_in_the_defaults_of_the_model(dry_run, source):
    resource = manifest(source=source)
    stored = dry_run(resource)["spec"]
    assert stored == parse_spec(resource["spec"]).document()
    assert (stored["workers"], stored["batch"]["size"], stored["batch"]["wait"]) == (
        3,
        500,
        "100ms",
    )
    assert stored["rollout"] == {
        "stage": "Auto",
        "steps": [100, 200, 350, 500],
        "interval": "2m",
        "maxFlushLatency": "500ms",
        "paused": False,
    }
