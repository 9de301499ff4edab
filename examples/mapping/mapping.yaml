# Reads messages like those in sample.jsonl into the tables of tables.sql.
fields:
  event_id: id
  vehicle_id: device.vin
  message_type: kind
  received_at: meta.received
  event_time: gps.time
  parsed: .                # keep the whole message
  latitude: gps.lat
  longitude: gps.lon
  speed_kmh: {path: gps.speed_ms, scale: 3.6}
  fix_valid: gps.valid
  # Fields of your own, for columns of your own.
  soc: batteries[0].soc
  driver: driver
  fleet: {value: east}

tables:
  frames:
    name: telemetry
    child: "t_{vehicle_id:lower}"
    columns: {received: ts, k: event_key, body: parsed, kind: message_type, id: event_id}
    tags: {vin: vehicle_id}
  locations:
    name: track
    child: "g_{vehicle_id:lower}"
    timestamps: unique     # this table has no composite key
    columns: {fixed: ts, lat: latitude, lon: longitude, kmh: speed_kmh, soc: soc, driver: driver}
    tags: {vin: vehicle_id, fleet: fleet}
