"""Child table names: safe in SQL, bounded, and distinct for distinct vehicles."""

import re
from collections.abc import Iterable, Sequence

from history_writer.decode.keys import name_hash
from history_writer.decode.sheet import Column

_NAME_BYTES = 192
_PLACEHOLDER = re.compile(r"\{([A-Za-z_]\w*)(:lower)?\}", re.ASCII)
_LITERAL = re.compile(r"[\w-]*")
_UNSAFE = re.compile(r"[^\w-]")
# No plain name holds this, so a hashed name can be no other vehicle's plain one.
_HASH_MARK = "~"


class ChildPattern:
    """A pattern such as `d_{vehicle_id}`. `{vehicle_id:lower}` suits tables made without quotes."""

    def __init__(self, text: str) -> None:
        parts = _PLACEHOLDER.split(text)
        self.literals: list[str] = parts[::3]
        self.fields: list[str] = parts[1::3]
        self.lowered = [bool(option) for option in parts[2::3]]
        self.ends = (self.literals[0], self.literals[-1])
        if not all(map(_LITERAL.fullmatch, self.literals)):
            raise ValueError("may hold only letters, digits, _, - and fields such as {vehicle_id}")
        if not all(self.literals[1:-1]):
            raise ValueError("would merge vehicles: put a separator between its fields")
        if len("".join(self.literals).encode()) > 150:
            raise ValueError("is too long")


class ChildNamer:
    """Follows a pattern, but hashes a name that would be unsafe, or could be another's too."""

    def __init__(
        self, table: str, pattern: ChildPattern, others: Iterable[tuple[str, ChildPattern]]
    ) -> None:
        self._table = table
        self._pattern = pattern
        self.fields = pattern.fields
        prefix, suffix = pattern.ends
        others = list(others)
        self._tables = {table, *(name for name, _ in others)}
        # Where two patterns could give one name, the one with less fixed text gives way.
        self._rivals = [
            other.ends
            for _, other in others
            if (other.ends[0].startswith(prefix) or prefix.startswith(other.ends[0]))
            and len("".join(other.ends)) >= len(prefix + suffix)
        ]

    def names(self, columns: Sequence[Column]) -> list[str]:
        """A name for each row, given a column of text for each of `fields`."""
        if len(columns) == 1 and (names := self._plain_names(columns[0])):
            return names
        return list(map(self._name, zip(*columns, strict=True)))

    def _plain_names(self, values: Column) -> list[str] | None:
        """A shortcut for the usual batch, in which `_name` would change nothing."""
        if not all(values) or self._rivals:
            return None
        joined = "".join(values)
        if not (joined.isascii() and joined.encode().translate(None, b"_-").isalnum()):
            return None
        if self._pattern.lowered[0]:
            if joined != joined.upper():
                return None
            values = list(map(str.lower, values))
        prefix, suffix = self._pattern.ends
        if max(map(len, values)) + len((prefix + suffix).encode()) > _NAME_BYTES:
            return None
        names = [f"{prefix}{value}{suffix}" for value in values]
        return names if self._tables.isdisjoint(names) else None

    def _name(self, values: tuple[str | None, ...]) -> str:
        pattern = self._pattern
        name, plain = pattern.literals[0], True
        places = zip(values, pattern.lowered, pattern.literals[1:], strict=True)
        for place, (value, lowered, literal) in enumerate(places, 1):
            text = value or ""
            if lowered:
                plain &= text.lower().upper() == text
                text = text.lower()
            ends_early = place < len(values) and literal[0] in text
            plain &= bool(text) and not ends_early and not _UNSAFE.search(text)
            name += text + literal
        taken = name in self._tables or any(
            name.startswith(prefix) and name.endswith(suffix) for prefix, suffix in self._rivals
        )
        if plain and not taken and len(name.encode()) <= _NAME_BYTES:
            return name
        identity = "".join(f"{len(value or '')}:{value or ''}" for value in (self._table, *values))
        readable = _UNSAFE.sub("_", name[:40])
        return f"{readable}{_HASH_MARK}{name_hash(identity.encode())}"
