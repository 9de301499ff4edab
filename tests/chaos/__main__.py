"""Strikes workers, their broker and their store with faults, and compares every stored row.

TDENGINE_URL names a real server; without it the stand-in is used.
"""

import argparse
import sys
import time
from contextlib import ExitStack

from tests.chaos import report, schedule
from tests.chaos.faults import FAULTS
from tests.chaos.feeds import KafkaFeed, NsqFeed, two_nodes
from tests.chaos.rig import Rig, Setup
from tests.chaos.store import Store
from tests.harness.kafka import Kafka
from tests.harness.tdengine import chosen_server

_CONTROL_HELP = """\
a command that controls the real server. It is given one more argument: kill-taosd, start-taosd,
freeze-taosd, thaw-taosd, kill-adapter or start-adapter, and returns when that is done. Starting
what runs must be harmless. Without it those faults are left out"""


def _parser():
    parser = argparse.ArgumentParser(
        "make chaos ARGS=",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    option = parser.add_argument
    option("--source", choices=["kafka", "nsq"], default="kafka", help="the broker")
    option("--seed", type=int, default=Setup.seed, help="of the messages and the schedule")
    option("--faults", type=int, default=30, help="how many to strike")
    option("--only", nargs="+", choices=FAULTS, metavar="FAULT", help=f"of {', '.join(FAULTS)}")
    option("--overlap", type=float, default=0.4, help="the chance of two faults at once")
    option("--frames", type=int, default=0, help="keep publishing up to at least this many")
    option("--rate", type=int, default=Setup.rate, help="messages a second")
    option("--vehicles", type=int, default=Setup.vehicles, help="the size of the fleet")
    option("--workers", type=int, default=Setup.workers, help="processes of one consumer each")
    option("--session", type=float, default=6, help="seconds until a broker gives up on a worker")
    option("--store-control", metavar="COMMAND", help=_CONTROL_HELP)
    option(
        "--mutation",
        choices=["commit-before-write", "no-composite-key"],
        help="break the workers so; the run must then fail",
    )
    return parser


def main():
    parser = _parser()
    options = parser.parse_args()
    setup = Setup(
        *(options.seed, options.rate, options.vehicles, options.workers), mutation=options.mutation
    )
    with ExitStack() as stack:
        server = stack.enter_context(chosen_server())
        store = stack.enter_context(Store(server, options.store_control))
        usable = schedule.usable_faults(options.source, store.controllable)
        if unusable := set(options.only or ()) - set(usable):
            parser.error(f"{', '.join(unusable)}: needs another --source, or --store-control")
        if not store.controllable:
            print("Without --store-control, the server is never killed, frozen or restarted.")
        if options.source == "kafka":
            feed = KafkaFeed(stack.enter_context(Kafka()), options.session)
        else:
            feed = NsqFeed(stack.enter_context(two_nodes(options.session)), options.session)
        print(f"Seed {setup.seed}, from {options.source} into {server}", flush=True)
        steps = schedule.plan(setup.seed, options.only or usable, options.faults, options.overlap)
        rig = stack.enter_context(Rig(feed, store, setup))
        started = time.monotonic()

        def announce(line):
            print(f"{time.monotonic() - started:6.0f} s  {line}", flush=True)

        result = schedule.run(rig, steps, options.frames, announce)
        announce(f"done\n\n{report.describe(result)}")
    return 0 if result.passed else 1


if __name__ == "__main__":
    sys.exit(main())
