"""TLS and logins, to Kafka and to TDengine. No password shows anywhere."""

from urllib.parse import quote

import pytest

from tests.harness.certificates import Certificates
from tests.harness.kafka_broker import SASL_PASSWORD, SASL_USER
from tests.harness.ports import LOOPBACK
from tests.harness.proxy import StoreProxy
from tests.harness.worker import run_command
from tests.worker.envelopes import envelopes, fresh
from tests.worker.stored import assert_stored_once

# Both have the characters that would end the password's part of a URL.
STORE_PASSWORD = "Ri9ht@:?#%41"
WRONG_PASSWORD = "Wr0ng@:?#%41"


def assert_hidden(worker, *passwords):
    shown = "\n".join([worker.output, worker.get("/metrics")[1], worker.get("/readyz")[1]])
    assert "vehicle_history_" in shown
    for password in passwords:
        assert password not in shown
        assert quote(password, safe="") not in shown


@pytest.fixture
def start_on(start_worker, kafka):
    """Starts a talkative worker on one of Kafka's listeners, with the settings that it needs."""

    def start(listener, mechanism=None, **overrides):
        files = kafka.certificates
        variables = {"KAFKA_BROKERS": kafka.address(listener), "HISTORY_LOG_LEVEL": "debug"}
        if listener != "SASL_PLAINTEXT":
            variables["KAFKA_TLS_CA_FILE"] = files.ca
        if listener == "MUTUAL_TLS":
            variables["KAFKA_TLS_CERT_FILE"] = files.client_cert
            variables["KAFKA_TLS_KEY_FILE"] = files.client_key
        if mechanism:
            variables["KAFKA_SASL_MECHANISM"] = mechanism
            variables["KAFKA_SASL_USERNAME"] = SASL_USER
            variables["KAFKA_SASL_PASSWORD"] = SASL_PASSWORD
        return start_worker(**variables | overrides)

    return start


@pytest.fixture
def store_user(tdengine):
    name = fresh("user_")
    tdengine.query(f"CREATE USER {name} PASS '{STORE_PASSWORD}'")
    yield name
    tdengine.query(f"DROP USER {name}")


@pytest.mark.parametrize(
    ("listener", "mechanism"),
    [("SSL", None), ("MUTUAL_TLS", None), ("SASL_SSL", "SCRAM-SHA-256")],
)
def test_kafka_over_tls(start_on, database, store, listener, mechanism):
    worker = start_on(listener, mechanism)
    messages = envelopes(3)
    store(messages)
    assert_stored_once(database, messages)
    assert_hidden(worker, SASL_PASSWORD)


@pytest.mark.parametrize(
    ("listener", "mechanism"), [("SASL_PLAINTEXT", "PLAIN"), ("SASL_SSL", "SCRAM-SHA-512")]
)
def test_a_wrong_kafka_password_is_named_and_mended_through_its_file(
    start_on, database, store, tmp_path, listener, mechanism
):
    file = tmp_path / "password"
    file.write_text(WRONG_PASSWORD)
    worker = start_on(
        listener, mechanism, KAFKA_SASL_PASSWORD=None, KAFKA_SASL_PASSWORD_FILE=file, ready=False
    )
    assert "KAFKA_SASL_PASSWORD" in worker.wait_until_unready("SourceMisconfigured")
    assert worker.healthy
    assert_hidden(worker, WRONG_PASSWORD)

    file.write_text(f"{SASL_PASSWORD}\n")
    messages = envelopes(3)
    store(messages)
    assert_stored_once(database, messages)
    assert_hidden(worker, WRONG_PASSWORD, SASL_PASSWORD)


def test_a_broker_with_an_untrusted_certificate_is_refused(start_on, tmp_path):
    worker = start_on("SSL", KAFKA_TLS_CA_FILE=Certificates(tmp_path).ca, ready=False)
    assert "KAFKA_TLS_CA_FILE" in worker.wait_until_unready("SourceMisconfigured")


def test_a_wrong_store_password_is_named_and_mended_through_its_file(
    store_user, start_worker, kafka, topic, group, database, send, tmp_path
):
    file = tmp_path / "password"
    file.write_text(WRONG_PASSWORD)
    database.create()
    messages = envelopes(3)
    send(messages)
    login = {"TDENGINE_USER": store_user, "TDENGINE_PASSWORD": None, "TDENGINE_PASSWORD_FILE": file}
    worker = start_worker(**login, HISTORY_LOG_LEVEL="debug", ready=False)
    assert "TDENGINE_PASSWORD" in worker.wait_until_unready("AuthenticationFailed")
    assert worker.healthy
    assert kafka.committed(group, topic) == {0: 0}
    assert_hidden(worker, WRONG_PASSWORD)

    file.write_text(f"{STORE_PASSWORD}\n")
    kafka.wait_until_committed(group, topic)
    assert_stored_once(database, messages)
    assert_hidden(worker, WRONG_PASSWORD, STORE_PASSWORD)


def test_wss(start_worker, tdengine, database, store, tmp_path):
    certificates = Certificates(tmp_path)
    with StoreProxy(tdengine.url, certificates) as tls:
        start_worker(TDENGINE_URL=tls.url, SSL_CERT_FILE=certificates.ca)
        messages = envelopes(3)
        store(messages)
    assert_stored_once(database, messages)


@pytest.mark.parametrize(
    ("name", "authorities", "words"),
    [
        (LOOPBACK, None, "SSL_CERT_FILE"),
        (LOOPBACK, "other/ca.pem", "invalid peer certificate"),
        (LOOPBACK, "absent.pem", "no authorities"),
        ("elsewhere.test", "ca.pem", "not valid for name"),
    ],
    ids=["unknown to the system", "another authority", "no authority", "another name"],
)
def test_a_store_that_cannot_be_verified_gets_no_login(
    tdengine, database, tmp_path, name, authorities, words
):
    Certificates(tmp_path / "other")
    with StoreProxy(tdengine.url, Certificates(tmp_path, [name])) as tls:
        settings = database.settings | {"TDENGINE_URL": tls.url}
        file = authorities and tmp_path / authorities
        result = run_command("show", "--since", "1h", **settings, SSL_CERT_FILE=file)
        assert tls.statements() == []
    assert result.returncode == 1
    assert words in result.stderr
    assert database.server.password not in result.stderr
