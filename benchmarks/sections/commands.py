"""The commands that a person waits for, on small and large inputs."""

import resource
import time
from collections import defaultdict

from msgspec import json

from benchmarks.contenders import HistoryWriter
from benchmarks.race import medians
from benchmarks.rig import PATIENCE_S, BenchmarkError
from benchmarks.workload import Shape, Workload
from tests.harness.worker import run_command

_SHAPE = Shape(vehicles=1000, backlog=50_000)
_SMALL = 100


def commands(rig):
    """Start-up, ingest, show and dead-letter replay, on TDengine and on SQLite."""
    shape, runs = _SHAPE.scaled(rig.options.scale), range(rig.options.runs)
    results = {}
    with rig.tdengine.database() as database:
        stores = {
            "TDengine": _Session(rig, shape, [], database.settings),
            "SQLite": _Session(rig, shape, ["--sqlite", rig.directory / "commands.db"], {}),
        }
        for name, session in stores.items():
            session.ingest(shape.vehicles, timed=False)
            for _ in runs:
                session.exercise()
            results[name] = {label: medians(own) for label, own in session.runs.items()}
    start_up = {
        "--version": medians([_timed("--version")[1] for _ in runs]),
        "run, until ready": medians([_until_ready(rig) for _ in runs]),
    }
    return {"stores": results, "start_up": start_up}


class _Session:
    def __init__(self, rig, shape, options, settings):
        self._rig, self._shape, self._options, self._settings = rig, shape, options, settings
        self._workload = Workload(shape, rig.options.seed)
        self._file = rig.directory / "frames.jsonl"
        self.runs = defaultdict(list)

    def exercise(self):
        large = self._shape.backlog
        self.ingest(_SMALL)
        envelopes = self.ingest(large)
        last, shown = envelopes[-1], large // 10
        self._show("show, by event id", 1, last["event_id"])
        self._show(
            "show, by vehicle and event id", 1, last["event_id"], "--vehicle", last["vehicle_id"]
        )
        since = envelopes[-shown]["received_at"]
        matching = sum(each["received_at"] >= since for each in envelopes)
        self._show(f"show, {shown:,} frames by time", matching, "--since", since)
        for count in (_SMALL, max(2 * _SMALL, large // 5)):
            self._replay(count)

    def ingest(self, count, timed=True, **changes):
        envelopes = [json.decode(text) | changes for _, text in self._workload.take(count).frames]
        self._file.write_bytes(json.Encoder().encode_lines(envelopes))
        [summary] = self._run(timed and f"ingest, {count:,} lines", "ingest", self._file)
        _expect("ingest", summary["frames"], count)
        return envelopes

    def _show(self, label, count, *arguments):
        _expect(label, len(self._run(label, "show", *arguments)), count)

    def _replay(self, count):
        """A time with no zone gives a dead letter, which passes once a zone is set."""
        self.ingest(count, timed=False, event_time=time.strftime("%F %T", time.gmtime()))
        label = f"dead-letters replay, {count:,} letters"
        [summary] = self._run(label, "dead-letters", "replay", HISTORY_TIMEZONE="UTC")
        _expect(label, summary["replayed"], count)

    def _run(self, label, *arguments, **settings):
        output, run = _timed(*arguments, "--json", *self._options, **self._settings | settings)
        if label:
            self._rig.say(f"{label}: {run['seconds']:.2f} s, {run['cpu_seconds']:.2f} s of CPU")
            self.runs[label].append(run)
        return json.Decoder().decode_lines(output)


def _expect(what, found, wanted):
    if found != wanted:
        raise BenchmarkError(f"{what} gave {found}, not {wanted}")


def _timed(*arguments, **settings):
    before, started = _ended_children_cpu(), time.monotonic()
    done = run_command(*arguments, timeout=PATIENCE_S, **settings)
    run = {"seconds": time.monotonic() - started, "cpu_seconds": _ended_children_cpu() - before}
    if done.returncode:
        raise BenchmarkError(f"{arguments[0]} failed: {done.stderr[-2000:]}")
    return done.stdout, run


def _ended_children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _until_ready(rig):
    """A restart: the database and its tables exist."""
    with HistoryWriter(rig, "start-up") as worker:
        worker.process.stop()
        started = time.monotonic()
        with worker.launch() as worker.process:
            worker.process.wait_until_ready(PATIENCE_S)
            seconds, cpu = time.monotonic() - started, worker.cpu()
    return {"seconds": seconds, "cpu_seconds": cpu["main"] + cpu["children"]}
