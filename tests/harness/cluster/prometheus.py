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


def scrape_job(pod_monitor, kubeconfig):
    """The job that the Prometheus Operator would make of the fields that the chart sets."""
    metadata, spec = pod_monitor["metadata"], pod_monitor["spec"]
    [endpoint] = spec["podMetricsEndpoints"]
    namespaces = spec.get("namespaceSelector", {"matchNames": [metadata["namespace"]]})
    labels = spec["selector"]["matchLabels"]
    wanted = {f"pod_label_{re.sub(r'[^a-zA-Z0-9]', '_', k)}": v for k, v in labels.items()}
    wanted["pod_container_port_name"] = endpoint["port"]
    steps = [
        *({"action": "keep", "source_labels": [_meta(k)], "regex": v} for k, v in wanted.items()),
        {"source_labels": [_meta("namespace")], "target_label": "namespace"},
        {"source_labels": [_meta("pod_name")], "target_label": "pod"},
        *(
            {re.sub("[A-Z]", r"_\g<0>", key).lower(): value for key, value in step.items()}
            for step in endpoint.get("relabelings", [])
        ),
    ]
    discovery = {
        "role": "pod",
        "kubeconfig_file": str(kubeconfig),
        "namespaces": {"names": namespaces.get("matchNames", [])},
    }
    return {
        "job_name": f"{metadata['namespace']}/{metadata['name']}",
        "scrape_interval": endpoint["interval"],
        "kubernetes_sd_configs": [discovery],
        "relabel_configs": steps,
    }


def _meta(name):
    return f"__meta_kubernetes_{name}"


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
