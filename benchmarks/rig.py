"""What every section runs on: a real TDengine on this machine, the brokers, and the options."""

import sys
import tempfile
import time
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from benchmarks.usage import cpu_seconds
from tests.harness.kafka import Kafka
from tests.harness.kafka_broker import FULL_JVM

# Generous, because a busy machine must slow a run down and not fail it.
PATIENCE_S = 900
_QUIET_CORES = 0.1
_QUIET_FOR_S = 0.25


class BenchmarkError(Exception):
    """The benchmark cannot run, or a contender did not store what it was sent."""


class Rig(ExitStack):
    def __init__(self, options, tdengine):
        super().__init__()
        self.options, self.tdengine = options, tdengine
        pids = options.server_pids or (
            _listener(int(self.native_address.rpartition(":")[2]), "taosd"),
            _listener(urlsplit(tdengine.url).port, "taosadapter"),
        )
        self._pids = dict(zip(("taosd", "adapter"), pids, strict=True))
        self._started = time.monotonic()

    @cached_property
    def native_address(self):
        return self.tdengine.query("SELECT endpoint FROM information_schema.ins_dnodes")[0][0]

    @cached_property
    def kafka(self):
        return self.enter_context(Kafka(jvm_options=FULL_JVM))

    @cached_property
    def directory(self):
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="history-bench-")))

    def say(self, text):
        print(f"{time.monotonic() - self._started:5.0f} s  {text}", file=sys.stderr, flush=True)

    def server_cpu(self):
        return {name: cpu_seconds(pid) for name, pid in self._pids.items()}

    def settle(self):
        """Wait until the server has no more work, so that none is charged to what comes next."""
        deadline = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline:
            before = sum(self.server_cpu().values())
            time.sleep(_QUIET_FOR_S)
            if sum(self.server_cpu().values()) - before < _QUIET_CORES * _QUIET_FOR_S:
                return
        raise BenchmarkError("TDengine stays busy; give the benchmark a server of its own")


def _listener(port, name):
    for socket in psutil.net_connections("tcp"):
        listening = socket.status == psutil.CONN_LISTEN and socket.laddr.port == port
        if listening and socket.pid and psutil.Process(socket.pid).name() == name:
            return socket.pid
    raise BenchmarkError(
        f"no {name} of this user listens on port {port}; "
        "run a real TDengine on this machine, and name its processes with --server-pids"
    )
