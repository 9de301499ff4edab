"""What the worker and a writer process say to each other: MessagePack, after its length."""

import struct
from pathlib import Path
from typing import Any

from msgspec import Struct, msgpack

from history_writer.messages import Messages
from history_writer.stores.config import StoreConfig
from history_writer.tables.planner import Reading

LENGTH = struct.Struct("!I")
# A frame with no body says "still at work". A writer sends one when it is ready, and then
# before a statement whenever this long has passed, so the timeout applies to each statement.
PROGRESS_SECONDS = 0.05


class WriterConfig(Struct, frozen=True):
    store: StoreConfig
    reading: Reading


class Job(Struct, array_like=True):
    runs: list[Messages]
    location_batch_size: int


_encode = msgpack.Encoder(enc_hook=str).encode


def framed(message: Any) -> tuple[bytes, bytes]:
    body = _encode(message)
    return LENGTH.pack(len(body)), body


def decoder(wanted: type[Any]) -> msgpack.Decoder[Any]:
    return msgpack.Decoder(wanted, dec_hook=lambda _, text: Path(text))
