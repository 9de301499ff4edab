"""The bytes of nsqd's TCP protocol. Nothing here does I/O."""

import struct
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

MAGIC = b"  V2"
HEARTBEAT = b"_heartbeat_"
RESPONSE, ERROR, MESSAGE = range(3)

_SIZE = struct.Struct(">I")
_HEAD = struct.Struct(">II")  # size, frame type
_MESSAGE_HEAD = struct.Struct(">IIq2x16s")  # and then time in ns, attempts, id


class NotNsqdError(Exception):
    """The peer speaks another protocol."""


@dataclass(slots=True)
class Frames:
    """What one read completed. Messages are held by column, as the pipeline takes them."""

    ids: list[str] = field(default_factory=list)
    times: list[int | None] = field(default_factory=list)
    bodies: list[bytes] = field(default_factory=list)
    replies: list[tuple[int, bytes]] = field(default_factory=list)


class FrameReader:
    def __init__(self) -> None:
        self._pieces: list[bytes] = []
        self._missing = 0

    def feed(self, data: bytes) -> Frames:
        frames = Frames()
        self._pieces.append(data)
        self._missing -= len(data)
        if self._missing > 0:  # a large message is joined once, not on every read
            return frames
        data = b"".join(self._pieces)
        start, end = 0, len(data)
        ids, times, bodies = frames.ids, frames.times, frames.bodies
        while end - start >= _HEAD.size:
            size, kind = _HEAD.unpack_from(data, start)
            stop = start + _SIZE.size + size
            body = start + (_MESSAGE_HEAD.size if kind == MESSAGE else _HEAD.size)
            if kind > MESSAGE or stop < body:
                raise NotNsqdError
            if stop > end:
                self._missing = stop - end
                break
            if kind == MESSAGE:
                _, _, nanoseconds, message_id = _MESSAGE_HEAD.unpack_from(data, start)
                ids.append(message_id.decode("latin-1"))
                times.append(nanoseconds // 1_000_000)
                bodies.append(data[body:stop])
            else:
                frames.replies.append((kind, data[body:stop]))
            start = stop
        self._pieces = [data[start:]] if start < end else []
        return frames


def command(line: str, body: bytes | None = None) -> bytes:
    return f"{line}\n".encode() + (b"" if body is None else _sized(body))


def for_each(verb: str, ids: Collection[str], argument: str = "") -> bytes:
    """One command for each message id."""
    end = f" {argument}\n" if argument else "\n"
    return f"{verb} {f'{end}{verb} '.join(ids)}{end}".encode("latin-1") if ids else b""


def publish(topic: str, bodies: Sequence[bytes]) -> bytes:
    return command(f"MPUB {topic}", _SIZE.pack(len(bodies)) + b"".join(map(_sized, bodies)))


def _sized(body: bytes) -> bytes:
    return _SIZE.pack(len(body)) + body
