"""The results as Markdown. Each function fills the block of its name in docs/performance.md."""

import math
from statistics import median

from benchmarks.results import OURS, RIVALS, ratio
from benchmarks.workload import Shape

_POD_MB = 200
_HEADROOM = 1.5
_COSTS = ("frames/s", "worker µs", "server µs", "total µs")


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(_cell, line))} |" for line in lines)


def _cell(value):
    if isinstance(value, str):
        return value
    if isinstance(value, int) or abs(value) >= 100:
        return f"{round(value):,}"
    return f"{value:.1f}" if abs(value) >= 10 else f"{value:.2f}"


def _costs(found):
    return [
        round(found["frames_per_s"]),
        *(found[f"{p}_us"] for p in ("worker", "server", "total")),
    ]


def _shape(shape):
    size = shape["frame_bytes"]
    size = f"{size} B" if size < 1000 else f"{size // 1000} KB"
    return f"{shape['vehicles']:,} vehicles, {size}"


def target(name, value, least=None, most=None):
    bound = f"at least {least:g}" if most is None else f"at most {most:g}"
    if value is None:
        return [name, bound, "", "not measured"]
    met = value >= least if most is None else value <= most
    return [name, bound, value, "met" if met else "**missed**"]


def targets(results):
    ratios, sections = results["ratios"].get, results["sections"]
    formats = sections.get("formats", {}).get("contenders", {})
    steady = sections.get("latency", {}).get("patterns", {}).get("steady", {})
    wait = sections.get("latency", {}).get("batch_wait_ms", 0)
    pods = [case["peak_mb"]["pss"] for case in sections.get("memory", {}).get("cases", [])]

    def cpu_over_default(name):
        return ratio(formats, "worker_us", name, OURS)

    rows = [
        target("The peer's CPU over ours, server included", ratios("peer_total_cpu"), least=2),
        target("Frames/s over `single` mode", ratios("single_throughput"), least=50),
        target("Frames/s over one INSERT per child table", ratios("per_table_throughput"), 20),
        target("Worker CPU over bare consumption", ratios("worker_cpu_over_consume"), most=6),
        target("p99 at a steady rate, ms", steady.get("p99_ms"), most=wait + 100),
        target(
            "Growth of the lag at that rate, frames/s", steady.get("lag_growth_per_s"), most=100
        ),
        target("A pod's peak PSS, MB", max(pods, default=None), most=_POD_MB),
        target("Frames/s from NSQ over Kafka", ratio(formats, "frames_per_s", "NSQ", OURS), 0.5),
        target(
            "Worker CPU of a custom mapping over the default",
            cpu_over_default("custom mapping"),
            most=1.3,
        ),
        target("The same for `emqx-jt808`", cpu_over_default("emqx-jt808"), most=1.5),
        target("The same for `emqx-gbt32960`", cpu_over_default("emqx-gbt32960"), most=1.5),
    ]
    return table(["figure", "target", "measured", ""], rows)


def headline(section):
    rows = []
    for name, found in section["contenders"].items():
        rates = [run["frames_per_s"] for run in found["runs"]]
        spread = f"{min(rates):,.0f} to {max(rates):,.0f}"
        rows.append([name, *_costs(found), spread, round(found["peak_mb"]["pss"])])
    text = table([_shape(section), *_COSTS, "frames/s, range", "peak PSS, MB"], rows)
    settings = section["peer_settings"]
    return text + (f"\n\nThe peer's settings: {settings}." if settings else "")


def parts(section):
    names = {"main": "main process", "children": "writers", "adapter": "taosAdapter"}
    names |= {"taosd": "taosd", "flush": "taosd's flush"}
    rows = [
        [name, *(found[f"{part}_us"] for part in names)]
        for name, found in section["contenders"].items()
        if name in (OURS, *RIVALS)
    ]
    return table(["µs a frame", *names.values()], rows)


def cold(section):
    contenders = section["contenders"]
    rows = [[n, *_costs(contenders[n]["cold"])] for n in (OURS, *RIVALS) if n in contenders]
    return table([f"the first frame of {section['vehicles']:,} vehicles", *_COSTS], rows)


def profile(section):
    return table(["module", "µs a frame"], section["us_by_module"].items())


def shapes(section):
    rows = [
        [_shape(shape), name, *_costs(found)]
        for shape in section["shapes"]
        for name, found in shape["contenders"].items()
    ]
    return table(["workload", "contender", *_COSTS], rows)


