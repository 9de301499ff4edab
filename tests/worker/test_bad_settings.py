"""A bad setting stops the start with one line that names it."""

import socket

import pytest

from tests.harness.ports import LOOPBACK, free_port
from tests.harness.worker import run_command


def refusal(**overrides):
    unused = f"{LOOPBACK}:{free_port()}"
    variables = {
        "KAFKA_BROKERS": unused,
        "KAFKA_TOPICS": "frames",
        "KAFKA_GROUP_ID": "writers",
        "TDENGINE_URL": f"ws://{unused}",
        "TDENGINE_DATABASE": "vehicle",
        "HISTORY_METRICS_ADDRESS": f"{LOOPBACK}:{free_port()}",
    }
    result = run_command("run", timeout=60, **variables | overrides)
    assert result.returncode != 0
    [line] = (result.stdout + result.stderr).splitlines()
    return line


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("KAFKA_GROUP_ID", None),
        ("HISTORY_BATCH_SIZE", "many"),
        ("TDENGINE_DATABASE", "a`; DROP DATABASE b"),
    ],
)
def test_the_line_names_the_variable(name, value):
    assert name in refusal(**{name: value})


def test_a_url_with_credentials_is_refused_and_not_repeated():
    line = refusal(TDENGINE_URL=f"ws://root:hunter2@{LOOPBACK}:{free_port()}")
    assert "TDENGINE_URL" in line
    assert "hunter2" not in line


def test_a_missing_password_file_is_named(tmp_path):
    assert str(tmp_path / "absent") in refusal(TDENGINE_PASSWORD_FILE=tmp_path / "absent")


def test_a_metrics_port_in_use_is_named():
    with socket.create_server((LOOPBACK, 0)) as taken:
        address = f"{LOOPBACK}:{taken.getsockname()[1]}"
        assert "HISTORY_METRICS_ADDRESS" in refusal(HISTORY_METRICS_ADDRESS=address)
