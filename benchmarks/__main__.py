"""`make bench`: runs sections on a real Kafka and on the TDengine at TDENGINE_URL."""

import argparse
import os
import sys
import time
import traceback
from pathlib import Path

import taosws

from benchmarks import report, results
from benchmarks.peer import peer_version
from benchmarks.rig import BenchmarkError, Rig
from benchmarks.sections import backlogs, commands, latency, memory, profile
from tests.harness.tdengine import chosen_server

_DEFAULT = (
    backlogs.headline,
    latency.latency,
    backlogs.formats,
    commands.commands,
    profile.profile,
    backlogs.shapes,
    memory.memory,
)
SECTIONS = {section.__name__: section for section in (*_DEFAULT, backlogs.sweep)}


def parse(arguments=None):
    listing = "".join(f"\n  {name:10}{section.__doc__}" for name, section in SECTIONS.items())
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog=f"sections:{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help="what to run; see below")
    add("--peer", type=_directory, metavar="DIR", help="holds plugins/ and connect-libs/")
    add("--native-client", type=_directory, metavar="DIR", help="holds libtaos.so, for the peer")
    add("--server-pids", type=int, nargs=2, metavar=("TAOSD", "ADAPTER"), help="default: by port")
    add("--scale", type=float, default=1, help="multiplies fleets, backlogs and rates")
    add("--runs", type=int, default=3, help="measured runs for each median (default: 3)")
    add("--seed", type=int, default=7, help="of the workloads (default: 7)")
    add("--only", action="append", metavar="NAME", help="run this contender, such as 'batch 500'")
    add(
        "--set",
        type=_setting,
        action="append",
        default=[],
        metavar="VARIABLE=VALUE",
        help="a setting for the worker",
    )
    add(
        "--fleet-seconds",
        type=float,
        default=120,
        metavar="S",
        help="how long `memory` may add vehicles (default: 120)",
    )
    add("--results", type=Path, default=results.LATEST, metavar="FILE", help="JSON to merge into")
    options = parser.parse_args(arguments)
    for name in sorted(set(options.sections) - SECTIONS.keys()):
        parser.error(f"there is no section {name}; choose from {', '.join(SECTIONS)}")
    if options.runs < 1 or not options.scale > 0:
        parser.error("--runs and --scale must be above zero")
    options.sections = options.sections or [section.__name__ for section in _DEFAULT]
    return options


def _directory(text):
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a directory")
    return Path(text).absolute()


def _setting(text):
    name, equals, value = text.partition("=")
    if not (equals and name.startswith("HISTORY_")):
        raise argparse.ArgumentTypeError("must look like HISTORY_WORKERS=1")
    return name, value


def run_sections(rig, sections, path):
    """Store each section's results as it ends. Returns the names of those that failed."""
    failed = []
    for name, section in sections.items():
        rig.say(f"== {name}")
        started = time.monotonic()
        try:
            ran = results.circumstances(rig)
            found = section(rig)
            ran |= {"seconds": time.monotonic() - started, "load_average_after": os.getloadavg()[0]}
            found["ran"] = ran
        except Exception as error:
            traceback.print_exc()
            found = {"error": f"{type(error).__name__}: {error}".splitlines()[0]}
            failed.append(name)
        results.merge(path, name, found)
    return failed


def main():
    options = parse()
    if not os.environ.get("TDENGINE_URL"):
        sys.exit("set TDENGINE_URL to a real TDengine on this machine, such as ws://127.0.0.1:6041")
    try:
        if options.peer:
            peer_version(options.peer)
        rig = Rig(options, chosen_server())
    except (BenchmarkError, taosws.Error) as error:
        sys.exit(f"cannot run the benchmark: {error}")
    with rig:
        chosen = {name: SECTIONS[name] for name in options.sections}
        failed = run_sections(rig, chosen, options.results)
    report.publish(options.results)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
