"""Where a writer process spends its CPU."""

import cProfile
import os
import pstats
import time
from collections import Counter
from unittest import mock

from benchmarks.rig import BenchmarkError
from benchmarks.workload import Shape, Workload
from history_writer.configure import store_and_reading
from history_writer.messages import Batch, Messages
from history_writer.writer.batch_writer import BatchWriter
from tests.harness.process import clean_environment

_BATCH = 500
_MODULES = 8


def profile(rig):
    """A writer's CPU by module, at the headline's workload."""
    shape = Shape(backlog=50_000).scaled(rig.options.scale)
    workload = Workload(shape, rig.options.seed)
    # Time in compiled code counts for the module that called it.
    profiler = cProfile.Profile(time.process_time, builtins=False)
    with rig.tdengine.database() as database:
        with mock.patch.dict(os.environ, clean_environment(**database.settings), clear=True):
            store, reading = store_and_reading(None)
        writer = BatchWriter(store.make(), reading)
        _write(writer, _batches(workload.take(shape.vehicles + shape.backlog)))
        profiler.runcall(_write, writer, _batches(workload.take(shape.backlog)))
    spent = Counter()
    for (file, _, _), (_, _, own_seconds, _, _) in pstats.Stats(profiler).stats.items():
        _, inside, module = file.rpartition("/history_writer/")
        spent[module if inside else ""] += own_seconds * 1e6 / shape.backlog
    largest = dict([each for each in spent.most_common() if each[0]][:_MODULES])
    return {"us_by_module": largest | {"the rest": spent.total() - sum(largest.values())}}


def _batches(backlog):
    values = [text for _, text in backlog.frames]
    whole = Messages("frames", "0", values, [None] * len(values), list(range(len(values))))
    return [Batch.of([whole.slice(n, n + _BATCH)]) for n in range(0, len(values), _BATCH)]


def _write(writer, batches):
    for batch in batches:
        if (outcome := writer.write(batch)).frames != len(batch.values):
            raise BenchmarkError(f"a batch was not stored: {outcome.problem or outcome.rejections}")
