"""What a worker and its writer processes hold."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil


class Footprint(NamedTuple):
    processes: int
    sockets: int
    megabytes: float  # resident, of all the processes
    main_megabytes: float


def footprint(worker):
    sockets, sizes = 0, []
    for pid in (worker.pid, *worker.child_pids()):
        with suppress(psutil.NoSuchProcess, OSError):
            sizes.append(psutil.Process(pid).memory_info().rss / 1e6)
            sockets += sum(map(_is_socket, Path(f"/proc/{pid}/fd").iterdir()))
    return Footprint(len(sizes), sockets, sum(sizes), sizes[0])


def _is_socket(descriptor):
    """By descriptor, since a socket that was reset and never closed is in no TCP table."""
    with suppress(OSError):
        return os.fspath(descriptor.readlink()).startswith("socket:")
    return False
