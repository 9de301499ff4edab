"""The distribution works where a user puts it, with the versions that pip chooses."""

import json
import subprocess
import sys

import pytest

from tests.harness.install import run_quietly
from tests.harness.process import CHECKOUT, clean_environment

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def built_wheel(pip, directory):
    run_quietly(pip, "wheel", "--no-deps", "--wheel-dir", directory, CHECKOUT)
    [wheel] = directory.glob("*.whl")
    return wheel


def git_url(*_):
    """This is the last commit, whatever the working tree holds."""
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.parametrize("distribution", [built_wheel, git_url])
def test_an_install_runs_the_demo_outside_the_checkout(distribution, tmp_path):
    programs = tmp_path / "venv" / "bin"
    run_quietly(sys.executable, "-m", "venv", programs.parent)
    run_quietly(programs / "pip", "install", distribution(programs / "pip", tmp_path))

    elsewhere = {"cwd": tmp_path, "env": clean_environment(PYTHONPATH=None)}
    where = "import history_writer; print(history_writer.__file__)"
    assert run_quietly(programs / "python", "-c", where, **elsewhere).startswith(str(tmp_path))
    assert "simulate" in run_quietly(programs / "history-operator", "--help", **elsewhere)

    command = [programs / "history-writer", "demo", "--json"]
    demo = subprocess.run(command, capture_output=True, text=True, timeout=120, **elsewhere)
    assert demo.returncode == 0, demo.stderr
    tallies = json.loads(demo.stdout)
    assert tallies.keys() == {"raw_frames", "locations", "dead_letters"}
    assert all(tally["stored"] == tally["expected"] > 0 for tally in tallies.values())
