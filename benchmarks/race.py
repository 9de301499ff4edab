"""Contenders take turns at the same backlogs, with nothing else at work."""

import os
import time
from contextlib import ExitStack
from statistics import fmean, median

from benchmarks.workload import Workload


def drain(contender, backlog):
    """Fill the topic while the contender is stopped, and time it until all is committed."""
    rig, queue = contender.rig, contender.queue
    messages = contender.messages(backlog)
    with contender.paused():
        queue.send(messages)
        queue.flush()
        os.sync()  # or the store's own syncs would wait for the broker's pages
        rig.settle()
        before, started = contender.cpu(), time.monotonic()

    def emptied():
        contender.memory.sample_if_due()
        return not queue.waiting()

    contender.wait_until(emptied, "its backlog")
    seconds, after = time.monotonic() - started, contender.cpu()
    contender.memory.sample()
    cpu = {part: after[part] - before[part] for part in after}
    if contender.stores:
        rig.tdengine.query(f"FLUSH DATABASE {contender.database.name}")
        rig.settle()
        if contender.pays_for_flush:
            cpu["flush"] = sum(now - after[part] for part, now in rig.server_cpu().items())
    else:
        cpu |= {"adapter": 0, "taosd": 0}
    return figures(len(backlog), seconds, cpu)


def figures(frames, seconds, cpu_seconds):
    """Frames a second, and µs of CPU a frame: for each part, and summed."""
    cpu = {f"{part}_us": spent * 1e6 / frames for part, spent in cpu_seconds.items()}
    return _with_sums({"frames_per_s": frames / seconds, "flush_us": 0} | cpu)


def _with_sums(run):
    worker = run["main_us"] + run["children_us"]
    server = run["adapter_us"] + run["taosd_us"] + run["flush_us"]
    return run | {"worker_us": worker, "server_us": server, "total_us": worker + server}


def medians(runs):
    return {name: median(run[name] for run in runs) for name in runs[0]}


def typical(runs):
    """Medians, but the mean of the flushes: only some merge files, and a median would hide them."""
    return _with_sums(medians(runs) | {"flush_us": fmean(run["flush_us"] for run in runs)})


def turn(contender, backlog, stage):
    run = drain(contender, backlog)
    parts = ", ".join(f"{k[:-3]} {v:.1f}" for k, v in run.items() if k.endswith("_us"))
    contender.rig.say(f"{contender.name}, {stage}: {run['frames_per_s']:,.0f}/s; µs: {parts}")
    return run


def warm_up(contenders, workload, shape):
    """Create every child table, then fill caches and compile. Returns the cold figures."""
    first = workload.take(shape.vehicles)
    cold = {each.name: turn(each, first, "cold") for each in contenders}
    second = workload.take(shape.backlog)
    for each in contenders:
        turn(each, second, "warm-up")
        each.warmed_up()
    return cold


def race(rig, shape, contenders):
    """The medians of each contender's measured backlogs, once its rows are verified."""
    shape = shape.scaled(rig.options.scale)
    workload = Workload(shape, rig.options.seed)
    runs = {each.name: [] for each in contenders}
    with ExitStack() as running:
        for each in contenders:
            running.enter_context(each)
        cold = warm_up(contenders, workload, shape)
        for number in range(rig.options.runs):
            backlog = workload.take(shape.backlog)
            # The order turns round, so that none always follows the same other.
            for each in contenders[:: -1 if number % 2 else 1]:
                own = backlog.head(max(10, round(len(backlog) * each.share)))
                runs[each.name].append(turn(each, own, f"run {number + 1}"))
        for each in contenders:
            each.verify()
    results = {
        each.name: typical(runs[each.name])
        | {"runs": runs[each.name], "cold": cold[each.name], "peak_mb": each.memory.megabytes}
        | {"verified_frames": each.sent if each.stores else None}
        for each in contenders
    }
    return vars(shape) | {"contenders": results}
