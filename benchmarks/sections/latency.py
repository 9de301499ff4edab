"""Traffic that arrives while the worker runs."""

import gc
import time
from collections import defaultdict

from benchmarks import timeline
from benchmarks.contenders import HistoryWriter
from benchmarks.race import figures, medians, warm_up
from benchmarks.results import OURS
from benchmarks.rig import BenchmarkError
from benchmarks.usage import cpu_seconds
from benchmarks.workload import Shape, Workload

_RATE = 10_000
# The seconds that a run lasts, those between one handful of frames and the next, and its share
# of the rate.
_PATTERNS = {"steady": (15, 0.002, 1), "bursts": (8, 2, 1), "light": (8, 0.002, 0.25)}


def latency(rig):
    """From produce to commit at 10,000 frames/s, steady and in bursts, and at a quarter of that."""
    shape, rate = Shape().scaled(rig.options.scale), _RATE * rig.options.scale
    workload = Workload(shape, rig.options.seed)
    runs = defaultdict(list)
    with HistoryWriter(rig, OURS) as worker:
        warm_up([worker], workload, shape)
        for _ in range(rig.options.runs):
            for name, (seconds, every, share) in _PATTERNS.items():
                pace = rate * share
                backlog = workload.take(round(pace * seconds))
                runs[name].append(_stream(worker, backlog, pace, max(1, round(pace * every))))
        worker.verify()
        pairs = _journeys(worker)
    patterns = {}
    for name, spans in runs.items():
        own = [
            run | timeline.summary([pair for pair in pairs if start <= pair[0] <= end])
            for start, end, run in spans
        ]
        patterns[name] = medians(own) | {"runs": own, "seconds": _PATTERNS[name][0]}
    return {
        "rate": rate,
        "burst": rate * _PATTERNS["bursts"][1],
        "batch_wait_ms": worker.setting("batch_wait_ms"),
        "patterns": patterns,
    }


def _stream(worker, backlog, rate, at_once):
    """Publish on schedule. Returns the span in epoch ms, and the CPU spent."""
    messages = worker.messages(backlog)
    gc.collect()  # now, so that it does not hold the producer up later

    def spent():
        others = cpu_seconds(worker.rig.kafka.process.pid) + time.process_time()
        return worker.cpu() | {"broker_and_producer": others}

    before, started = spent(), time.time()
    for first in range(0, len(messages), at_once):
        time.sleep(max(0, started + first / rate - time.time()))
        worker.queue.send(messages[first : first + at_once])
    seconds = max(time.time() - started, len(messages) / rate)
    worker.queue.flush()
    worker.wait_until(lambda: not worker.queue.waiting(), "the last commit")
    cpu = {part: now - before[part] for part, now in spent().items()}
    return int(started * 1000), time.time() * 1000, figures(len(messages), seconds, cpu)


def _journeys(worker):
    kafka, produced = worker.rig.kafka, defaultdict(list)
    for message in kafka.read(worker.queue.topic):
        produced[message.partition].append(message.timestamp)
    commits = timeline.commits_of(kafka.read("__consumer_offsets"), worker.queue.group)
    pairs = list(timeline.journeys(produced, commits))
    if len(pairs) != worker.sent:
        raise BenchmarkError(f"found the commit of {len(pairs)} of {worker.sent} messages")
    return pairs
