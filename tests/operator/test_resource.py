"""The model, and the files that are generated from it."""

import pytest

from history_operator.duration import milliseconds, spell
from history_operator.resource import crd, generated
from history_operator.resource.spec import parse_spec
from history_writer.errors import UserError
from tests.harness.process import CHECKOUT
from tests.operator.writer import NOWHERE

FILES = generated.files()


@pytest.mark.parametrize("path", FILES, ids=str)
def test_the_generated_files_match_the_model(path):
    assert (CHECKOUT / path).read_text() == FILES[path], f"run `{generated.COMMAND}`"


def test_every_field_has_a_description():
    def undescribed(node, path):
        for name, field in node.get("items", node).get("properties", {}).items():
            if not field.get("description"):
                yield f"{path}.{name}"
            yield from undescribed(field, f"{path}.{name}")

    assert list(undescribed(crd.schema(), "")) == []


@pytest.mark.parametrize(
    ("text", "value"), [("0s", 0), ("100ms", 100), ("1.5s", 1500), ("1m30s", 90_000), ("2h", 7.2e6)]
)
def test_durations_are_read_and_written(text, value):
    assert milliseconds(text) == value
    assert milliseconds(spell(int(value))) == value


@pytest.mark.parametrize("text", ["", "100", "2 m", "-1s", "1d", "1s\n"])
def test_a_bad_duration_is_refused(text):
    with pytest.raises(ValueError, match="a duration with a unit"):
        milliseconds(text)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"timezone": "../../etc/passwd"}, "spec.timezone: must be an IANA zone"),
        ({"mapping": {"tables": {"frame": {}}}}, "tables has the unknown key 'frame'"),
        (
            {"source": {"kafka": {"brokers": ["kafka:99999"], "topics": ["a"]}}},
            "spec.source.kafka.brokers.0: must be host:port",
        ),
        (
            {"tdengine": {"url": "ws://tdengine:99999", "database": "a"}},
            "spec.tdengine.url: has a bad host or port",
        ),
    ],
)
def test_what_the_api_server_cannot_check_is_named_by_its_field(spec, message):
    with pytest.raises(UserError, match=message):
        parse_spec(NOWHERE | spec)


def test_a_password_in_a_url_is_not_repeated():
    with pytest.raises(UserError) as caught:
        parse_spec(NOWHERE | {"tdengine": {"url": "ws://root:hunter2@db:6041", "database": "a"}})
    assert "hunter2" not in str(caught.value)
