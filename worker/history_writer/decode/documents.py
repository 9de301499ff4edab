"""Message bytes to the members of one JSON object, or the reason why they are not one."""

import codecs
import re
from collections.abc import Collection, Sequence
from operator import attrgetter
from typing import Any

from msgspec import DecodeError, Raw, ValidationError, defstruct, json

from history_writer.decode.sheet import Column, Faults, Sheet
from history_writer.messages import MAX_MESSAGE_BYTES, Reason

NULL = Raw(b"null")
_MEMBERS = json.Decoder(dict[str, Raw])
# Strings are matched only to be passed over. Their closing quote is optional, to keep this linear.
_STRING = rb'"(?:[^"\\]++|\\.)*+"?'
_NOT_FINITE = re.compile(_STRING + rb"|(-?Infinity|NaN)", re.DOTALL)
_LONE_SURROGATE = re.compile(
    rb"(?:[^\\]++|\\ud[89ab]..\\ud[c-f]..|\\(?!ud[89a-f]).)*+\\u", re.DOTALL | re.IGNORECASE
)
# A decoded value takes some fifty times its bytes, so size alone does not bound memory or time.
_MOST_VALUES = 250_000
_TOO_MANY_VALUES = re.compile(
    rb'(?:(?:%s|[^",[{]++)*+[,[{]){%d}+' % (_STRING, _MOST_VALUES), re.DOTALL
)


class UnreadableError(Exception):
    def __init__(self, reason: Reason, complaint: str) -> None:
        super().__init__(complaint)
        self.reason = reason


class DocumentReader:
    """Reads the top level of each message, and decodes no more of it than is wanted."""

    def __init__(
        self, keys: Collection[str], as_text: Collection[str], stored: Collection[str] | None
    ) -> None:
        """Read `keys`, leaving those `as_text` undecoded.

        Members that are not among the `stored` keys are collected, unless that is None.
        """
        self._attributes = {key: f"member{number}" for number, key in enumerate(keys)}
        self._stored = stored
        lenient = self._members(keys, as_text, strict=False)
        self._lenient = json.Decoder(lenient).decode
        # The hook reads 1e999 as infinity, so that it costs one value and not the message.
        self._forgiving = json.Decoder(lenient, float_hook=float).decode
        # Most envelopes have nothing to collect, which a strict decoder proves at no cost.
        self._strict = None
        if stored is not None and set(keys) <= set(stored):
            self._strict = json.Decoder(self._members(keys, as_text, strict=True)).decode

    def _members(self, keys: Collection[str], as_text: Collection[str], strict: bool) -> Any:
        fields: list[Any] = [
            (self._attributes[key], *((Raw, NULL) if key in as_text else (Any, None)))
            for key in keys
        ]
        names = {attribute: key for key, attribute in self._attributes.items()}
        return defstruct("Members", fields, rename=names, forbid_unknown_fields=strict, gc=False)

    def read(
        self, values: Column, owners: Sequence[int], faults: Faults
    ) -> tuple[Sheet, dict[str, Column]]:
        """A row for each readable message, with its `message` and `extra`; and their members."""
        messages = list(map(bytes.strip, values))
        documents: list[Any] = []
        extras: list[str | None] = [None] * len(messages)
        usual = self._strict or self._lenient
        collects = self._stored is not None and self._strict is None
        unreadable = False
        for row, message in enumerate(messages):
            try:
                if len(message) >= _MOST_VALUES or not message.isascii():
                    _vet(message)
                documents.append(usual(message))
                if not collects:
                    continue
            except (UnreadableError, DecodeError, RecursionError):
                try:
                    messages[row], document = self._read_unusual(message, owners[row], faults)
                except UnreadableError as error:
                    faults.add(owners[row], error.reason, "the message", str(error))
                    documents.append(None)
                    unreadable = True
                    continue
                documents.append(document)
            extras[row] = self._extra(messages[row])
        sheet = Sheet(owners, {"message": messages, "extra": extras}, faults)
        if unreadable:
            sheet = sheet.where([document is not None for document in documents])
            documents = [document for document in documents if document is not None]
        return sheet, {
            key: list(map(attrgetter(attribute), documents))
            for key, attribute in self._attributes.items()
        }

    def _read_unusual(self, message: bytes, owner: int, faults: Faults) -> tuple[bytes, Any]:
        _vet(message)
        message = message.removeprefix(codecs.BOM_UTF8).strip()
        try:
            return message, self._decode(message)
        except UnreadableError as error:
            if error.reason is not Reason.INVALID_JSON:
                raise
            # Python and JavaScript libraries write a bare NaN. The frame is worth keeping.
            mended = _NOT_FINITE.sub(_as_string, message, count=2 * _MOST_VALUES)
            if mended == message:
                raise
        document = self._decode(mended)
        complaint = "holds NaN or Infinity, which JSON lacks; the frame has them as strings"
        faults.add(owner, Reason.BAD_VALUE, "the message", complaint)
        return mended, document

    def _decode(self, message: bytes) -> Any:
        if not message:
            raise UnreadableError(Reason.EMPTY, "is empty")
        try:
            if not message.startswith(b"{"):
                json.decode(message, type=Raw)  # a hex frame such as 7e02... only begins as JSON
            return self._forgiving(message)
        except RecursionError:
            raise UnreadableError(Reason.TOO_DEEP, "nests more than 500 levels deep") from None
        except DecodeError as error:
            if isinstance(error, ValidationError) and not message.startswith(b"{"):
                raise UnreadableError(Reason.NOT_AN_OBJECT, f"is no JSON object: {error}") from None
            cause = _hidden_cause(message) or error
            raise UnreadableError(Reason.INVALID_JSON, f"is not JSON: {cause}") from None

    def _extra(self, message: bytes) -> str | None:
        if self._stored is None:
            return None
        members = _MEMBERS.decode(message)
        for key in self._stored:
            members.pop(key, None)
        return json.encode(members).decode() if members else None


def _hidden_cause(message: bytes) -> str | None:
    """A fault that the decoder's own words do not name."""
    if b"\0" in message:
        return "it holds NUL bytes, as UTF-16 does"
    if _LONE_SURROGATE.match(message):
        return "it holds half of a surrogate pair, which is no character"
    return None


def _as_string(match: re.Match[bytes]) -> bytes:
    return b'"%s"' % match[1] if match[1] else match[0]


def _vet(message: bytes) -> None:
    if len(message) > MAX_MESSAGE_BYTES:
        complaint = f"has {len(message)} bytes; the limit is {MAX_MESSAGE_BYTES}"
        raise UnreadableError(Reason.TOO_LARGE, complaint)
    if len(message) >= _MOST_VALUES and _TOO_MANY_VALUES.match(message):
        raise UnreadableError(Reason.TOO_LARGE, f"holds more than {_MOST_VALUES} JSON values")
    try:
        message.decode()
    except UnicodeDecodeError as error:
        complaint = f"is not UTF-8: {error.reason} at byte {error.start}"
        raise UnreadableError(Reason.NOT_UTF8, complaint) from None
