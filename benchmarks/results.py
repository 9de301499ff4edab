"""The results file. Each section replaces its own part, and says when and where it ran."""

import json
import os
import platform
import subprocess
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import psutil

from benchmarks.peer import peer_version
from tests.harness import kafka_broker
from tests.harness.process import CHECKOUT

LATEST = CHECKOUT / "benchmarks/results/latest.json"
OURS = "batch 500"
RIVALS = ("peer", "baseline")


def load(path):
    return json.loads(path.read_text()) if path.exists() else {"ratios": {}, "sections": {}}


def merge(path, name, section):
    """Store one section's results or, as `{"error": ...}`, its failure beside its last results."""
    results = load(path)
    sections = results["sections"]
    sections[name] = sections.get(name, {}) | section if "error" in section else section
    results["ratios"] = ratios(sections.get("headline", {}).get("contenders", {}))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(_rounded(results), indent=1, ensure_ascii=False) + "\n")


def ratio(contenders, figure, above, below):
    """None if either did not run."""
    if above in contenders and below in contenders:
        return contenders[above][figure] / contenders[below][figure]
    return None


def ratios(contenders):
    found = {
        "peer_total_cpu": ratio(contenders, "total_us", "peer", OURS),
        "single_throughput": ratio(contenders, "frames_per_s", OURS, "single"),
        "per_table_throughput": ratio(contenders, "frames_per_s", OURS, "per table"),
        "worker_cpu_over_consume": ratio(contenders, "worker_us", OURS, "consume"),
    }
    if baseline := ratio(contenders, "total_us", "baseline", OURS):
        found["baseline_total_cpu"] = baseline
    return found


def circumstances(rig):
    options = rig.options
    packages = ("history-writer", "aiokafka", "taos-ws-py", "msgspec", "uvloop")
    return {
        "at": f"{datetime.now(UTC):%Y-%m-%dT%H:%MZ}",
        "commit": _git("rev-parse", "--short", "HEAD"),
        "uncommitted_worker_changes": bool(_git("status", "--porcelain", "worker")),
        "options": {name: getattr(options, name) for name in ("scale", "runs", "seed", "set")},
        "load_average_before": os.getloadavg()[0],
        "hardware": {
            "cpu": _cpu_model(),
            "architecture": platform.machine(),
            "cores": len(os.sched_getaffinity(0)),
            "memory_gib": psutil.virtual_memory().total // 2**30,
        },
        "versions": {
            "Python": platform.python_version(),
            **{name: version(name) for name in packages},
            "TDengine": rig.tdengine.query("SELECT SERVER_VERSION()")[0][0],
            "Kafka": kafka_broker.VERSION,
            **({"peer": peer_version(options.peer)} if options.peer else {}),
        },
    }


def _git(*arguments):
    done = subprocess.run(["git", *arguments], cwd=CHECKOUT, capture_output=True, text=True)
    return done.stdout.strip()


def _cpu_model():
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line.partition(": ")[2] for line in lines if line.startswith("model name")), "")


def _rounded(value):
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_rounded(item) for item in value]
    return round(value, 3) if isinstance(value, float) else value
