"""The hashes that identify rows. They are part of the stored format: never change them."""

import struct
from collections.abc import Iterable

from xxhash import xxh3_64_digest, xxh3_64_hexdigest, xxh3_128_hexdigest

from history_writer.decode.sheet import Column

default_event_id = xxh3_128_hexdigest
name_hash = xxh3_64_hexdigest

_LOWER_CASE = bytes(range(256)).lower()
_NOT_IN_SLUGS = bytes(byte for byte in range(1, 256) if not bytes([byte]).isalnum())


def _signed(texts: Iterable[bytes]) -> Column:
    digests = b"".join(map(xxh3_64_digest, texts))
    return struct.unpack(f">{len(digests) // 8}q", digests)


def event_keys(event_ids: Column, raw_hexes: Column) -> Column:
    pairs = zip(event_ids, raw_hexes, strict=True)
    return _signed([f"{event_id}\0{raw_hex or ''}".encode() for event_id, raw_hex in pairs])


def part_key(whole: int, *place: str | int) -> int:
    """The key of one location, chunk or piece among those of a frame or dead letter."""
    key: int = _signed(["\0".join(map(str, (whole, *place))).encode()])[0]
    return key


def message_key(value: bytes, topic: str, origin: str, position: int | str) -> int:
    key: int = _signed([f"{topic}\0{origin}\0{position}\0".encode() + value])[0]
    return key


def vehicle_keys(protocols: Column, vehicles: Column) -> Column:
    """For child names: a readable part of each id, then a hash that keeps vehicles apart."""
    ids = [vehicle or "" for vehicle in vehicles]
    joined = "\0".join(ids)
    if joined.count("\0") >= len(ids):
        joined = "\0".join([vehicle.replace("\0", "") for vehicle in ids])
    slugs = joined.encode().translate(_LOWER_CASE, _NOT_IN_SLUGS).decode().split("\0")
    pairs = zip(protocols, ids, strict=True)
    hashes = map(
        name_hash, [f"{protocol or ''}\0{vehicle}".encode() for protocol, vehicle in pairs]
    )
    return [f"{slug[:24]}_{digest}" for slug, digest in zip(slugs, hashes, strict=False)]
