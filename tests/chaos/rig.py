"""Workers under a steady load, between a feed and a store."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from tests.chaos.feeds import PATIENCE_S
from tests.chaos.ledger import Ledger
from tests.chaos.stream import BURST, Stream
from tests.harness.process import clean_environment
from tests.harness.worker import Worker

_TICK_S = 0.1
_MUTANTS = Path(__file__).with_name("mutants")


@dataclass(frozen=True)
class Setup:
    seed: int = 1
    rate: int = 2000
    vehicles: int = 3000
    workers: int = 3
    timeout_s: float = 5  # the workers' wait for one statement
    mutation: str | None = None


def mutated(mutation):
    """The variables that break a worker as `mutants/sitecustomize.py` says."""
    paths = filter(None, [str(_MUTANTS), clean_environment().get("PYTHONPATH")])
    return {"PYTHONPATH": ":".join(paths), "CHAOS_MUTATION": mutation}


class Load:
    """Publishes the stream at a steady rate, on a thread, until it is stopped."""

    def __init__(self, stream, feed, rate):
        self.published = 0
        self._stream, self._feed, self._rate = stream, feed, rate
        self._numbering = threading.Lock()
        self._stopping = threading.Event()
        self._running = ThreadPoolExecutor(1).submit(self._run)

    def poison_next_block(self):
        """Make half of the next block of messages poison, and return the number after it."""
        with self._numbering:
            block = self.published // BURST + 1
            self._stream.poisoned_blocks.add(block)
        return (block + 1) * BURST

    def check(self):
        if self._running.done():
            self._running.result()

    def stop(self):
        self._stopping.set()
        self._running.result()

    def _run(self):
        started = time.monotonic()
        while not self._stopping.wait(_TICK_S):
            due = int((time.monotonic() - started) * self._rate)
            with self._numbering:
                numbers = range(self.published, min(due, self.published + self._rate))
                self.published = numbers.stop
            self._feed.publish([copy for n in numbers for copy in self._stream.messages(n)])


class Rig(ExitStack):
    def __init__(self, feed, store, setup):
        super().__init__()
        self.feed, self.store, self.setup = feed, store, setup
        start_ms = (int(time.time()) - 86_400) * 1000
        self.stream = Stream(setup.seed, start_ms, feed.topic, setup.vehicles)
        self.ledger = Ledger(self.stream, store.database)
        self.workers = []
        self.crashes = []  # the output of workers that ended badly, or logged a traceback

    def __enter__(self):
        try:
            self.callback(lambda: [worker.kill() for worker in self.workers])
            for worker in [self.add_worker() for _ in range(self.setup.workers)]:
                worker.wait_until_ready(PATIENCE_S)
            self.load = Load(self.stream, self.feed, self.setup.rate)
            self.callback(self.load.stop)
            self.feed.wait_for_progress()
        except BaseException:
            self.close()
            raise
        return self

    def add_worker(self):
        settings = self.feed.settings | self.store.settings
        settings |= {
            "HISTORY_WORKERS": 1,
            "HISTORY_BATCH_SIZE": 500,
            "HISTORY_BATCH_WAIT_MS": 100,
            "HISTORY_OPERATION_TIMEOUT_MS": int(self.setup.timeout_s * 1000),
        }
        if self.setup.mutation:
            settings |= mutated(self.setup.mutation)
        self.workers.append(worker := Worker(**settings))
        return worker

    def end_worker(self, worker, number=signal.SIGTERM):
        """Signal the worker alone, so that its writers may outlive it for a moment."""
        self.workers.remove(worker)
        alive = worker.running
        worker.signal(number)
        status = worker.wait(PATIENCE_S)
        worker.kill()
        due = -number if number == signal.SIGKILL else 0
        if not alive or status != due or "Traceback" in worker.output:
            start = max(0, worker.output.find("Traceback") - 500)
            self.crashes.append(f"status {status}: {worker.output[start:][:6000]}")

    def replace_crashed(self):
        """As a supervisor would. Each one still fails the run."""
        for worker in [worker for worker in self.workers if not worker.running]:
            self.end_worker(worker)
            self.add_worker().wait_until_ready(PATIENCE_S)

    def finish(self):
        """Stop the load, let the workers catch up and end, and return the ledger's verdict."""
        self.load.stop()
        self.feed.flush()
        self.feed.wait_until_acknowledged(PATIENCE_S + self.load.published / 1000)
        with ThreadPoolExecutor() as pool:
            list(pool.map(self.end_worker, list(self.workers)))
        return self.ledger.judge(self.load.published)
