"""From a spec to objects, and from those to the settings that a worker would load."""

import copy

import pytest

from history_operator import manifests
from history_operator.drift import belongs_to, satisfies
from history_operator.resource.spec import parse_spec
from history_operator.settings import OperatorSettings
from history_writer.mapping import parse_mapping
from history_writer.mapping.file import load_mapping
from history_writer.settings import (
    HistorySettings,
    KafkaSettings,
    NsqSettings,
    TDengineSettings,
    Tuning,
    load,
)
from tests.harness.cluster.environment import expand
from tests.operator.writer import NOWHERE

OWNER = manifests.Owner("north", "fleet", "uid-1")
OPERATOR = OperatorSettings(worker_image="image:1", namespace="system")
TLS = {"caSecret": "ca", "certificateSecret": "client"}
KAFKA = {
    "brokers": ["a:1", "[::1]:2"],
    "topics": ["x", "y"],
    "groupId": "$(POD_IP) $$ 车队",
    "sessionTimeout": "45s",
    "sasl": {"mechanism": "PLAIN", "username": "reader", "credentialsSecret": "login"},
    "tls": TLS,
}
NSQ = {
    "lookupd": ["a:1"],
    "nsqd": ["b:2"],
    "httpPort": 8080,
    "topics": ["x"],
    "channel": "history",
    "authSecret": "login",
    "requeueDelay": "2s",
    "maxAttempts": 9,
    "tls": TLS,
}
EVERYTHING = {
    "tdengine": {
        "url": "wss://db:443",
        "database": "vehicle",
        "user": "writer",
        "credentialsSecret": "login",
        "caSecret": "store-ca",
        "keepDays": 30,
        "replicas": 3,
        "vgroups": 8,
        "cacheModel": "both",
        "operationTimeout": "9s",
        "maxSqlBytes": 1_000_000,
    },
    "batch": {"wait": "1s", "locationSize": 77, "maxBytes": 4096},
    "format": "emqx-jt808",
    "topicFormats": {"x": "envelope"},
    "timezone": "Asia/Shanghai",
    "mapping": {
        "fields": {"protocol": {"value": "🚌 车"}, "speed_kmh": {"path": "v", "scale": 1e-6}}
    },
    "writers": 4,
    "shutdownTimeout": "1m",
    "logLevel": "debug",
}
# A resource holds no credential: it reaches these through their `_file` twins.
INLINE_SECRETS = {"password", "sasl_password", "auth_secret"}


def build(owner=OWNER, operator=OPERATOR, mode="batch", size=100, **spec):
    objects = manifests.build(owner, parse_spec(NOWHERE | spec), operator, mode, size)
    return {each["kind"]: each for each in objects}


def pod(objects):
    return objects["Deployment"]["spec"]["template"]["spec"]


@pytest.fixture
def loaded(monkeypatch):
    """One section of settings, as a worker in the pod would load it."""

    def loaded(section, objects):
        for variable in pod(objects)["containers"][0]["env"][1:]:
            monkeypatch.setenv(variable["name"], expand(variable["value"], {"POD_IP": "10.0.0.7"}))
        return load(section)

    return loaded


@pytest.mark.parametrize(
    ("section", "source"),
    [
        (HistorySettings, {"kafka": KAFKA}),
        (TDengineSettings, {"kafka": KAFKA}),
        (KafkaSettings, {"kafka": KAFKA}),
        (NsqSettings, {"nsq": NSQ}),
    ],
)
def test_every_setting_of_the_worker_is_reachable(loaded, section, source):
    objects = build(mode="single", size=1, source=source, **EVERYTHING)
    values = loaded(section, objects).model_dump()
    if section is HistorySettings:
        values |= Tuning.model_validate_json(
            objects["ConfigMap"]["data"]["tuning.json"]
        ).model_dump()
    untouched = {
        name for name, field in section.model_fields.items() if values[name] == field.default
    }
    assert untouched <= INLINE_SECRETS


def test_values_arrive_as_they_were_written(loaded):
    objects = build(source={"kafka": KAFKA}, **EVERYTHING)
    kafka, history = loaded(KafkaSettings, objects), loaded(HistorySettings, objects)
    assert (kafka.group_id, kafka.brokers) == (KAFKA["groupId"], KAFKA["brokers"])
    assert (kafka.session_timeout_ms, history.operation_timeout_ms) == (45_000, 9000)
    assert (history.workers, history.topic_formats) == (1, {"x": "envelope"})
    assert history.metrics_address == "[10.0.0.7]:9464"


def test_the_worker_reads_the_mapping_that_was_checked(tmp_path):
    file = tmp_path / "mapping.json"
    file.write_text(build(mapping=EVERYTHING["mapping"])["ConfigMap"]["data"]["mapping.json"])
    assert load_mapping(file) == parse_mapping(EVERYTHING["mapping"])


def test_two_resources_never_share_a_group_or_channel_by_default(loaded):
    assert loaded(KafkaSettings, build()).group_id == "north.fleet"
    source = {"nsq": {"nsqd": ["a:1"], "topics": ["x"]}}
    owners = [manifests.Owner("n" * 63, name, "uid") for name in ("one", "two")]
    channels = {loaded(NsqSettings, build(owner, source=source)).channel for owner in owners}
    assert len(channels) == 2


