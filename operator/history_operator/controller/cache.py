"""The objects that the watches have delivered, and a check that they still deliver."""

from collections import defaultdict
from collections.abc import Callable

from history_operator import names
from history_operator.controller.api import PODS, WRITERS, Kind
from history_operator.resource.fields import Json

# A namespace and a name.
Key = tuple[str, str]


def key_of(body: Json) -> Key:
    return body["metadata"]["namespace"], body["metadata"]["name"]


def _version(body: Json) -> int:
    # Within one kind, resource versions are increasing integers.
    return int(body["metadata"]["resourceVersion"])


def _writer_of(kind: Kind, body: Json) -> Key:
    namespace, name = key_of(body)
    if kind is WRITERS:
        return namespace, name
    return namespace, body["metadata"].get("labels", {}).get(names.WRITER_LABEL, "")


class Cache:
    def __init__(self, on_change: Callable[[Key], None]) -> None:
        """`on_change` is given the HistoryWriter that a change concerns."""
        self._on_change = on_change
        self._objects: dict[Kind, dict[Key, Json]] = defaultdict(dict)
        self._pods_by_writer: dict[Key, set[Key]] = defaultdict(set)
        # What the last audit found missing: the listed version, and since when it is overdue.
        self._overdue: dict[Kind, dict[Key, tuple[int, float]]] = defaultdict(dict)

    def get(self, kind: Kind, key: Key) -> Json | None:
        return self._objects[kind].get(key)

    def pods(self, writer: Key) -> list[Json]:
        return [self._objects[PODS][key] for key in sorted(self._pods_by_writer.get(writer, ()))]

    def put(self, kind: Kind, body: Json) -> None:
        key = key_of(body)
        if old := self.get(kind, key):
            if _version(old) >= _version(body):  # the answer to our own write came first
                return
            self.remove(kind, old)
        # Most of an object's bytes are bookkeeping, and most of a pod's are its spec.
        body = {field: value for field, value in body.items() if (kind, field) != (PODS, "spec")}
        body["metadata"] = body["metadata"] | {"managedFields": None}
        self._objects[kind][key] = body
        if kind is PODS:
            self._pods_by_writer[_writer_of(kind, body)].add(key)
        self._on_change(_writer_of(kind, body))

    def remove(self, kind: Kind, body: Json) -> None:
        key = key_of(body)
        old = self.get(kind, key)
        if old is None or _version(old) > _version(body):
            return
        del self._objects[kind][key]
        writer = _writer_of(kind, old)
        if kind is PODS:
            self._pods_by_writer[writer].discard(key)
            if not self._pods_by_writer[writer]:
                del self._pods_by_writer[writer]
        self._on_change(writer)

    def audit(self, kind: Kind, listing: Json, now: float) -> float | None:
        """Compare with a fresh list. Return since when a change in it is overdue, if one is."""
        listed = {key_of(item): _version(item) for item in listing.get("items") or ()}
        for key, body in list(self._objects[kind].items()):
            # When kopf has to list again, it does not report what was deleted in the meantime.
            if key not in listed and _version(body) <= _version(listing):
                self.remove(kind, body)

        def is_behind(key: Key, version: int) -> bool:
            cached = self.get(kind, key)
            return cached is None or _version(cached) < version

        earlier, overdue = self._overdue[kind], {}
        for key, version in listed.items():
            if key in earlier and is_behind(key, earlier[key][0]):
                overdue[key] = earlier[key]
            elif is_behind(key, version):
                overdue[key] = (version, now)
        self._overdue[kind] = overdue
        return min((since for _, since in overdue.values()), default=None)
