"""Holds the stand-in to what a real TDengine 3.3.5.8 was recorded doing."""

import ast
import json
import re

import pytest
import taosws

from tests.harness.process import CHECKOUT
from tests.harness.tdengine import StandIn, TDengine, error_code

RECORDING = CHECKOUT.parent / "shared" / "tdengine" / "observed.jsonl"
RECORDED_AT = 1_799_102_733.863

NOT_ONE_STATEMENT = re.compile(
    "stmt2_.*"  # parameter binding, which the product does not use
    "|server_(down|frozen)_.*|kill9_.*"  # outages, which the proxy and `kill` supply
    "|escape_(surrogate|invalid_utf8_.*)"  # text that taosws cannot send
    "|error_text_cut_inside_utf8_[01]"  # failures of the native client
    "|connect_.*"
)
# The product sends nothing like these. The stand-in refuses them, with a code of its own.
NOT_UNDERSTOOD = {
    "existing_normal_table",
    "name_hyphen_unquoted",
    "sql_length_setting",
    "vgroup_layout",
}


def recorded_cases():
    if not RECORDING.exists():
        return [pytest.param(None, marks=pytest.mark.skip(reason="../shared is absent"))]
    with RECORDING.open() as lines:
        cases = [json.loads(line) for line in lines]
    return [
        pytest.param(case, id=case["name"])
        for case in cases
        if not NOT_ONE_STATEMENT.fullmatch(case["name"])
    ]


def expand(text):
    """Write out each `<'x'*N>`, where x stands for itself."""
    return re.sub(
        r"<'(.{1,2}?)'\*(\d+)>", lambda m: ast.literal_eval(f"'{m[1]}'") * int(m[2]), text
    )


def as_recorded(value):
    if isinstance(value, bytes):
        return value.decode() if value.isalpha() or not value else {"hex": value.hex()}
    return value


def replay(server, case):
    for name in ("obs", "obs_keep"):
        server.query(f"DROP DATABASE IF EXISTS {name}")
    connection = server.connect()
    for statement in case["setup"]:
        connection.execute(statement)
    if case["name"] == "no_database_selected":
        connection = server.connect()
    try:
        outcome = connection.execute(expand(case["statement"]))
    except taosws.Error as error:
        outcome = f"0x{error_code(error):04X}"
    rows = case["check"] and [list(map(as_recorded, r)) for r in connection.query(case["check"])]
    return outcome, rows


@pytest.fixture(scope="module")
def stand_in():
    with StandIn(clock=RECORDED_AT) as server:
        yield server


@pytest.mark.parametrize("case", recorded_cases())
def test_recorded_case(stand_in, case):
    expected = (
        case["outcome"].get("code") or case["outcome"]["affected"],
        json.loads(expand(json.dumps(case["rows"]))),
    )
    if case["name"] not in NOT_UNDERSTOOD:
        assert replay(stand_in, case) == expected
        return
    try:
        outcome, _ = replay(stand_in, case)
    except taosws.Error as error:
        outcome = f"0x{error_code(error):04X}"
    assert outcome in ("0x0216", "0x2600", "0x2602")


@pytest.mark.parametrize(
    ("login", "database", "code"),
    [({"password": "wrong"}, None, 0x0357), ({"user": "nobody"}, None, 0x0351), ({}, "no", 0x0388)],
)
def test_refused_login(stand_in, login, database, code):
    with pytest.raises(taosws.Error) as refusal:
        TDengine(stand_in.url, **login).query("SELECT SERVER_VERSION()", database)
    assert error_code(refusal.value) == code


def test_rows_and_users_survive_a_kill():
    with StandIn() as server:
        database = server.database()
        database.create("KEEP 36500")
        database.query("CREATE STABLE s (ts TIMESTAMP, v INT) TAGS (vin VARCHAR(8))")
        database.query("INSERT INTO a USING s TAGS ('a') VALUES (1, 7)")
        server.query("CREATE USER writer PASS 'Kept-1234'")
        server.kill()
        server.start()
        writer = TDengine(server.url, "writer", "Kept-1234")
        assert writer.query("SELECT tbname, vin, v FROM s", database.name) == [("a", "a", 7)]
