CREATE STABLE telemetry (received TIMESTAMP, k BIGINT PRIMARY KEY, body NCHAR(2000), kind NCHAR(16), id NCHAR(40)) TAGS (vin NCHAR(17));
CREATE STABLE track (fixed TIMESTAMP, lon DOUBLE, lat DOUBLE, soc TINYINT, kmh FLOAT, driver NCHAR(8), note NCHAR(20)) TAGS (fleet NCHAR(16), vin NCHAR(17));
