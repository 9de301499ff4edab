"""Stores one batch. What the store refuses is isolated, and the rest goes in."""

import time
from collections.abc import Callable, Sequence

from history_writer.decode.sheet import Faults
from history_writer.errors import Cause, StoreError
from history_writer.messages import Batch, Outcome, Reason
from history_writer.stores.base import RowsRefusedError, Store, inspect
from history_writer.tables.planner import Plan, Planner, Reading
from history_writer.tables.schema import Role

_CHECK_EVERY_SECONDS = 60
_ENOUGH_FRAMES = 1000  # to doubt a mapped field that none of them had


class _UndecodableError(Exception):
    """Decoding broke on a message. That must not stop its partition."""

    def __init__(self, error: Exception) -> None:
        super().__init__(f"could not be decoded: {error!r:.200}")
        self.reason = Reason.TOO_DEEP if type(error) is RecursionError else Reason.INTERNAL_ERROR


class BatchWriter:
    def __init__(
        self,
        store: Store,
        reading: Reading,
        clock: Callable[[], float] = time.time,
        writes_letters: bool = True,
    ) -> None:
        self._store = store
        self._reading = reading
        self._clock = clock
        self._writes_letters = writes_letters
        self._planner: Planner | None = None
        self._checked_at = 0.0
        self._frames = 0
        self._warnings: list[str] = []

    def write(self, batch: Batch, location_batch_size: int = 500) -> Outcome:
        """Store a batch. An empty one only checks the store."""
        self._batch, self._location_batch_size = batch, location_batch_size
        self._outcome = Outcome()
        self._checked_again = False
        try:
            if not batch.values or abs(self._clock() - self._checked_at) > _CHECK_EVERY_SECONDS:
                self._check()
            self._isolate(range(len(batch.values)))
        except StoreError as error:
            self._store.close()
            self._checked_at = 0.0
            return Outcome(problem=error.problem)
        finally:
            del self._batch
        self._frames += self._outcome.frames
        doubts = self._planner.doubts() if self._planner and self._frames >= _ENOUGH_FRAMES else []
        self._outcome.warnings = self._warnings + doubts
        return self._outcome

    def _check(self) -> bool:
        """Run the start-up check, and tell whether the store has changed since the last."""
        found = inspect(self._store, self._reading.mapping, create=True)
        changed = self._planner is None or self._planner.catalog != found.catalog
        if changed:
            self._planner, self._frames = Planner(self._reading, found.catalog), 0
        self._checked_at, self._warnings = self._clock(), found.database.warnings
        return changed

    def _isolate(self, indexes: Sequence[int]) -> None:
        try:
            self._insert(self._plan(indexes))
        except (RowsRefusedError, _UndecodableError) as error:
            # Before any message is blamed, make sure that the fault is not the store's.
            if not self._checked_again:
                self._checked_again = True
                # The check may have mended the cause, so a lone message is tried again too.
                if self._check() or len(indexes) == 1:
                    return self._isolate(indexes)
            if len(indexes) == 1:
                return self._salvage(indexes[0], error)
            middle = len(indexes) // 2
            self._isolate(indexes[:middle])
            self._isolate(indexes[middle:])
        return None

    def _salvage(self, index: int, error: RowsRefusedError | _UndecodableError) -> None:
        """Give one message its dead letter, and keep its raw frame if that is not at fault."""
        faults = Faults()
        if isinstance(error, _UndecodableError):
            faults.add(index, error.reason, "the message", str(error))
        else:
            self._outcome.refusals += 1
            if error.may_pass_later and self._batch.retriable[index]:
                self._outcome.deferred.append(index)
                return
            faults.add(index, Reason.REFUSED, "a row", f"was refused by the store: {error}")
            plan = self._plan([index], faults)
            plan.rows["locations"].clear()
            try:
                self._insert(plan)
                return
            except RowsRefusedError:
                pass
        try:
            self._insert(self._plan([], faults))
        except RowsRefusedError as refusal:
            message = f"the store refuses even a dead letter: {refusal}"
            raise StoreError(message, Cause.STORE_MISCONFIGURED) from None

    def _plan(self, indexes: Sequence[int], faults: Faults | None = None) -> Plan:
        assert self._planner
        try:
            return self._planner.plan(self._batch, indexes, self._clock(), faults)
        except MemoryError:
            raise
        except Exception as error:
            raise _UndecodableError(error) from error

    def _insert(self, plan: Plan) -> None:
        roles: list[Role] = ["chunks", "frames"]
        roles += ["dead_letters"] if self._writes_letters else []
        first = [rows for role in roles for rows in plan.rows[role] if len(rows)]
        locations = [
            part
            for rows in plan.rows["locations"]
            for part in rows.slices(self._location_batch_size)
        ]
        if first:
            self._store.insert(first + locations[:1])
        for part in locations[1:]:
            self._store.insert([part])
        outcome = self._outcome
        outcome.frames += plan.count("frames")
        outcome.locations += plan.count("locations")
        outcome.no_fix += plan.no_fix
        outcome.rejections += plan.rejections
