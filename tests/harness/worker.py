"""The product's commands, run as a user would run them."""

import json
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.harness.ports import LOOPBACK, free_port
from tests.harness.process import Process, clean_environment
from tests.harness.waiting import DEADLINE_S

COMMAND = Path(sys.executable).with_name("history-writer")
_METRIC_PREFIX = "vehicle_history_"
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def run_command(*arguments, input=None, timeout=120, **settings):
    """Run `history-writer ARGUMENTS` to its end. `input` is bytes; the output comes as text."""
    result = subprocess.run(
        [COMMAND, *map(str, arguments)],
        env=clean_environment(**settings),
        input=input or b"",
        capture_output=True,
        timeout=timeout,
    )
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    return result


def http_get(url):
    """The status and text of `url`, or `(None, "")` if nothing answers."""
    try:
        with _DIRECT.open(url, timeout=10) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        with error:
            return error.code, error.read().decode()
    except OSError:
        return None, ""


class Metrics:
    """One scrape. Names may leave out the product's prefix."""

    def __init__(self, text):
        self.text = text
        families = text_string_to_metric_families(text)
        self.samples = [sample for family in families for sample in family.samples]

    def __call__(self, name, **labels):
        """The sum over the series that have these labels. Write `class` as `class_`."""
        wanted = {key.rstrip("_"): str(value) for key, value in labels.items()}.items()
        return sum(each.value for each in self._series(name) if wanted <= each.labels.items())

    def by(self, name, label):
        """`{label value: sum}`, less the sums that are zero."""
        values = {each.labels[label] for each in self._series(name)}
        return {value: total for value in values if (total := self(name, **{label: value}))}

    def _series(self, name):
        return [each for each in self.samples if each.name in (name, _METRIC_PREFIX + name)]


class Worker(Process):
    """`history-writer run ARGUMENTS`, with `settings` as its only product variables."""

    def __init__(self, *arguments, **settings):
        self.settings = {"HISTORY_METRICS_ADDRESS": f"{LOOPBACK}:{free_port()}"} | settings
        super().__init__([COMMAND, "run", *arguments], env=clean_environment(**self.settings))

    def get(self, path):
        return http_get(f"http://{self.settings['HISTORY_METRICS_ADDRESS']}{path}")

    def metrics(self):
        status, text = self.get("/metrics")
        if status != 200:
            raise RuntimeError(f"/metrics answered {status}:\n{self.output[-4000:]}")
        return Metrics(text)

    def metric(self, name, **labels):
        return self.metrics()(name, **labels)

    @property
    def healthy(self):
        return self.get("/healthz")[0] == 200

    @property
    def ready(self):
        return self.get("/readyz")[0] == 200

    def readiness(self):
        """The body of `/readyz`, which is empty until the worker serves it."""
        return json.loads(self.get("/readyz")[1] or "{}")

    def wait_until_ready(self, timeout=DEADLINE_S):
        self.wait_until(lambda: self.ready, "the worker to be ready", timeout)
        return self

    def wait_until_unready(self, reason, timeout=DEADLINE_S):
        """Wait for `/readyz` to give this reason, and return its message."""

        def body():
            found = self.readiness()
            return found.get("reason") == reason and found

        return self.wait_until(body, f"the reason {reason}", timeout)["message"]

    def logs(self):
        """The JSON log lines so far. `output` has everything."""
        whole_lines = self.output.split("\n")[:-1]
        return [json.loads(line) for line in whole_lines if line.startswith("{")]
