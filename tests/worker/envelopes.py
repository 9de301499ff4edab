"""Messages for tests to send, written by hand so that they owe nothing to the product."""

import json
import time
import uuid


def now_ms():
    return time.time_ns() // 10**6


def fresh(prefix):
    return f"{prefix}{uuid.uuid4().hex[:10]}"


def envelope(**fields):
    """A sound frame with a position, a fresh id and a vehicle of its own. None omits a field."""
    moment = now_ms()
    sound = {
        "event_id": fresh("e"),
        "protocol": "jt808",
        "vehicle_id": fresh("v"),
        "message_type": "0x0200",
        "received_at": moment,
        "event_time": moment - 1000,
        "raw_hex": "7e02007e",
        "parse_status": "ok",
        "parsed_fields": {"latitude": 31.230416, "longitude": 121.473701, "speed_kmh": 42.5},
    }
    return {name: value for name, value in (sound | fields).items() if value is not None}


def envelopes(count, **fields):
    return [envelope(**fields) for _ in range(count)]


def encoded(message):
    """The bytes of an envelope. Anything else is sent as it is."""
    return json.dumps(message, ensure_ascii=False).encode() if type(message) is dict else message


def ids(messages):
    return sorted(message["event_id"] for message in messages)
