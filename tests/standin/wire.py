"""The messages of taosAdapter's `/ws` endpoint, for the stand-in and the fault proxy."""

import json
import struct
from typing import NamedTuple

from tests.standin.values import TYPES

_BINARY_ACTIONS = {6: "binary_query", 7: "fetch_raw_block"}
_FETCH_RAW_BLOCK = 7
_SQL_OFFSET = 30


class Request(NamedTuple):
    action: str
    args: dict

    @classmethod
    def parse(cls, data):
        if isinstance(data, str):
            message = json.loads(data)
            return cls(message["action"], message.get("args") or {})
        request_id, result_id, action = struct.unpack_from("<QQQ", data)
        args = {"req_id": request_id, "id": result_id}
        action = _BINARY_ACTIONS.get(action, f"binary action {action}")
        if action == "binary_query":
            args["sql"] = data[_SQL_OFFSET:].decode()
        return cls(action, args)

    def reply(self, code=0, message="", **fields):
        head = {"action": self.action, "req_id": self.args.get("req_id", 0), "timing": 0}
        return json.dumps({"code": code, "message": message, **head, **fields})

    def block_reply(self, columns, rows):
        """The answer to a fetch. With no rows, it ends the result."""
        ids = self.args["req_id"], 0, 0, self.args["id"]
        head = struct.pack("<qQHQQIIQ?", -1, _FETCH_RAW_BLOCK, 1, 0, *ids, not rows)
        if not rows:
            return head
        block = _block(columns, rows)
        return head + struct.pack("<I", len(block)) + block


def _block(columns, rows):
    schema = b"".join(struct.pack("<BI", TYPES[each.type].code, each.size) for each in columns)
    lengths, bodies = b"", b""
    for column, values in zip(columns, zip(*rows, strict=True), strict=True):
        index, data = (_fixed if column.layout else _variable)(column, values)
        lengths += struct.pack("<I", len(data))
        bodies += index + data
    body = schema + lengths + bodies
    return struct.pack("<IIIIIQ", 1, 28 + len(body), len(rows), len(columns), 1 << 31, 0) + body


def _fixed(column, values):
    nulls = bytearray((len(values) + 7) // 8)
    for row, value in enumerate(values):
        if value is None:
            nulls[row // 8] |= 0x80 >> row % 8
    numbers = [int.from_bytes(v) if isinstance(v, bytes) else 0 if v is None else v for v in values]
    return bytes(nulls), struct.pack(f"<{len(numbers)}{column.layout}", *numbers)


def _variable(column, values):
    offsets, data = [], bytearray()
    for value in values:
        offsets.append(-1 if value is None else len(data))
        if isinstance(value, str):
            value = value.encode("utf-32-le" if column.type == "NCHAR" else "utf-8")
        if value is not None:
            data += struct.pack("<H", len(value)) + value
    return struct.pack(f"<{len(offsets)}i", *offsets), bytes(data)
