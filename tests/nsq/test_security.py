"""TLS and AUTH."""

import pytest

from history_writer.errors import UserError
from tests.harness.certificates import Certificates
from tests.harness.nsq import AuthServer, Nsqd
from tests.harness.waiting import wait_for
from tests.nsq.consumer import numbered

SECRET = "s3cret & ünusual"


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="module")
def auth():
    with AuthServer({SECRET: ".*", "narrow": "^elsewhere$"}) as server:
        yield server


def test_mutual_tls_with_auth_reads_messages_and_lag(start_nsq, consume, certificates, auth):
    nsq = start_nsq(
        lookupds=1,
        certificates=certificates,
        tls_client_auth_policy="require-verify",
        auth_http_address=auth.address,
    )
    topic, node = nsq.create_topic(), nsq.nodes[0]
    settings = nsq.settings(topic) | {"NSQ_TLS_CA_FILE": certificates.ca, "NSQ_AUTH_SECRET": SECRET}
    assert "NSQ_TLS_CERT_FILE" in consume(settings).wait_for_problem("SourceMisconfigured")

    settings["NSQ_TLS_CERT_FILE"] = certificates.client_cert
    settings["NSQ_TLS_KEY_FILE"] = certificates.client_key
    consumer = consume(settings, stalled=True)
    node.publish(topic, numbered(500))
    wait_for(lambda: consumer.lag, 500)
    consumer.stalled = False
    node.wait_until_finished(topic)
    assert sorted(consumer.stored) == numbered(500)
    assert [(each["tls"], each["authed"]) for each in node.clients(topic)] == [(True, True)]

    consumer.stalled = True
    node.publish(topic, numbered(5))
    wait_for(lambda: consumer.pending, 5)
    consumer.close()
    assert node.channel_stats(topic)["depth"] == 5


def test_an_untrusted_certificate_is_refused(start_nsq, consume, certificates):
    nsq = start_nsq(certificates=certificates)
    topic = nsq.create_topic()
    consumer = consume(nsq.settings(topic) | {"NSQ_TLS": True})
    assert "NSQ_TLS_CA_FILE" in consumer.wait_for_problem("SourceMisconfigured")
    assert nsq.nodes[0].clients(topic) == []


def test_a_certificate_for_another_name_is_refused(stack, consume, certificates):
    node = Nsqd(tls_cert=certificates.client_cert, tls_key=certificates.client_key)
    topic = stack.enter_context(node).create_topic()
    settings = {"NSQ_NSQD": node.address, "NSQ_TOPICS": topic, "NSQ_CHANNEL": "history"}
    consumer = consume(settings | {"NSQ_TLS_CA_FILE": certificates.ca})
    assert "mismatch" in consumer.wait_for_problem("SourceMisconfigured")


def test_tls_on_one_side_only_is_named(start_nsq, consume, certificates):
    plain, strict = start_nsq(), start_nsq(certificates=certificates, tls_required="true")
    consumer = consume(plain.settings(plain.create_topic()) | {"NSQ_TLS": True})
    assert "offers no TLS" in consumer.wait_for_problem("SourceMisconfigured")
    consumer = consume(strict.settings(strict.create_topic()))
    assert "requires TLS" in consumer.wait_for_problem("SourceMisconfigured")


def test_a_secret_that_is_missing_or_grants_too_little_is_named(start_nsq, consume, auth):
    nsq = start_nsq(auth_http_address=auth.address)
    settings = nsq.settings(nsq.create_topic())
    assert "requires AUTH" in consume(settings).wait_for_problem("SourceMisconfigured")
    narrow = consume(settings | {"NSQ_AUTH_SECRET": "narrow"})
    assert "E_UNAUTHORIZED" in narrow.wait_for_problem("SourceMisconfigured")


def test_a_wrong_secret_is_not_shown_and_is_mended_through_its_file(
    start_nsq, consume, auth, logs, tmp_path
):
    nsq, file = start_nsq(auth_http_address=auth.address), tmp_path / "secret"
    topic = nsq.create_topic()
    settings = nsq.settings(topic) | {"NSQ_AUTH_SECRET_FILE": file}
    with pytest.raises(UserError, match="cannot read the secret"):
        consume(settings)

    file.write_text("stale-s3cret\n")
    consumer = consume(settings)
    message = consumer.wait_for_problem("SourceMisconfigured")
    assert "NSQ_AUTH_SECRET" in message
    file.write_text(f"{SECRET}\n")
    nsq.publish(topic, numbered(3))
    consumer.wait_for_stored(numbered(3))
    assert "s3cret" not in f"{message} {logs}"
