# Nested fields, a scaled value, an extra column, and a table of the user's own.
fields:
  event_id: id
  protocol: device.protocol
  vehicle_id: device.sim
  message_type: kind
  received_at: times.gateway
  event_time: times.device
  raw_hex: frame
  parsed: decoded
  latitude: gps.lat
  longitude: gps.lon
  speed_kmh: {path: gps.speed, scale: 0.1}
  direction: gps.heading
  altitude_m: gps.alt
  soc: battery.soc
tables:
  locations:
    name: track
    child: track_{vehicle_id}
    columns:
      ts: ts
      fix_key: event_key
      longitude: longitude
      latitude: latitude
      speed: speed_kmh
      heading: direction
      altitude: altitude_m
      soc: soc
    tags:
      sim: vehicle_id
