"""What a source hands to a writer, and what the writer answers."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Self

from msgspec import Struct, field

from history_writer.errors import Problem

MAX_MESSAGE_BYTES = 8 * 1024 * 1024


class Messages(Struct, array_like=True, gc=False):
    """Messages from one place, held by column because the hot path never visits them singly."""

    topic: str
    origin: str  # a Kafka partition, an nsqd address or a file
    values: list[bytes]
    times: list[int | None]  # the broker's, in epoch ms
    positions: list[int | str]  # offsets, message ids or line numbers
    retriable: bool = False  # the source can deliver one of them again later

    def __len__(self) -> int:
        return len(self.values)

    def slice(self, start: int, stop: int) -> "Messages":
        cut = slice(start, stop)
        columns = self.values[cut], self.times[cut], self.positions[cut]
        return Messages(self.topic, self.origin, *columns, self.retriable)


class Batch(Struct):
    """Several `Messages` end to end. A message is known by its index here."""

    values: list[bytes] = []
    times: list[int | None] = []
    positions: list[int | str] = []
    topics: list[str] = []
    origins: list[str] = []
    retriable: list[bool] = []
    # A replay pins the `ts` of frames that are stored already, so that it adds no second row.
    pinned: dict[int, int] = {}

    @classmethod
    def of(cls, runs: Iterable[Messages]) -> Self:
        batch = cls()
        for run in runs:
            batch.values += run.values
            batch.times += run.times
            batch.positions += run.positions
            batch.topics += [run.topic] * len(run)
            batch.origins += [run.origin] * len(run)
            batch.retriable += [run.retriable] * len(run)
        return batch


class Reason(StrEnum):
    """Why a message has a dead letter. The values are stored, and label a metric."""

    EMPTY = "empty"
    TOO_LARGE = "too_large"
    NOT_UTF8 = "not_utf8"
    INVALID_JSON = "invalid_json"
    TOO_DEEP = "too_deep"
    NOT_AN_OBJECT = "not_an_object"
    NO_TIME = "no_time"
    REFUSED = "refused"
    INTERNAL_ERROR = "internal_error"
    # With these the raw frame is stored as well.
    BAD_TIME = "bad_time"
    BAD_LOCATION = "bad_location"
    BAD_VALUE = "bad_value"
    WRONG_FORMAT = "wrong_format"


class Rejection(Struct, array_like=True):
    """One message's dead letter, without its bytes."""

    index: int
    reason: Reason
    detail: str
    source: str


class Outcome(Struct):
    """What became of a batch. With a `problem`, none of it may be acknowledged."""

    frames: int = 0
    locations: int = 0
    no_fix: int = 0
    refusals: int = 0
    rejections: list[Rejection] = field(default_factory=list)
    deferred: list[int] = field(default_factory=list)  # not stored; the source must deliver again
    warnings: list[str] = field(default_factory=list)
    problem: Problem | None = None
