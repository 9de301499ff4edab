"""One envelope in each of the other forms that contenders read. `serial` numbers the frames."""

from datetime import datetime, timedelta, timezone

from msgspec import json

from history_writer.decode.keys import event_keys

_BEIJING = timezone(timedelta(hours=8))


def lines(envelope, serial):
    """The raw row and the location row that history-writer would store, in line protocol.

    Schemaless tables have no composite key, so the serial goes in the nanoseconds: without it,
    rows that share a time would overwrite each other.
    """
    tags = f"protocol={envelope['protocol']},vehicle_id={envelope['vehicle_id']}"
    [key] = event_keys([envelope["event_id"]], [envelope["raw_hex"]])
    identity = f'event_key={key}i64,event_id="{envelope["event_id"]}"'
    raw = f'raw_hex="{envelope["raw_hex"]}",parsed_fields={_quoted(envelope["parsed_fields"])}'
    if "parsed" in envelope:
        raw += (
            f',message_type="{envelope["message_type"]}",event_time={envelope["event_time"]}i64'
            f',parsed_json={_quoted(envelope["parsed"])},parse_status="{envelope["parse_status"]}"'
        )
    location = ",".join(f"{name}={value}" for name, value in envelope["parsed_fields"].items())
    received_at, nanoseconds = envelope["received_at"], f"{serial % 1_000_000:06}"
    fixed_at = envelope.get("event_time", received_at)
    return (
        f"raw_frames,{tags} {identity},{raw} {received_at}{nanoseconds}".encode(),
        f"locations,{tags} {identity},{location} {fixed_at}{nanoseconds}".encode(),
    )


def _quoted(document):
    return '"' + json.encode(document).decode().replace('"', '\\"') + '"'


def jt808(envelope, serial):
    parsed = envelope["parsed"]
    header = {"encrypt": 0, "len": 28, "msg_id": 512, "msg_sn": parsed["msg_sn"]}
    names = ("alarm", "status", "latitude", "longitude", "altitude", "speed", "direction")
    body = {name: parsed[name] for name in names}
    body["time"] = f"{_beijing(envelope):%y%m%d%H%M%S}"
    body["extra"] = {"mileage": serial, "fuel_meter": 412, "rssi": 27, "gnss_sat_num": 14}
    return json.encode({"header": header | {"phone": envelope["vehicle_id"]}, "body": body})


def gbt32960(envelope, serial):
    parsed, at = envelope["parsed"], _beijing(envelope)
    vehicle = {
        "Type": "Vehicle",
        "Status": 1,
        "Charging": 3,
        "Mode": 1,
        "Speed": parsed["speed"],
        "Mileage": serial,
        "Voltage": 3650,
        "Current": 10_250,
        "SOC": 71,
        "DC": 1,
        "Gear": 14,
        "Resistance": 6000,
        "AcceleratorPedal": 18,
        "BrakePedal": 0,
    }
    position = {"Latitude": parsed["latitude"], "Longitude": parsed["longitude"]}
    time = {"Year": at.year - 2000, "Month": at.month, "Day": at.day}
    time |= {"Hour": at.hour, "Minute": at.minute, "Second": at.second}
    data = {"Time": time, "Infos": [vehicle, {"Type": "Location", "Status": 0, **position}]}
    vin = f"LBENC{envelope['vehicle_id']}"
    return json.encode({"Cmd": 2, "Encrypt": 1, "Vin": vin, "Data": data})


def _beijing(envelope):
    return datetime.fromtimestamp(envelope["event_time"] // 1000, _BEIJING)


def custom(envelope, serial):
    """The same content under the names and nesting of `programs/mapping.yaml`."""
    fields = envelope["parsed_fields"]
    return json.encode(
        {
            "id": envelope["event_id"],
            "device": {"protocol": envelope["protocol"], "sim": envelope["vehicle_id"]},
            "kind": envelope["message_type"],
            "times": {"gateway": envelope["received_at"], "device": envelope["event_time"]},
            "frame": envelope["raw_hex"],
            "decoded": envelope["parsed"],
            "gps": {
                "lat": fields["latitude"],
                "lon": fields["longitude"],
                "speed": envelope["parsed"]["speed"],
                "heading": fields["direction"],
                "alt": fields["altitude_m"],
            },
            "battery": {"soc": serial % 101},
        }
    )
