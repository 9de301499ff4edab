"""examples/mapping, on tables that exist: other names and order, NCHAR, and microseconds."""

import json

import pytest

from tests.harness.process import CHECKOUT

EXAMPLE = CHECKOUT / "examples/mapping"
SAMPLE = EXAMPLE / "sample.jsonl"
MAPPED = {"HISTORY_MAPPING": EXAMPLE / "mapping.yaml"}
VIN = "LSVAB1234E2000001"


@pytest.fixture
def tables(database):
    database.create("PRECISION 'us' KEEP 36500")
    for statement in (EXAMPLE / "tables.sql").read_text().splitlines():
        database.query(statement.rstrip(";"))
    return lambda: [database.query(f"DESCRIBE {name}") for name in ("telemetry", "track")]


def test_frames_land_in_existing_tables_which_stay_as_they_were(in_tdengine, database, tables):
    before = tables()
    # A child made without quotes, and a column that the mapping does not fill.
    database.query(
        f"INSERT INTO g_{VIN} USING track TAGS ('east', '{VIN}') (fixed, note) "
        "VALUES (1799049600000000, 'mine')"
    )
    for _ in range(2):
        assert in_tdengine.json("ingest", SAMPLE, **MAPPED) == [
            {"messages": 3, "frames": 3, "locations": 1, "no_fix": 1, "dead_letters": {}}
        ]
    assert tables() == before
    lines = SAMPLE.read_text().splitlines()
    assert database.query(
        "SELECT CAST(received AS BIGINT), tbname, id, body FROM telemetry ORDER BY received"
    ) == [
        (1799049600250125, f"t_{VIN.lower()}", "a1", lines[0]),
        (1799049610500000, f"t_{VIN.lower()}", "a2", lines[1]),
        (1799049611000000, "t_lsvab1234e2000002", "b1", lines[2]),
    ]
    assert database.query(
        "SELECT CAST(fixed AS BIGINT), fleet, vin, lat, lon, kmh, soc, driver, note FROM track"
    ) == [(1799049600000000, "east", VIN, 31.2304, 121.4737, 45.0, 81, "张师傅", "mine")]
    [frame] = in_tdengine.json("show", "a1", "--vehicle", VIN, **MAPPED)
    assert (frame["received"], frame["body"]) == ("2027-01-04T08:00:00.250125Z", lines[0])


def test_a_table_with_no_composite_key_is_refused(in_tdengine, database, tables, tmp_path):
    unstated = tmp_path / "mapping.yaml"
    unstated.write_text(MAPPED["HISTORY_MAPPING"].read_text().replace("timestamps: unique", ""))
    result = in_tdengine.run("ingest", SAMPLE, HISTORY_MAPPING=unstated)
    assert result.returncode == 1
    assert "set tables.locations.timestamps to unique or last-write-wins" in result.stderr
    assert database.count("telemetry") == 0


def test_a_missing_table_is_not_made_up_but_sqlite_makes_it(in_tdengine, in_sqlite):
    assert "telemetry does not exist" in in_tdengine.run("ingest", SAMPLE, **MAPPED).stderr
    assert in_sqlite.json("ingest", SAMPLE, **MAPPED)[0]["locations"] == 1


def test_a_sample_shows_its_rows_and_why_there_are_none(in_tdengine, database, tables):
    lines = [*SAMPLE.read_bytes().splitlines(), b"", b'{"id":1}']
    too_high = json.loads(lines[0]) | {"batteries": [{"soc": 300}]}
    shown = in_tdengine.json("check", "--sample", "-", lines=[*lines, too_high], status=1, **MAPPED)
    assert [(x["line"], len(x["rows"]), x["no_fix"], x["reason"]) for x in shown] == [
        (1, 2, 0, None),
        (2, 1, 1, None),
        (3, 1, 0, None),
        (5, 0, 0, "no_time"),
        (6, 2, 0, "bad_value"),
    ]
    assert shown[0]["rows"][1]["values"]["kmh"] == 45
    assert shown[4]["detail"] == "soc 300 is outside -128 to 127"
    assert database.count("telemetry") == 0


def test_a_misspelt_path_is_pointed_out(in_sqlite, tmp_path):
    misspelt = tmp_path / "mapping.yaml"
    misspelt.write_text(MAPPED["HISTORY_MAPPING"].read_text().replace("device.vin", "device.VIN"))
    lines = SAMPLE.read_bytes().splitlines() * 400
    for command in (("check", "--sample", SAMPLE), ("ingest",)):
        result = in_sqlite.run(
            *command,
            lines=lines,
            HISTORY_MAPPING=misspelt,
            LC_ALL="C",
            PYTHONUTF8=0,
            PYTHONCOERCECLOCALE=0,
        )
        assert (result.returncode, result.stderr.count("check its path")) == (0, 1)
        assert "fields.vehicle_id" in result.stderr
