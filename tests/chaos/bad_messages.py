"""Compares the throughput of a clean stream with one that has 5% bad messages.

It runs as the benchmark does, on the real TDengine at TDENGINE_URL, and takes its options.
"""

import re

from benchmarks.__main__ import parse
from benchmarks.contenders import HistoryWriter
from benchmarks.race import race
from benchmarks.rig import BenchmarkError, Rig
from benchmarks.workload import Shape
from tests.chaos.report import table
from tests.harness.tdengine import chosen_server

_EVERY = 20
# What spoils a message, and whether it still gives a raw frame and a location.
_SPOILERS = (
    (lambda text: text[:-30], 0, 0),
    (lambda text: text[:-1] + b',"note":"\xff"}', 0, 0),
    (lambda text: b"[%s]" % text, 0, 0),
    (lambda text: b"", 0, 0),
    (lambda text: re.sub(rb'"latitude":[-\d.]+', b'"latitude":95.5', text), 1, 0),
    (lambda text: re.sub(rb'"event_time":[^,]+', b'"event_time":946684800000', text), 1, 0),
    (lambda text: re.sub(rb'"speed_kmh":[-\d.]+', b'"speed_kmh":"fast"', text), 1, 1),
)


class Spoilt(HistoryWriter):
    letters = frames_missing = locations_missing = 0

    def messages(self, backlog):
        messages = list(super().messages(backlog))
        # The first backlog is left whole: it creates the child tables.
        for place in range(0, len(messages) if backlog.first else 0, _EVERY):
            spoil, frames, locations = _SPOILERS[self.letters % len(_SPOILERS)]
            messages[place] = messages[place][0], spoil(messages[place][1])
            self.letters += 1
            self.frames_missing += 1 - frames
            self.locations_missing += 1 - locations
        return messages

    def verify(self):
        found = list(map(self.database.count, ("raw_frames", "locations", "dead_letters")))
        due = [self.sent - self.frames_missing, self.sent - self.locations_missing, self.letters]
        if found != due:
            raise BenchmarkError(f"stored (frames, locations, dead letters) {found}, not {due}")


def main():
    with chosen_server() as server, Rig(parse(), server) as rig:
        results = race(rig, Shape(), [HistoryWriter(rig, "clean"), Spoilt(rig, "5% bad")])
    columns = ("frames_per_s", "worker_us", "server_us")
    rows = [
        [name, *(f"{figures[column]:,.1f}" for column in columns)]
        for name, figures in results["contenders"].items()
    ]
    print(table(["stream", "messages/s", "worker CPU, µs each", "TDengine CPU, µs each"], rows))


if __name__ == "__main__":
    main()