def test_only_our_own_keys_of_a_secret_are_mounted(loaded):
    objects = build(source={"kafka": KAFKA}, **EVERYTHING)
    mounts = {m["name"]: m["mountPath"] for m in pod(objects)["containers"][0]["volumeMounts"]}
    files = {
        f"{mounts[volume['name']]}/{item['path']}": (volume["secret"]["secretName"], item["key"])
        for volume in pod(objects)["volumes"]
        if "secret" in volume
        for item in volume["secret"]["items"]
    }
    kafka, store = loaded(KafkaSettings, objects), loaded(TDengineSettings, objects)
    variables = {each["name"]: each.get("value") for each in pod(objects)["containers"][0]["env"]}
    assert files == {
        variables["SSL_CERT_FILE"]: ("store-ca", "tdengine-ca.crt"),
        str(store.password_file): ("login", "tdengine-password"),
        str(kafka.sasl_password_file): ("login", "kafka-password"),
        str(kafka.tls_ca_file): ("ca", "kafka-ca.crt"),
        str(kafka.tls_cert_file): ("client", "kafka-tls.crt"),
        str(kafka.tls_key_file): ("client", "kafka-tls.key"),
    }


def test_an_empty_tls_block_turns_tls_on(loaded):
    source = {"kafka": NOWHERE["source"]["kafka"] | {"tls": {}}}
    assert loaded(KafkaSettings, build(source=source)).uses_tls


@pytest.mark.parametrize(
    ("change", "touched"),
    [
        ({"size": 500}, {"ConfigMap"}),
        ({"mode": "single", "size": 1}, {"ConfigMap"}),
        ({"batch": EVERYTHING["batch"]}, {"ConfigMap"}),
        ({"rollout": {"paused": True, "interval": "1m"}}, set()),
        ({"logLevel": "debug"}, {"Deployment"}),
    ],
)
def test_batch_settings_leave_the_pods_alone(change, touched):
    before, after = build(), build(**change)
    assert {kind for kind in before if before[kind] != after[kind]} == touched


def test_a_new_mapping_replaces_the_pods():
    first, second = (build(mapping={"fields": {"vehicle_id": path}}) for path in ("vin", "plate"))
    assert first["Deployment"]["spec"]["template"] != second["Deployment"]["spec"]["template"]


def test_the_pod_is_confined_and_has_time_to_flush():
    spec = pod(build(shutdownTimeout="90500ms"))
    assert spec["terminationGracePeriodSeconds"] > 91
    assert spec["automountServiceAccountToken"] is False
    assert spec["containers"][0]["securityContext"]["readOnlyRootFilesystem"] is True


def test_the_installer_chooses_the_image_and_the_default_resources(monkeypatch):
    assert pod(build())["containers"][0]["resources"] == {
        "requests": {"cpu": "250m", "memory": "192Mi"},
        "limits": {"memory": "384Mi"},
    }
    monkeypatch.setenv("HISTORY_OPERATOR_WORKER_RESOURCES", '{"limits": {"cpu": 0.5}}')
    monkeypatch.setenv("HISTORY_OPERATOR_WORKER_PULL_SECRETS", "one,two")
    operator = load(OperatorSettings, worker_image="image:2", namespace="system")
    spec = pod(build(operator=operator))
    assert spec["containers"][0]["image"] == "image:2"
    assert spec["containers"][0]["resources"] == {"limits": {"cpu": "0.5"}}
    assert spec["imagePullSecrets"] == [{"name": "one"}, {"name": "two"}]
    own = {"requests": {"memory": "1Gi"}}
    assert pod(build(operator=operator, resources=own))["containers"][0]["resources"] == own


@pytest.mark.parametrize(
    ("edit", "is_drift"),
    [
        (lambda pod: pod.update(dnsPolicy="ClusterFirst"), False),
        (lambda pod: pod["containers"].insert(0, {"name": "sidecar"}), False),
        (lambda pod: pod["containers"][0]["resources"]["requests"].update(cpu="0.25"), False),
        (lambda pod: pod["containers"][0]["resources"]["requests"].update(cpu="1"), True),
        (lambda pod: pod["containers"][0]["command"].append("--sqlite=x"), True),
        (lambda pod: pod["containers"][0]["env"].pop(), True),
        (lambda pod: pod.pop("automountServiceAccountToken"), True),
    ],
)
def test_drift_is_a_change_to_what_was_applied(edit, is_drift):
    wanted = build()
    live = copy.deepcopy(wanted)
    edit(pod(live))
    assert satisfies(live["Deployment"], wanted["Deployment"]) is not is_drift


def test_only_what_a_writer_of_that_name_made_is_adopted():
    ours = build(manifests.Owner("north", "fleet", "an-earlier-uid"))["Service"]["metadata"]
    other = ours["ownerReferences"][0] | {"apiVersion": "example.com/v1"}
    assert belongs_to({"metadata": ours}, OWNER)
    assert belongs_to({"metadata": {"labels": ours["labels"]}}, OWNER)
    assert not belongs_to({"metadata": ours | {"ownerReferences": [other]}}, OWNER)
    assert not belongs_to({"metadata": {"labels": {"app": "theirs"}}}, OWNER)
