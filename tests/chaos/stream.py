"""The messages of a run, and the rows that each must become, from a seed and a number alone.

Nothing here is imported from the product: the expected rows restate the documented format.
"""

import json
import re
import struct
from enum import Enum, auto
from hashlib import blake2b, shake_128
from typing import NamedTuple

# The proxy refuses any statement that holds this, as a server refuses a bad row.
REFUSED_MARK = "a row that the store refuses"
ANY_HASH = object()
BURST = 512

_FRAMES_PER_MS = 4
_PIECE_BYTES = 60_000
_DRAWS = struct.Struct("<HHIIHHH")
_MARK = re.compile(rb"#(\d+)#")
# A location row has no raw bytes, so its longitude carries the message's number.
_WEST = 70

_AWKWARD_VEHICLES = (
    *("Ab-1", "ab_1", "AB-1", "沪A12345", "京A12345"),
    *("o'brien", "back\\", "a.b `c`", "'); DROP TABLE raw_frames; --", "x" * 200),
)
_AWKWARD_TEXTS = (
    *("a\\'b", "ends in \\", "'); DROP TABLE locations; --", "\"quoted\" `and` ''", "\\x41\\0\\n"),
    *("校验失败: 车辆 🚚", "two\nlines\r\n\tand a tab", "%s %d %% \\% \\_ ?", "NULL", " padded "),
)
_POISONS = (
    ("invalid_json", b'{"event_id":"#%d#","vehicle_id":"cut sho'),
    ("invalid_json", b"#%d# '); DROP TABLE dead_letters; -- \\"),
    ("invalid_json", b'{"event_id":"#%d#"}\0\0'),
    ("not_utf8", b'{"event_id":"#%d#","vehicle_id":"\xbb\xa6A\xff"}'),
    ("not_an_object", b'["#%d#"]'),
)
_TOO_DEEP = ("too_deep", b'{"event_id":"#%d#","parsed":' + b"[" * 3000 + b"]" * 3000 + b"}")
_LONG_POISON = ("invalid_json", b"#%d#" + b"seventy thousand bytes " * 3100)


class Kind(Enum):
    PLAIN = auto()
    AWKWARD = auto()  # text that SQL and JSON must escape
    TWIN = auto()  # the vehicle and millisecond of the message before it
    NAMESAKE = auto()  # a twin that has its event id too
    ANONYMOUS = auto()  # no event id
    RESENT = auto()  # published twice
    NO_FIX = auto()
    BAD_LOCATION = auto()
    NUL = auto()  # text that SQL cannot hold, so it goes to chunks
    OVERSIZED = auto()
    REFUSED = auto()
    POISON = auto()


# Shares of 65,536. The rest are plain.
_SHARES = {
    Kind.AWKWARD: 2000,
    Kind.TWIN: 3000,
    Kind.NAMESAKE: 500,
    Kind.ANONYMOUS: 500,
    Kind.RESENT: 300,
    Kind.NO_FIX: 300,
    Kind.BAD_LOCATION: 100,
    Kind.NUL: 20,
    Kind.OVERSIZED: 6,
    Kind.REFUSED: 2,
    Kind.POISON: 200,
}
_KINDS = [kind for kind, share in _SHARES.items() for _ in range(share)]
_KINDS += [Kind.PLAIN] * (65_536 - len(_KINDS))
# The first messages have every kind twice, so that the shortest run has the rarest.
_OPENING = [kind for kind in Kind for kind in (Kind.PLAIN, kind)] * 2


class Frame(NamedTuple):
    """An envelope's members, as the text that is sent."""

    kind: Kind
    ts: int
    vehicle: str
    event_id: str | None
    raw_hex: str
    parsed: str
    position: tuple
    note: str | None

    @property
    def event_time(self):
        return self.ts // 1000 * 1000

    @property
    def fields(self):
        north, east, speed, direction, altitude = self.position
        return (
            f'{{"latitude":{north},"longitude":{east},"speed_kmh":{speed},'
            f'"direction":{direction},"altitude_m":{altitude}}}'
        )


