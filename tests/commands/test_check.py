import re

from tests.harness.ports import free_port


def findings(store, status, **settings):
    found = store.json("check", status=status, **settings)
    return {(x["status"], x["subject"]): x["message"] for x in found}


def test_a_sound_set_up_passes_and_nothing_changes(
    in_tdengine, kafka, topic, group, proxy, database
):
    kafka.produce(topic, [b"{}"] * 3)
    settings = {"KAFKA_BROKERS": kafka.brokers, "KAFKA_TOPICS": topic, "KAFKA_GROUP_ID": group}
    settings["TDENGINE_URL"] = proxy.url
    found = findings(in_tdengine, 0, **settings)
    assert {status for status, _ in found} == {"ok"}
    assert "a lag of 3" in found["ok", f"topic {topic}"]
    assert not proxy.statements("^(CREATE|ALTER|INSERT)")

    in_tdengine.json("ingest")
    assert ("ok", "rights") in findings(in_tdengine, 0, **settings)
    assert database.count("raw_frames") == 0
    assert kafka.committed(group, topic) == {0: 0}
    with proxy.fail("^INSERT", 0x2644):
        assert "grant the user" in findings(in_tdengine, 1, **settings)["error", "rights"]


def test_each_finding_has_its_remedy(in_tdengine, kafka, topic, group, database):
    database.create("PRECISION 'ns' KEEP 30")
    database.query("CREATE STABLE locations (ts TIMESTAMP, v INT) TAGS (t INT)")
    kafka.produce(topic, [b"{}"] * 5)
    kafka.reset_group(group, topic, {0: 1})
    kafka.delete_records(topic, {0: 4})
    broker = {"KAFKA_BROKERS": kafka.brokers, "KAFKA_GROUP_ID": group}
    found = findings(in_tdengine, 1, **broker, KAFKA_TOPICS=f"{topic},typo")
    assert found["warning", f"topic {topic}"].startswith("3 messages were deleted")
    assert "check KAFKA_TOPICS" in found["error", "topic typo"]
    assert (found["ok", "precision"], found["ok", "keep"][:7]) == ("ns", "30 days")
    assert "WAL_LEVEL 2 WAL_FSYNC_PERIOD 0" in found["warning", "durability"]
    assert re.search("locations lacks the column event_key.*alter it", found["error", "schema"])


def test_a_dead_broker_and_a_wrong_password_are_both_reported(in_tdengine):
    broker = {
        "KAFKA_BROKERS": f"127.0.0.1:{free_port()}",
        "KAFKA_TOPICS": "t",
        "KAFKA_GROUP_ID": "g",
    }
    found = findings(in_tdengine, 1, **broker, TDENGINE_PASSWORD="Wrong-secret1")
    assert "check KAFKA_BROKERS" in found["error", "brokers"]
    assert "TDENGINE_PASSWORD" in found["error", "server"]
    assert "Wrong-secret1" not in str(found)
