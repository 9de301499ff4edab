"""The rule against noisy scenarios, and the command that runs them."""

import json
import sys
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

from history_operator.cli import app
from history_operator.rollout import Action, Policy, Stage, judge
from history_operator.rollout.pods import Pod
from history_operator.simulation.run import play
from history_operator.simulation.scenarios import Kind, Period, draw
from history_operator.simulation.score import score
from history_writer.errors import UserError
from tests.harness.process import CHECKOUT

MAIN_KINDS = ("surge", "quiet-night", "slow-store", "middle-best", "pod-churn")
SHORT = ("--duration", "20m")


def simulate(*arguments):
    return CliRunner().invoke(app, ["simulate", *map(str, arguments)], env={"COLUMNS": "200"})


def summary(*arguments):
    kinds = [word for kind in MAIN_KINDS for word in ("--scenario", kind)]
    return json.loads(simulate(*kinds, *arguments, "--json").stdout)["all"]


def test_the_rule_settles_near_the_best_size():
    tally = summary("--runs", 6)
    assert tally["lastingBacklog"] >= 15
    assert tally["nearBest"] >= tally["lastingBacklog"] - 1
    assert tally["stepsUp"] > 0 == tally["stepsUpWithoutData"]


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_the_rule_settles_near_the_best_size_in_a_thousand_scenarios():
    tally = summary("--seed", 730_000, "--runs", 200)
    assert tally["nearBest"] >= 0.95 * tally["lastingBacklog"] > 0
    assert tally["stepsUpWithoutData"] == 0
    manual = (CHECKOUT / "docs/rollout.md").read_text()
    assert f"| all | {tally['lastingBacklog']} | {tally['nearBest']} (" in manual
    assert f"| {tally['needlessRollbacks']} of {tally['rollbacks']} |" in manual


@pytest.mark.parametrize("stage", [Stage.CANARY, Stage.FULL])
def test_a_fixed_size_fails_where_the_best_is_in_the_middle(stage):
    scenario = draw(Kind.MIDDLE_BEST, 2, duration_s=1800)
    scenario = replace(
        scenario, store=replace(scenario.store, knee=200, penalty=1), initial_lag=1e9
    )
    marks = score(play(Policy(stage=stage), scenario))
    assert marks.best_size == 200
    assert marks.throughput_ratio < 0.9


def test_the_score_catches_a_rule_that_advances_without_data(monkeypatch):
    scenario = replace(draw(Kind.MIDDLE_BEST, 0, 900), no_metrics=Period(30, 100), initial_lag=1e9)
    assert score(play(Policy(), scenario)).steps_up_without_data == 0
    monkeypatch.setattr(Pod, "is_stale", lambda *_: False)
    assert score(play(Policy(), scenario)).steps_up_without_data == 1


def test_the_score_catches_a_needless_rollback(monkeypatch):
    scenario = replace(draw(Kind.SURGE, 0, 900), initial_lag=1e9)
    assert score(play(Policy(), scenario)).needless_rollbacks == 0
    monkeypatch.setattr(judge, "ROW_LATENCY_RISE", 0.1)
    assert score(play(Policy(), scenario)).needless_rollbacks > 0


@pytest.mark.parametrize("seed", range(3))
def test_a_step_that_crashes_workers_is_not_settled_on(seed):
    scenario = replace(draw(Kind.CRASHING_STEP, seed, 3600), initial_lag=1e9)
    run = play(Policy(), scenario)
    marks = score(run)
    assert marks.rollbacks > 0 == marks.needless_rollbacks
    assert marks.settled_size <= scenario.crashes_above


@pytest.mark.parametrize("hangs", [False, True])
def test_an_outage_after_the_climb_rolls_nothing_back(hangs):
    scenario = draw(Kind.OUTAGE, 0, 2400, ms_at_100=20)
    run = play(Policy(), replace(scenario, outage=Period(1500, 1900), outage_hangs=hangs))
    late = [decision for time, decision in run.decisions if time >= 1500]
    assert late[0].reason == "StoreUnavailable"
    assert Action.ROLL_BACK not in [decision.action for decision in late]


def test_the_table_lists_the_decisions():
    result = simulate("--scenario", "middle-best", *SHORT)
    assert result.exit_code == 0
    assert "StepUp" in result.stdout
    assert "In the last third" in result.stdout


def test_several_runs_give_a_summary():
    lines = simulate("--runs", 2, "--scenario", "surge", "--scenario", "outage", *SHORT).stdout
    rows = [line.split()[:2] for line in lines.splitlines()]
    assert [row for row in rows if row][-3:] == [["surge", "2"], ["outage", "2"], ["all", "4"]]


def test_a_seed_gives_one_run():
    first, again, other = (simulate("--json", "--seed", seed, *SHORT).stdout for seed in (1, 1, 2))
    assert first == again != other


def test_the_options_reach_the_rule():
    def sizes(*arguments):
        options = ("--scenario", "middle-best", "--steps", "10,20", "--batch-size", 40)
        output = simulate("--json", *options, "--flush-latency", "50ms", *SHORT, *arguments).stdout
        return {sample["batchSize"] for sample in json.loads(output)["samples"]}

    assert sizes() == sizes("--interval", "3s") == {10, 20, 40}
    assert sizes("--max-flush-latency", "5ms") == {10}
    assert sizes("--stage", "full") == {40}
    assert sizes("--stage", "Fallback") == {1}


@pytest.mark.parametrize(
    ("option", "value", "complaint"),
    [
        ("--steps", "100,x", "whole numbers"),
        ("--steps", "200,100", "larger than the one before"),
        ("--steps", "0", "greater than or equal to 1"),
        ("--batch-size", "20000", "less than or equal to 10000"),
        ("--interval", "2", "with a unit"),
        ("--interval", "1s", "from 3s"),
        ("--max-flush-latency", "0ms", "from 1ms"),
        ("--duration", "1m", "from 6m"),
        ("--flush-latency", "nan", "with a unit"),
        ("--scenario", "flood", "quiet-night"),
        ("--workers", "101", "100"),
        ("--plot", "run.txt", ".svg"),
    ],
)
def test_a_bad_value_is_explained(option, value, complaint):
    result = simulate(option, value)
    assert result.exit_code == 2
    assert option in result.stderr
    assert complaint in result.stderr


def test_a_run_is_drawn(tmp_path):
    path = tmp_path / "run.svg"
    assert simulate("--scenario", "crashing-step", "--plot", path).exit_code == 0
    words = set(ElementTree.parse(path).getroot().itertext())
    assert {"batch size", "lag, messages", "p99 flush, ms", "WorkersCrashed"} <= words


def test_a_plot_that_cannot_be_made_says_why(tmp_path, monkeypatch):
    error = simulate("--plot", tmp_path / "missing" / "run.svg", *SHORT).exception
    assert isinstance(error, UserError)
    assert "cannot write" in str(error)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    error = simulate("--plot", tmp_path / "run.svg").exception
    assert isinstance(error, UserError)
    assert "`plot` extra" in str(error)