class Stream:
    """Methods named for a table give what message `n` must leave there, or None for nothing."""

    def __init__(self, seed, start_ms, topic, vehicles, clean=False):
        self._key = str(seed).encode()
        self._start_ms, self._topic, self._clean = start_ms, topic, clean
        self._vehicles = [*_AWKWARD_VEHICLES, *(f"0138{n:08}" for n in range(vehicles))][:vehicles]
        self._quoted = {vehicle: _json(vehicle) for vehicle in self._vehicles}
        # In these blocks of BURST messages, every second one is poison.
        self.poisoned_blocks = set()

    def kind(self, n, draw=None):
        if n % 2 and n // BURST in self.poisoned_blocks:
            return Kind.POISON
        if self._clean:
            return Kind.PLAIN
        if n < len(_OPENING):
            return _OPENING[n]
        return _KINDS[_DRAWS.unpack_from(self._digest(n))[0] if draw is None else draw]

    def messages(self, n):
        """The routing key and bytes of each copy that is published."""
        frame = self._frame(n)
        if frame.kind is Kind.POISON:
            return [(frame.vehicle, self._poison(n)[1])]
        return [(frame.vehicle, self._envelope(frame, n))] * (1 + (frame.kind is Kind.RESENT))

    def raw_frames(self, n):
        frame = self._frame(n)
        if frame.kind in (Kind.POISON, Kind.REFUSED):
            return None
        parsed, error, extra, pieces = frame.parsed, frame.note, None, 0
        if frame.kind is Kind.OVERSIZED:
            parsed, pieces = None, -(-len(parsed.encode()) // _PIECE_BYTES)
        elif frame.kind is Kind.NUL:
            error, pieces = None, 1
        if frame.note or frame.kind is Kind.BAD_LOCATION:
            extra = f"{{{self._unknown_member(frame, n)}}}"
        return (
            *(frame.ts, "jt808", frame.vehicle, frame.event_id or ANY_HASH, frame.raw_hex),
            *("0x0200", frame.event_time, parsed, frame.fields, extra),
            *("error" if frame.note else "ok", error, self._topic, pieces),
        )

    def locations(self, n):
        frame = self._frame(n)
        if frame.kind in (Kind.POISON, Kind.REFUSED, Kind.NO_FIX, Kind.BAD_LOCATION):
            return None
        event_id = frame.event_id or ANY_HASH
        return (frame.event_time, "jt808", frame.vehicle, event_id, *frame.position)

    def raw_frame_payload_chunks(self, n):
        frame = self._frame(n)
        spilt = {
            Kind.OVERSIZED: ("parsed_json", frame.parsed),
            Kind.NUL: ("parse_error", frame.note),
        }
        if frame.kind not in spilt:
            return None
        column, text = spilt[frame.kind]
        return (frame.ts, "jt808", frame.vehicle, column, text.encode())

    def dead_letters(self, n):
        frame = self._frame(n)
        if frame.kind is Kind.POISON:
            return (self._topic, *self._poison(n))
        reason = {Kind.BAD_LOCATION: "bad_location", Kind.REFUSED: "refused"}.get(frame.kind)
        return reason and (self._topic, reason, self._envelope(frame, n))

    def _digest(self, n):
        return blake2b(n.to_bytes(8), key=self._key).digest()

    def _frame(self, n):
        digest = self._digest(n)
        draw, choice, vehicle, north, speed, direction, altitude = _DRAWS.unpack_from(digest)
        kind = self.kind(n, draw)
        vehicle, event_id, note = self._vehicles[vehicle % len(self._vehicles)], f"e-{n}", None
        position = (
            (18_000_000 + north % 35_000_000) / 1e6,
            (_WEST * 1_000_000 + n) / 1e6,
            *(speed % 1200 / 10, direction % 360, altitude % 3000),
        )
        parsed = f'{{"msg_id":512,"msg_sn":{n % 65_536},"additional":"{digest[:24].hex()}"}}'
        match kind:
            case Kind.PLAIN:
                pass
            case Kind.TWIN | Kind.NAMESAKE if n % _FRAMES_PER_MS:
                before = self._frame(n - 1)
                vehicle = before.vehicle
                event_id = before.event_id if kind is Kind.NAMESAKE else event_id
            case Kind.ANONYMOUS:
                event_id = None
            case Kind.AWKWARD:
                note = _AWKWARD_TEXTS[choice % len(_AWKWARD_TEXTS)]
                event_id, parsed = f"{n} {note}", f'{{ "text": {_json(note)}, "n": 1.50 }}'
            case Kind.NUL:
                note = f"a NUL \0 in {n}"
            case Kind.REFUSED:
                note = REFUSED_MARK
            case Kind.NO_FIX:
                position = (0, 0, *position[2:])
            case Kind.BAD_LOCATION:
                position = (95.5, *position[1:])
            case Kind.OVERSIZED:
                parsed = _json({"log": "日志'\\" + shake_128(digest).hexdigest(20_000 + choice)})
        ts = self._start_ms + n // _FRAMES_PER_MS
        raw_hex = f"7e{n:010x}{digest[24:].hex()}7e"
        return Frame(kind, ts, vehicle, event_id, raw_hex, parsed, position, note)

    def _envelope(self, frame, n):
        members = '"parse_status":"ok"'
        if frame.note:
            members = f'"parse_status":"error","parse_error":{_json(frame.note)}'
        if frame.note or frame.kind is Kind.BAD_LOCATION:
            members += f",{self._unknown_member(frame, n)}"
        if frame.event_id:
            members += f',"event_id":{_json(frame.event_id)}'
        return (
            f'{{"protocol":"jt808","vehicle_id":{self._quoted[frame.vehicle]},'
            f'"message_type":"0x0200","received_at":{frame.ts},"event_time":{frame.event_time},'
            f'"raw_hex":"{frame.raw_hex}","parsed":{frame.parsed},'
            f'"parsed_fields":{frame.fields},{members}}}'
        ).encode()

    def _unknown_member(self, frame, n):
        return f'"gateway":["#{n}#",{_json(frame.note)}]'

    def _poison(self, n):
        choice = _DRAWS.unpack_from(self._digest(n))[1]
        rare = {0: _TOO_DEEP, 1: _LONG_POISON}
        reason, template = rare.get(choice % 200) or _POISONS[choice % len(_POISONS)]
        return reason, template % n


def number_in_raw_hex(raw_hex):
    return int(raw_hex[2:12], 16)


def number_in_longitude(longitude):
    return round((longitude - _WEST) * 1e6)


def number_in_letter(payload):
    """A good frame has no mark, and is known by its raw bytes."""
    if mark := _MARK.search(payload):
        return int(mark[1])
    return number_in_raw_hex(json.loads(payload)["raw_hex"])


_json = json.JSONEncoder(ensure_ascii=False).encode
