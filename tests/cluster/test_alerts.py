"""The alert rules, as the chart renders them, under real promtool."""

import json
import re
from pathlib import Path

import pytest
import yaml

from tests.harness.cluster.cluster import CommandFailed
from tests.harness.cluster.prometheus import promtool
from tests.harness.cluster.release import CHART, render
from tests.harness.process import CHECKOUT

# Every value is text: to YAML, `0x20` would be a number.
CASES = yaml.load(Path(__file__).with_name("alert_cases.yaml").read_text(), yaml.BaseLoader)


def rule_file(directory, **alerts):
    objects = render({"alerts": {"enabled": True, **alerts}}, directory)
    [spec] = [each["spec"] for each in objects if each["kind"] == "PrometheusRule"]
    path = directory / "rules.json"
    path.write_text(json.dumps(spec))
    return path


def rules_in(path):
    groups = yaml.safe_load(path.read_text())["groups"]
    return {rule["alert"]: rule for group in groups for rule in group["rules"]}


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    return rule_file(tmp_path_factory.mktemp("alerts"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["alert"])
def test_an_alert_fires_on_its_trouble_and_is_quiet_otherwise(case, rendered, tmp_path):
    rule = rules_in(rendered)[case["alert"]]
    assert case["quiet"]
    assert case["fires"]
    expectations = [
        {
            "alertname": case["alert"],
            "eval_time": time,
            "exp_alerts": [
                {
                    "exp_labels": alert["labels"] | rule["labels"],
                    "exp_annotations": rule["annotations"] | {"description": alert["description"]},
                }
                for alert in alerts
            ],
        }
        for time, alerts in ({time: [] for time in case["quiet"]} | case["fires"]).items()
    ]
    series = [{"series": name, "values": values} for name, values in case["series"].items()]
    test = {"interval": "1m", "input_series": series, "alert_rule_test": expectations}
    path = tmp_path / "test.json"
    path.write_text(json.dumps({"rule_files": [str(rendered)], "tests": [test]}))

    assert "SUCCESS" in promtool("test", "rules", path)


def test_every_alert_has_a_case_and_a_runbook_entry(rendered):
    entries = re.findall(r"^## (History\w+)$", (CHECKOUT / "docs/runbook.md").read_text(), re.M)

    assert list(rules_in(rendered)) == [case["alert"] for case in CASES] == entries


def test_the_plain_rule_file_holds_the_same_rules(rendered):
    plain = CHART / "files/alerts.yaml"

    assert "SUCCESS" in promtool("check", "rules", plain)
    assert rules_in(plain) == rules_in(rendered)


def test_overrides_change_only_the_alerts_that_they_name(rendered, tmp_path):
    overrides = {
        "HistoryWriterLagGrowing": {"threshold": 5_000_000, "for": "1h", "severity": "page"},
        "HistoryWriterDeadLetters": {"enabled": False},
    }
    expected = rules_in(rendered)
    del expected["HistoryWriterDeadLetters"]
    lag = expected["HistoryWriterLagGrowing"]
    lag["expr"] = lag["expr"].replace("> 100000", "> 5000000")
    lag |= {"for": "1h", "labels": {"severity": "page"}}
    for name, rule in expected.items():
        rule["annotations"]["runbook_url"] = f"https://docs.example/runbook#{name.lower()}"

    path = rule_file(tmp_path, overrides=overrides, runbookUrl="https://docs.example/runbook")

    assert rules_in(path) == expected


@pytest.mark.parametrize(
    ("overrides", "complaint"),
    [
        ({"HistoryWriterLag": {"for": "1h"}}, "no alert named HistoryWriterLag"),
        ({"HistoryOperatorDown": {"threshold": 2}}, "HistoryOperatorDown has no threshold"),
    ],
)
def test_an_override_that_would_do_nothing_is_refused(overrides, complaint, tmp_path):
    with pytest.raises(CommandFailed, match=complaint):
        rule_file(tmp_path, overrides=overrides)
