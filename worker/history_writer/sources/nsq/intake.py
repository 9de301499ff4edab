"""Keeps what nsqd sends within what the pipeline has room for."""

import asyncio
import time

from history_writer.pipeline.dispatcher import Pipeline
from history_writer.settings import MIB
from history_writer.sources.nsq.flow import TURN_CHECK_SECONDS, Flow, Tap

_TICK_SECONDS = 0.25
# RDY counts messages, not bytes, and more are on their way when it is lowered.
_SURPLUS_BYTES = 16 * MIB


class Intake:
    def __init__(self, pipeline: Pipeline) -> None:
        self.flow = Flow()
        self.open = True
        self._pipeline = pipeline
        self._surplus = 0

    def admits(self, size: int) -> bool:
        """Whether to keep messages of so many bytes, which have just come."""
        if self._pipeline.room:
            self._surplus = 0
        elif self._surplus < _SURPLUS_BYTES:
            self._surplus += size
        else:
            return False
        return self.open

    def received(self, tap: Tap) -> None:
        self.flow.received(tap, time.monotonic())
        # Not at once: the pipeline first hands a full batch to a writer, if one is free.
        asyncio.get_running_loop().call_soon(self._adjust)

    def answered(self) -> None:
        if self.flow.takes_turns:
            self.flow.spread(time.monotonic())

    def stop(self) -> None:
        self.open = False
        self._adjust()

    async def follow_pipeline(self) -> None:
        while True:
            await self._pipeline.until(lambda: self._budget != self.flow.budget)
            self._adjust()

    async def keep_time(self) -> None:
        while True:
            await asyncio.sleep(TURN_CHECK_SECONDS if self.flow.takes_turns else _TICK_SECONDS)
            self.flow.tick(time.monotonic())

    @property
    def _budget(self) -> int:
        pipeline = self._pipeline
        if not self.open:
            return 0
        if not pipeline.room:
            out_of_bytes = not pipeline.problem and pipeline.pending < pipeline.allowance
            if out_of_bytes or self._surplus >= _SURPLUS_BYTES:
                return 0
        return pipeline.allowance

    def _adjust(self) -> None:
        self.flow.set_budget(self._budget, time.monotonic())