def peer_wins(results):
    sections, rows = results["sections"], []
    measures = {
        "frames/s": lambda c: 1 / ratio(c, "frames_per_s", "peer", OURS),
        "worker CPU": lambda c: ratio(c, "worker_us", "peer", OURS),
        "server CPU": lambda c: ratio(c, "server_us", "peer", OURS),
        "total CPU": lambda c: ratio(c, "total_us", "peer", OURS),
    }
    for race in (sections.get("headline", {}), *sections.get("shapes", {}).get("shapes", [])):
        if {OURS, "peer"} <= (contenders := race.get("contenders", {})).keys():
            leads = [lead(contenders) for lead in measures.values()]
            cells = [f"{lead:.2f}" if lead >= 1 else f"**{lead:.2f}**" for lead in leads]
            rows.append([_shape(race), *cells])
    return table(["our lead in", *measures], rows) if rows else "The peer was not run."


def formats(section):
    rows = []
    for name, found in section["contenders"].items():
        spent = [run["worker_us"] for run in found["runs"]]
        scaled = median(run["worker_us"] / run["main_us"] for run in found["runs"])
        rows.append([name, *_costs(found), f"{min(spent):.0f} to {max(spent):.0f}", scaled])
    return table(["", *_COSTS, "worker µs, range", "worker over main"], rows)


def latency(section):
    labels = {
        "steady": f"steady, {section['rate']:,.0f} frames/s",
        "bursts": f"the same rate in bursts of {section['burst']:,.0f}",
        "light": "steady, at a quarter of the rate",
    }
    waits = ("p50_ms", "p99_ms", "max_ms", "max_lag")

    def cores(found):
        return (found["total_us"] + found["broker_and_producer_us"]) * found["frames_per_s"] / 1e6

    rows = [
        [labels[name], *(round(found[key]) for key in waits), *_costs(found)[1:3], cores(found)]
        for name, found in section["patterns"].items()
    ]
    return table(
        ["", "p50, ms", "p99, ms", "most, ms", "most lag", *_COSTS[1:3], "cores busy"], rows
    )


def memory(section):
    rows = [
        [_shape(case), case["backlog"], *(round(case["peak_mb"][kind]) for kind in ("pss", "rss"))]
        for case in section["cases"]
    ]
    return table(["workload", "backlog", "peak PSS, MB", "peak RSS, MB"], rows)


def commands(section):
    stores = section["stores"]
    rows = [
        [
            label,
            *(each[label][key] for each in stores.values() for key in ("seconds", "cpu_seconds")),
        ]
        for label in stores["TDengine"]
    ]
    start_up = [[name, *found.values(), "", ""] for name, found in section["start_up"].items()]
    header = [label for name in stores for label in (f"{name}, s", "its CPU, s")]
    return table(["`history-writer`", *header], start_up + rows)


def sizing(section):
    ours, rows = section["patterns"]["steady"], []
    for rate in (10_000, 50_000, 100_000, 250_000, 1_000_000):
        worker, server = (rate * ours[f"{part}_us"] / 1e6 for part in ("worker", "server"))
        pods, cores = (math.ceil(_HEADROOM * busy) for busy in (worker, server))
        rows.append([rate, worker, pods, server, cores, rate * Shape.frame_bytes // 10**6])
    header = ["worker cores busy", "pods of one core", "server cores busy", "server cores"]
    return table(["frames/s (extrapolated)", *header, "MB/s from the broker"], rows)


def sweep(section):
    by_cost = sorted(section["contenders"].items(), key=lambda item: item[1]["total_us"])
    return table(["the peer's settings", *_COSTS[1:]], [[n, *_costs(f)[1:]] for n, f in by_cost])


def runs(results):
    rows, machines = [], {}
    for name, section in results["sections"].items():
        if "error" in section:
            rows.append([name, "its last run failed", *[""] * 5])
        if ran := section.get("ran"):
            options, hardware = ran["options"], ran["hardware"]
            commit = ran["commit"] + " with changes" * ran["uncommitted_worker_changes"]
            given = [f"seed {options['seed']}", *map("=".join, options["set"])]
            given += [f"scale {options['scale']:g}"] * (options["scale"] != 1)
            figures = [options["runs"], round(ran["seconds"]), ran["load_average_before"]]
            rows.append([name, ran["at"], commit, ", ".join(given), *figures])
            machine = "{cores} {architecture} cores ({cpu}), {memory_gib} GB".format(**hardware)
            machines.setdefault(machine, {}).update(ran["versions"])
    header = ["section", "when", "commit", "options", "runs", "seconds", "load before"]
    notes = [
        f"{machine}; {', '.join(f'{name} {version}' for name, version in versions.items())}."
        for machine, versions in machines.items()
    ]
    return "\n\n".join([*notes, table(header, rows)])
