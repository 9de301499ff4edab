"""JSON Lines files as a source. They have no acknowledgement: storing them again is harmless."""

import asyncio
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from io import BufferedReader, FileIO
from pathlib import Path

from history_writer.errors import Problem, UserError
from history_writer.messages import Messages
from history_writer.pipeline.dispatcher import Pipeline

STANDARD_INPUT = Path("-")
MAX_LINE_BYTES = 64 * 1024 * 1024
_BLOCK_BYTES = 512 * 1024
_BLANK = b" \t\r\xef\xbb\xbf"  # with the byte-order mark


def read_lines(path: Path, topic: str) -> Iterator[tuple[Messages, int]]:
    """The lines that are not blank, a block at a time, with the bytes that each block took."""
    origin = str(path)
    try:
        # After a readline, read1 gives only what is left in the buffer.
        with BufferedReader(FileIO(0 if path == STANDARD_INPUT else path), _BLOCK_BYTES) as file:
            first = 1
            while block := file.read1(_BLOCK_BYTES):
                if not block.endswith(b"\n"):
                    block += (rest := file.readline(MAX_LINE_BYTES))
                    if len(rest) == MAX_LINE_BYTES:
                        line = first + block.count(b"\n", 0, -1)
                        raise UserError(f"{origin}: line {line} is over {MAX_LINE_BYTES} bytes")
                lines = block.splitlines()
                numbers: list[int | str] = [
                    number for number, line in enumerate(lines, first) if line.lstrip(_BLANK)
                ]
                values = lines
                if len(numbers) < len(lines):
                    values = [line for line in lines if line.lstrip(_BLANK)]
                yield Messages(topic, origin, values, [None] * len(values), numbers), len(block)
                first += len(lines)
    except OSError as error:
        raise UserError(f"cannot read {origin}: {error.strerror}") from None


class FileSource:
    problem: Problem | None = None
    healthy = True

    def __init__(
        self, paths: Sequence[Path], topic: str, pipeline: Pipeline, on_read: Callable[[int], None]
    ) -> None:
        self._blocks = (block for path in paths for block in read_lines(path, topic))
        self._pipeline = pipeline
        self._on_read = on_read
        self._taking = True
        self.finished = False

    async def run(self) -> None:
        pipeline = self._pipeline
        try:
            while block := await self._next_block():
                messages, size = block
                await pipeline.until(lambda: pipeline.room and self._taking)
                if messages.values:
                    pipeline.submit(messages, lambda start, stop, deferred: None)
                self._on_read(size)
        except UserError:
            await pipeline.until(lambda: not pipeline.pending)
            raise
        await pipeline.until(lambda: not pipeline.pending and not pipeline.problem)
        self.finished = True

    def stop_intake(self) -> None:
        self._taking = False

    async def close(self) -> None:
        """Files are closed as they end."""

    async def _next_block(self) -> tuple[Messages, int] | None:
        # A pipe may be silent for ever, and an executor's thread would then block the exit.
        future: Future[tuple[Messages, int] | None] = Future()

        def read() -> None:
            future.set_running_or_notify_cancel()
            try:
                future.set_result(next(self._blocks, None))
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=read, daemon=True).start()
        return await asyncio.wrap_future(future)
