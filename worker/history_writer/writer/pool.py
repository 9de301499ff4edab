"""The worker's side of its writer processes: starts them, times them, and replaces them."""

import asyncio
import os
import sys
import time
from contextlib import suppress
from dataclasses import dataclass

from history_writer.errors import Cause, FailureClass, Problem
from history_writer.messages import Outcome
from history_writer.writer.protocol import LENGTH, Job, WriterConfig, decoder, framed

_START_SECONDS = 60
# Left alone, glibc gives a batch's buffers back to the kernel, and faults them in for the next.
_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": "4000000", "MALLOC_TRIM_THRESHOLD_": "16000000"}
_decode_outcome = decoder(Outcome).decode


@dataclass(frozen=True)
class Attempt:
    outcome: Outcome
    seconds: float
    failure: FailureClass | None = None


class WriterPool:
    """Has a process for each job at once, and keeps them. The caller bounds the jobs."""

    def __init__(self, config: WriterConfig, timeout_seconds: float) -> None:
        self._config = config
        self._timeout = timeout_seconds
        self._idle: list[asyncio.subprocess.Process] = []

    async def write(self, job: Job) -> Attempt:
        process = None
        started = time.monotonic()
        try:
            process = await self._take()
            started = time.monotonic()
            _send(process, job)
            while not (reply := await _receive(process, self._timeout)):
                pass
        except TimeoutError:
            failure, message = FailureClass.TIMEOUT, f"no answer in {self._timeout:g} s"
        except (asyncio.IncompleteReadError, OSError, RuntimeError):
            failure, message = FailureClass.WRITER_CRASH, "a writer process ended"
        else:
            self._idle.append(process)
            process = None
            outcome: Outcome = _decode_outcome(reply)
            found = outcome.problem.failure_class if outcome.problem else None
            return Attempt(outcome, time.monotonic() - started, found)
        finally:
            # A call to a frozen server cannot be interrupted in any other way.
            if process:
                await _kill(process)
        problem = Problem(Cause.STORE_UNAVAILABLE, f"a write failed: {message}")
        return Attempt(Outcome(problem=problem), time.monotonic() - started, failure)

    async def close(self) -> None:
        """Let idle writers end by themselves, so that they close their store."""
        processes, self._idle = self._idle, []
        for process in processes:
            assert process.stdin
            process.stdin.close()
        for process in processes:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._timeout):
                    await process.wait()
            await _kill(process)

    async def _take(self) -> asyncio.subprocess.Process:
        while self._idle:
            # The one used last has the warmest caches.
            if (process := self._idle.pop()).returncode is None:
                return process
        pipe = asyncio.subprocess.PIPE
        command = (sys.executable, "-P", "-m", "history_writer.writer")
        process = await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, env=_ALLOCATOR | dict(os.environ)
        )
        try:
            _send(process, self._config)
            await _receive(process, _START_SECONDS)
        except BaseException:
            await _kill(process)
            raise
        return process


def _send(process: asyncio.subprocess.Process, message: WriterConfig | Job) -> None:
    assert process.stdin
    process.stdin.writelines(framed(message))


async def _receive(process: asyncio.subprocess.Process, seconds: float) -> bytes:
    assert process.stdout
    async with asyncio.timeout(seconds):
        (length,) = LENGTH.unpack(await process.stdout.readexactly(LENGTH.size))
        return await process.stdout.readexactly(length)


async def _kill(process: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        process.kill()
    await process.wait()
