"""A writer process: jobs come on standard input, and it ends when that closes."""

import gc
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import suppress

from history_writer.messages import Batch
from history_writer.writer.batch_writer import BatchWriter
from history_writer.writer.protocol import (
    LENGTH,
    PROGRESS_SECONDS,
    Job,
    WriterConfig,
    decoder,
    framed,
)


def _requests() -> Iterator[bytes]:
    while header := sys.stdin.buffer.read(LENGTH.size):
        (length,) = LENGTH.unpack(header)
        if len(body := sys.stdin.buffer.read(length)) < length:
            return
        yield body


def main() -> None:
    # A signal for the whole group must leave the worker its writers for the last flush.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    # Whatever a library prints must not land among the replies.
    replies = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    heard_at = 0.0

    def report_progress() -> None:
        nonlocal heard_at
        if time.monotonic() - heard_at > PROGRESS_SECONDS:
            os.write(replies, LENGTH.pack(0))
            heard_at = time.monotonic()

    requests = _requests()
    config: WriterConfig = decoder(WriterConfig).decode(next(requests))
    writer = BatchWriter(config.store.make(report_progress), config.reading)
    gc.freeze()
    gc.set_threshold(100_000)  # a batch makes many containers, and few cycles
    report_progress()
    with open(replies, "wb") as output:  # noqa: PTH123
        for job in map(decoder(Job).decode, requests):
            heard_at = time.monotonic()
            output.writelines(framed(writer.write(Batch.of(job.runs), job.location_batch_size)))
            output.flush()
            gc.collect(0)  # an exception's cycle may hold the batch


if __name__ == "__main__":
    with suppress(BrokenPipeError, StopIteration):  # the worker is gone
        main()
