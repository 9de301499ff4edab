"""The headline as a picture."""

import matplotlib
from matplotlib.figure import Figure

from benchmarks.results import OURS

_PARTS = (("worker", "#1f6feb"), ("server", "#8c959f"))


def save(contenders, path):
    storing = {name: found for name, found in contenders.items() if found["verified_frames"]}
    # Those that write row by row would leave the other bars too short to compare.
    least = min((found["total_us"] for found in storing.values()), default=0)
    close = {name: found for name, found in storing.items() if found["total_us"] < 8 * least}
    # Text stays text, and the same results give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": OURS, "font.size": 9}):
        figure = Figure(figsize=(8, 2.4), layout="constrained")
        speed, cost = figure.subplots(1, 2)
        rates = [found["frames_per_s"] for found in storing.values()]
        speed.bar_label(speed.barh(list(storing), rates, color=_PARTS[0][1]), fmt=" {:,.0f}")
        speed.set_title("frames/s")

        totals = [0] * len(close)
        for part, colour in _PARTS:
            spent = [found[f"{part}_us"] for found in close.values()]
            bars = cost.barh(list(close), spent, left=totals, color=colour, label=part)
            cost.bar_label(bars, fmt="{:.0f}", label_type="center", color="white")
            totals = list(map(sum, zip(totals, spent, strict=True)))
        cost.set_title("µs of CPU a frame")
        cost.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)

        for panel in (speed, cost):
            panel.invert_yaxis()
            panel.set_xticks([])
            panel.spines[["top", "right", "bottom"]].set_visible(False)
        figure.savefig(path, metadata={"Date": None})
