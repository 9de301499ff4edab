"""One run as a picture. matplotlib is optional, so it is imported only to draw."""

from collections import defaultdict
from importlib.util import find_spec
from itertools import cycle
from pathlib import Path

from history_operator.rollout import Action
from history_operator.simulation.run import Run
from history_writer.errors import UserError

_SUFFIXES = (".svg", ".png", ".pdf")
_MOST_POINTS = 300
_BLUE, _RED, _GREY = "#1f6feb", "#cf222e", "#8c959f"


def check(path: Path) -> None:
    """Refuse before the run what would otherwise fail after it."""
    if path.suffix.lower() not in _SUFFIXES:
        raise ValueError(f"must end in one of {', '.join(_SUFFIXES)}")
    if not find_spec("matplotlib"):
        raise UserError("--plot needs matplotlib: install the `plot` extra, or matplotlib itself")


def save(run: Run, path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter

    # Text stays text, and one run always gives the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "rollout", "font.size": 9}):
        figure = Figure(figsize=(9, 6), layout="constrained")
        size, rate, lag, latency = panels = figure.subplots(4, sharex=True)
        figure.suptitle(f"{run.scenario.kind}, seed {run.scenario.seed}")

        changes = [m for m in run.moments if m.decision] + run.moments[-1:]
        sizes = [moment.batch_size for moment in changes]
        size.step([moment.time / 60 for moment in changes], sizes, where="post", color=_BLUE)
        size.set(ylabel="batch size", yticks=run.policy.ladder, ylim=(0, 1.1 * run.policy.ceiling))
        retreats = defaultdict(list)
        for time, decision in run.decisions:
            if decision.action in (Action.ROLL_BACK, Action.STEP_BACK):
                retreats[decision.reason].append((time / 60, decision.from_size))
        for (reason, points), marker in zip(retreats.items(), cycle("vosDPX^")):
            size.plot(*zip(*points, strict=True), marker, color=_RED, markersize=5, label=reason)

        moments = run.moments[1 :: 1 + len(run.moments) // _MOST_POINTS]
        minutes = [moment.time / 60 for moment in moments]
        rate.plot(minutes, [m.arrivals for m in moments], color=_GREY, lw=0.8, label="arriving")
        rate.plot(minutes, [m.throughput for m in moments], color=_BLUE, lw=0.8, label="stored")
        rate.set(ylabel="frames/s")
        lag.plot(minutes, [moment.lag for moment in moments], color=_BLUE)
        lag.set(ylabel="lag, messages")
        latency.plot(minutes, [moment.p99_ms for moment in moments], color=_BLUE)
        latency.axhline(run.policy.max_flush_latency_ms, color=_RED, ls="--", lw=0.8, label="bound")
        latency.set(ylabel="p99 flush, ms", xlabel="minutes", xlim=(0, run.moments[-1].time / 60))

        for panel in (size, rate, latency) if retreats else (rate, latency):
            panel.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        for panel in (rate, lag):
            panel.yaxis.set_major_formatter(EngFormatter(sep=""))
        for panel in panels:
            panel.set_ylim(bottom=0)
            panel.spines[["top", "right"]].set_visible(False)
        figure.align_ylabels()
        try:
            figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
        except OSError as error:
            raise UserError(f"cannot write {path}: {error.strerror}") from None
