"""The benchmark's arithmetic, its results file and its page."""

import json
import struct
import subprocess
import sys
from types import SimpleNamespace

import pytest

from benchmarks import __main__ as command
from benchmarks import report, results, tables, timeline
from benchmarks.race import figures, typical
from benchmarks.usage import cpu_seconds
from tests.harness.kafka import Message


def run(seconds=1, main=0, flush=0):
    cpu = {"main": main, "children": 2, "adapter": 3, "taosd": 4, "flush": flush}
    return figures(1_000_000, seconds, cpu)


def test_a_typical_run_has_medians_but_counts_every_flush():
    found = typical([run(1, main=1), run(2, main=50), run(10, main=2, flush=30)])
    assert found["frames_per_s"] == 500_000
    assert (found["worker_us"], found["server_us"], found["total_us"]) == (4, 17, 21)


def test_each_ratio_points_the_way_that_its_target_does():
    contenders = {
        "batch 500": {"frames_per_s": 1000, "worker_us": 12, "total_us": 40},
        "peer": {"total_us": 100},
        "single": {"frames_per_s": 20},
        "per table": {"frames_per_s": 100},
        "consume": {"worker_us": 3},
    }
    assert results.ratios(contenders) == {
        "peer_total_cpu": 2.5,
        "single_throughput": 50,
        "per_table_throughput": 10,
        "worker_cpu_over_consume": 4,
    }


def test_the_baseline_is_not_passed_off_as_the_peer():
    found = results.ratios({"batch 500": {"total_us": 40}, "baseline": {"total_us": 120}})
    assert (found["peer_total_cpu"], found["baseline_total_cpu"]) == (None, 3)


@pytest.mark.parametrize(
    ("value", "bound", "verdict"),
    [
        (2, {"least": 2}, "met"),
        (1.999, {"least": 2}, "**missed**"),
        (6, {"most": 6}, "met"),
        (6.001, {"most": 6}, "**missed**"),
        (None, {"most": 6}, "not measured"),
    ],
)
def test_a_target_gets_its_verdict(value, bound, verdict):
    assert tables.target("a figure", value, **bound)[-1] == verdict


def test_a_failing_section_loses_no_results(tmp_path, monkeypatch):
    def broken(_):
        raise RuntimeError("no server")

    monkeypatch.setattr(results, "circumstances", lambda _: {})
    rig, path = SimpleNamespace(say=print), tmp_path / "results.json"
    command.run_sections(rig, {"first": lambda _: {"n": 1}, "second": lambda _: {"n": 2}}, path)
    failed = command.run_sections(rig, {"second": broken, "third": lambda _: {"n": 3}}, path)

    sections = json.loads(path.read_text())["sections"]
    assert failed == ["second"]
    assert [section["n"] for section in sections.values()] == [1, 2, 3]
    assert sections["second"]["error"] == "RuntimeError: no server"
    command.run_sections(rig, {"second": lambda _: {"n": 4}}, path)
    assert "error" not in results.load(path)["sections"]["second"]


def test_the_page_shows_the_latest_results():
    page, blocks = report.MANUAL.read_text(), report.blocks(results.load(results.LATEST))
    assert report.filled(page, blocks) == page, "run python -m benchmarks.report"
    assert [name for name in blocks if f"<!-- {name} -->" not in page] == []


def commit(group, partition, offset, at):
    key = struct.pack(f">hh{len(group)}sh1si", 1, len(group), group.encode(), 1, b"t", partition)
    return Message(struct.pack(">hq", 3, offset), key, 0, at)


def test_a_message_waits_for_the_first_commit_that_passes_it():
    records = [
        *(commit("ours", 0, 0, 90), commit("ours", 0, 2, 130), commit("ours2", 0, 3, 131)),
        *(commit("ours", 1, 1, 140), commit("ours", 0, 2, 150), commit("ours", 0, 3, 200)),
    ]
    commits = timeline.commits_of(records, "ours")
    pairs = list(timeline.journeys({0: [100, 110, 120], 1: [105]}, commits))
    assert pairs == [(100, 130), (110, 130), (120, 200), (105, 140)]


def test_lag_grows_only_when_commits_fall_behind():
    keeping_up = timeline.summary([(ms, ms + 30) for ms in range(10_000)])
    at_half_speed = timeline.summary([(ms, 2 * ms) for ms in range(10_000)])
    assert (keeping_up["p50_ms"], keeping_up["p99_ms"], keeping_up["max_lag"]) == (30, 30, 30)
    assert keeping_up["lag_growth_per_s"] == pytest.approx(0, abs=1)
    assert at_half_speed["lag_growth_per_s"] == pytest.approx(500, abs=1)
    assert at_half_speed["p99_ms"] == pytest.approx(9900, abs=1)


def test_cpu_time_is_that_of_the_other_process():
    burn = "import time\nwhile time.process_time() < 0.1: pass\nprint(flush=True)\ninput()"
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", burn], stdin=pipe, stdout=pipe) as child:
        child.stdout.readline()
        spent = cpu_seconds(child.pid)
        child.communicate(b"\n")
    assert 0.1 <= spent < 0.5
