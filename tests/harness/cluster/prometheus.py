"""A real Prometheus that finds its targets as the chart's PodMonitors describe them."""

import json
import re
from urllib.parse import urlencode

from tests.harness.install import debian_program, run_quietly
from tests.harness.ports import LOOPBACK, free_port
from tests.harness.process import Process
from tests.harness.worker import http_get


def promtool(*arguments):
    return run_quietly(debian_program("promtool", "prometheus"), *arguments)


def scrape_job(pod_monitor, pods):
    """The job that the Prometheus Operator would make of the fields that the chart sets.

    Debian builds Prometheus without Kubernetes discovery, so the targets are listed.
    """
    metadata, spec = pod_monitor["metadata"], pod_monitor["spec"]
    [endpoint] = spec["podMetricsEndpoints"]
    namespaces = spec.get("namespaceSelector", {"matchNames": [metadata["namespace"]]})
    targets = [
        {"targets": [f"{pod['status']['podIP']}:{port['containerPort']}"], "labels": _labels(pod)}
        for pod in pods
        if namespaces.get("any") or pod["metadata"]["namespace"] in namespaces["matchNames"]
        if spec["selector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
        for port in pod["spec"]["containers"][0]["ports"]
        if port["name"] == endpoint["port"]
    ]
    return {
        "job_name": f"{metadata['namespace']}/{metadata['name']}",
        "scrape_interval": endpoint["interval"],
        "static_configs": targets,
        "relabel_configs": [
            {re.sub("[A-Z]", r"_\g<0>", key).lower(): value for key, value in step.items()}
            for step in endpoint.get("relabelings", [])
        ],
    }


def _labels(pod):
    metadata = pod["metadata"]
    discovered = {
        "__meta_kubernetes_pod_label_" + re.sub(r"\W", "_", name): value
        for name, value in metadata["labels"].items()
    }
    return discovered | {"namespace": metadata["namespace"], "pod": metadata["name"]}


class Prometheus(Process):
    def __init__(self, jobs, directory):
        self._address = f"{LOOPBACK}:{free_port()}"
        config = directory / "prometheus.yml"
        config.write_text(json.dumps({"scrape_configs": jobs}))
        super().__init__(
            [
                debian_program("prometheus", "prometheus"),
                f"--config.file={config}",
                f"--storage.tsdb.path={directory / 'data'}",
                f"--web.listen-address={self._address}",
            ]
        )
        self.wait_until(lambda: self._get("/-/ready")[0] == 200, "Prometheus")

    def query(self, expression):
        """The series of an instant query, as (labels, value)."""
        status, text = self._get(f"/api/v1/query?{urlencode({'query': expression})}")
        if status != 200:
            raise ValueError(f"{expression}: {text}")
        return [(s["metric"], float(s["value"][1])) for s in json.loads(text)["data"]["result"]]

    def _get(self, path):
        return http_get(f"http://{self._address}{path}")
