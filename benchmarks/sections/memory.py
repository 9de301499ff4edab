"""What one pod holds at its fullest. Each case starts a new worker."""

import time

from benchmarks.contenders import HistoryWriter
from benchmarks.race import turn
from benchmarks.workload import Shape, Workload

_BACKLOGS = (
    Shape(),
    Shape(backlog=1_000_000),
    Shape(vehicles=100, frame_bytes=200_000, backlog=1000),
)
_FLEET = Shape(vehicles=1_000_000, backlog=50_000)


def memory(rig):
    """One pod with its writers: ten times the backlog, large frames, a million vehicles."""
    cases = [_case(rig, shape.scaled(rig.options.scale), 1) for shape in _BACKLOGS]
    fleet = _FLEET.scaled(rig.options.scale)
    return {"cases": [*cases, _case(rig, fleet, fleet.vehicles // fleet.backlog)]}


def _case(rig, shape, backlogs):
    """Each new vehicle costs the server two tables, so a fleet stops growing when time is up."""
    workload = Workload(shape, rig.options.seed)
    deadline = time.monotonic() + rig.options.fleet_seconds
    with HistoryWriter(rig, "one pod", HISTORY_WORKERS=1) as worker:
        for _ in range(backlogs):
            turn(worker, workload.take(shape.backlog), shape)
            if time.monotonic() > deadline:
                break
        worker.verify()
    reached = {"vehicles": min(shape.vehicles, worker.sent), "frames": worker.sent}
    return vars(shape) | reached | {"peak_mb": worker.memory.megabytes}
