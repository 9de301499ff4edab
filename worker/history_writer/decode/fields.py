"""Finds each field of a mapping in a batch of messages."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import repeat
from typing import Any, TypedDict, cast

from msgspec import DecodeError, json

from history_writer.decode.documents import NULL, DocumentReader
from history_writer.decode.paths import Path, step_into
from history_writer.decode.sheet import Column, Faults, Sheet
from history_writer.decode.values import Scaled
from history_writer.mapping import ENVELOPE_FIELDS, JSON_FIELDS, FieldSource

_FORGIVING = json.Decoder(float_hook=float)
_NOTHING = {"parsed": ("null", '""'), "parsed_fields": ("null", '""', "{}", "[]")}


class FieldFinder:
    def __init__(self, sources: dict[str, FieldSource]) -> None:
        self._sources = sources
        self.never_found = set(sources)
        paths = {name: source.path for name, source in sources.items() if source.path}
        whole = {name: str(path[0]) for name, path in paths.items() if len(path) == 1}
        self._as_text = {whole[name] for name in JSON_FIELDS if name in whole}
        stored = {whole[name] for name in ENVELOPE_FIELDS if name in whole}
        self._reader = DocumentReader(
            dict.fromkeys(str(path[0]) for path in paths.values()),
            self._as_text,
            None if sources["parsed"].path == () else stored,
        )
        self._inner = {key: _decoder_within(key, list(paths.values())) for key in self._as_text}

    def find(self, values: Column, owners: Sequence[int], faults: Faults) -> Sheet:
        """A column for each field. JSON fields are text; the others are not yet of their kind."""
        sheet, members = self._reader.read(values, owners, faults)
        reached: dict[Path, Column] = {
            (key,): column for key, column in members.items() if key not in self._as_text
        }

        def reach(path: Path) -> Column:
            # Not recursive: that would be a cycle, which keeps the whole batch in memory.
            if path[:1] not in reached:
                reached[path[:1]] = self._decoded(str(path[0]), members[str(path[0])])
            for depth in range(2, len(path) + 1):
                if path[:depth] not in reached:
                    reached[path[:depth]] = _children(
                        sheet, reached[path[: depth - 1]], path[:depth]
                    )
            return reached[path]

        for name, source in self._sources.items():
            path = source.path
            if path is None:
                sheet[name] = [source.value] * len(sheet)
            elif name not in JSON_FIELDS:
                sheet[name] = reach(path)
            elif len(path) > 1:
                sheet[name] = _texts(list(map(json.encode, reach(path))), _NOTHING[name])
            else:
                encoded = members[str(path[0])] if path else sheet["message"]
                sheet[name] = _texts(encoded, _NOTHING[name])
            if name in self.never_found and sheet[name].count(None) < len(sheet):
                self.never_found.remove(name)
            if source.scale != 1 or source.offset:
                sheet.convert(name, Scaled(source.scale, source.offset))
        return sheet

    def _decoded(self, key: str, encoded: Column) -> Column:
        if encoded.count(NULL) == len(encoded):
            return [None] * len(encoded)
        try:
            return cast(Column, self._inner[key].decode(b"[%s]" % b",".join(encoded)))
        except DecodeError:
            return list(map(_FORGIVING.decode, encoded))


def _decoder_within(key: str, paths: list[Path]) -> json.Decoder[Any]:
    """Decodes an array of one member's values, skipping what no path leads to."""
    wanted = {path[1]: Any for path in paths if path[0] == key and len(path) > 1}
    wanted = {step: Any for step in wanted if isinstance(step, str)}
    part: Any = cast(Any, TypedDict)("Part", wanted, total=False)
    return json.Decoder(list[part | list[Any] | str | int | float | bool | None])


def _children(sheet: Sheet, parents: Column, path: Path) -> Column:
    step = path[-1]
    if isinstance(step, str):
        with suppress(TypeError):  # unless all are objects
            return list(map(dict.get, parents, repeat(step)))
        with suppress(AttributeError):
            return [parent.get(step) if parent else None for parent in parents]
    name = ".".join(step for step in path[:-1] if isinstance(step, str))
    return sheet.each(parents, name, partial(step_into, step))


def _texts(encoded: Column, nothing: tuple[str, ...]) -> Column:
    # Valid JSON holds no NUL.
    texts = b"\0".join(encoded).decode().split("\0") if encoded else []
    if min(map(len, texts), default=0) > len("null"):
        return texts
    return [None if text in nothing else text for text in texts]
