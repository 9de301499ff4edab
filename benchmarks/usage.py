"""CPU time and memory of other processes, on Linux."""

import time
from contextlib import suppress

import psutil

_MEMORY_EVERY_S = 0.25


def cpu_seconds(pid):
    """User and system time of all threads. /proc counts in ticks of 10 ms, which is too coarse."""
    return time.clock_gettime(~pid << 3 | 2)  # the id that clock_getcpuclockid(3) gives


def family_cpu(pid):
    """CPU seconds of a process, and of all its descendants, living or ended."""
    process = psutil.Process(pid)
    times = process.cpu_times()
    children = times.children_user + times.children_system
    for child in process.children(recursive=True):
        with suppress(OSError):
            children += cpu_seconds(child.pid)
    return {"main": cpu_seconds(pid), "children": children}


class PeakMemory:
    """The most that a process and its descendants held together, of all samples."""

    def __init__(self, pid):
        self._process = psutil.Process(pid)
        self._due = 0
        self.megabytes = {"pss": 0, "rss": 0}

    def sample_if_due(self):
        if time.monotonic() >= self._due:
            self.sample()

    def sample(self):
        self._due = time.monotonic() + _MEMORY_EVERY_S
        readings = []
        for process in (self._process, *self._process.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                readings.append(process.memory_full_info())
        for kind, peak in self.megabytes.items():
            self.megabytes[kind] = max(peak, sum(getattr(each, kind) for each in readings) / 1e6)
