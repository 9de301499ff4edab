"""A seeded fleet of vehicles that drive about and report as JT/T 808 terminals do."""

import math
import random
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from msgspec import json

_CITIES = ((31.23, 121.47), (39.90, 116.41), (22.54, 114.06), (30.57, 104.07), (34.34, 108.94))
_KM_PER_DEGREE = 111.2
_REPORT_SECONDS = 10
_REPORT = struct.Struct(">HH6sHIIIIHHH")
_ENVELOPE_BYTES = 520  # a report with nothing added and nothing left out


@dataclass(slots=True)
class _Vehicle:
    phone: str
    latitude: float
    longitude: float
    speed: float
    direction: float
    serial: int = 0


class Fleet:
    """Each frame is a location report of about `frame_bytes`; the least is some 200."""

    def __init__(self, vehicles: int, seed: int = 0, frame_bytes: int = 600) -> None:
        self._size = vehicles
        self._seed = seed
        self._frame_bytes = frame_bytes
        self._random = random.Random(seed)
        self._vehicles: dict[int, _Vehicle] = {}
        self._sent = 0

    def frames(
        self, count: int, start_ms: int, rate: float = 10_000
    ) -> Iterator[tuple[str, bytes]]:
        """Vehicle ids with their envelopes, received at `rate` a second from `start_ms`."""
        for number in range(count):
            vehicle = self._drive(self._random.randrange(self._size))
            received_at = start_ms + int(number * 1000 / rate)
            yield vehicle.phone, json.encode(self._envelope(vehicle, received_at))
            self._sent += 1

    def _drive(self, number: int) -> _Vehicle:
        chance = self._random.random
        vehicle = self._vehicles.get(number)
        if vehicle is None:
            north, east = _CITIES[number % len(_CITIES)]
            position = north + chance() * 0.4 - 0.2, east + chance() * 0.4 - 0.2
            phone = f"0138{number:08}"
            vehicle = _Vehicle(phone, *position, speed=chance() * 60, direction=chance() * 360)
            self._vehicles[number] = vehicle
        vehicle.speed = min(120, max(0, vehicle.speed + chance() * 20 - 10))
        vehicle.direction = (vehicle.direction + chance() * 40 - 20) % 360
        step = vehicle.speed * _REPORT_SECONDS / 3600 / _KM_PER_DEGREE
        heading = math.radians(vehicle.direction)
        vehicle.latitude = min(53, max(18, vehicle.latitude + step * math.cos(heading)))
        vehicle.longitude = min(135, max(74, vehicle.longitude + step * math.sin(heading)))
        vehicle.serial = (vehicle.serial + 1) % 65_536
        return vehicle

    def _envelope(self, vehicle: _Vehicle, received_at: int) -> dict[str, Any]:
        north, east = round(vehicle.latitude * 1e6), round(vehicle.longitude * 1e6)
        speed, direction = round(vehicle.speed * 10), int(vehicle.direction)
        altitude = 5 + north % 200
        position = {"latitude": north / 1e6, "longitude": east / 1e6}
        header = (0x0200, 28, bytes.fromhex(vehicle.phone), vehicle.serial)
        raw = _REPORT.pack(*header, 0, 3, north, east, altitude, speed, direction)
        envelope: dict[str, Any] = {
            "event_id": f"{self._seed}-{self._sent}",
            "protocol": "jt808",
            "vehicle_id": vehicle.phone,
            "received_at": received_at,
            "raw_hex": raw[:12].hex(),
            "parsed_fields": position,
        }
        if self._frame_bytes < _ENVELOPE_BYTES * 2 // 3:
            return envelope
        # What is added is there twice, as hex: in the frame, and as the decoder gave it.
        added = self._random.randbytes(max(0, self._frame_bytes - _ENVELOPE_BYTES) // 4).hex()
        body = {"alarm": 0, "status": 3, "latitude": north, "longitude": east}
        body |= {"altitude": altitude, "speed": speed, "direction": direction}
        motion = {"speed_kmh": speed / 10, "direction": direction, "altitude_m": altitude}
        return envelope | {
            "message_type": "0x0200",
            "event_time": (received_at - 300) // 1000 * 1000,
            "raw_hex": f"7e{raw.hex()}{added}7e",
            "parse_status": "ok",
            "parsed": {"msg_id": 512, "msg_sn": vehicle.serial, **body, "additional": added},
            "parsed_fields": position | motion,
        }
