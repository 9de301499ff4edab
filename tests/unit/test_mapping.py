import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from history_writer.errors import StoreError, UserError
from history_writer.mapping import parse_mapping
from history_writer.mapping.file import load_mapping
from history_writer.tables.children import ChildNamer, ChildPattern
from history_writer.tables.schema import Column, Table
from tests.harness.process import CHECKOUT
from tests.unit.planning import NOW_MS, envelope, plan, planner

EXAMPLE = CHECKOUT / "examples/mapping/mapping.yaml"


def own_table(role="locations", fields=None, **table):
    return {"fields": fields, "tables": {role: {"name": "own", **table}}}


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"feilds": {}}, "unknown key 'feilds'; did you mean fields?"),
        ({"fields": ["a"]}, "fields is wrong"),
        ({"fields": {"vehicel_id": "a"}}, "fields.vehicel_id is no built-in field"),
        ({"fields": {"vehicle_id": None}}, "fields.vehicle_id needs either a path or a value"),
        ({"fields": {"vehicle_id": "a..b"}}, "fields.vehicle_id is not a path"),
        ({"fields": {"vehicle_id": "."}}, "fields.vehicle_id must start with a key"),
        ({"fields": {"ts": "a"}}, "fields.ts is made by the worker"),
        ({"fields": {"latitude": {"path": "a", "scale": "x"}}}, "fields.latitude.scale"),
        ({"fields": {"received_at": {"path": "a", "scale": 2}}}, "takes no scale"),
        ({"tables": {"location": {}}}, "did you mean locations?"),
        ({"tables": {"chunks": {"columns": {}}}}, "tables.chunks has the unknown key 'columns'"),
        (own_table(name="a.b"), "tables.locations.name must be a name"),
        (own_table(name="raw_frames"), "is the name of another table"),
        (own_table(columns={"lat": "lattitude"}), "columns.lat names the unknown field"),
        (own_table(columns={"a`b": "ts"}), "must be a name"),
        (own_table(timestamps="yes"), "tables.locations.timestamps is wrong"),
        (own_table(child="d_{protocol}"), "tables.locations.child would merge vehicles"),
        (own_table(child="d{protocol}{vehicle_id}"), "put a separator"),
        (own_table(child="d.{vehicle_id}"), "tables.locations.child may hold only"),
        (own_table(child="raw_{vehicle_key}"), "needs a prefix or suffix"),
        (own_table(child="d_{vehicle_id}"), "tags.protocol would keep its first value"),
    ],
)
def test_a_mistake_is_reported_with_its_key(document, message):
    with pytest.raises(UserError, match=re.escape(message)):
        parse_mapping(document)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: f"\n---\n{text.rstrip()}".encode(),
    ],
)
def test_a_file_as_editors_save_it_is_the_same_mapping(resave, tmp_path):
    (tmp_path / "m.yaml").write_bytes(resave(EXAMPLE.read_text()))
    assert load_mapping(tmp_path / "m.yaml") == load_mapping(EXAMPLE)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"fields:\n  raw_hex: a\n  raw_hex: b\n", "line 3: the key 'raw_hex' comes twice"),
        (b"fields:\n\traw_hex: a\n", "line 2"),
        ("# 车\nfields: {}".encode("gbk"), "not UTF-8"),
        (b"# nothing\n", "is empty"),
        pytest.param(b"[" * 5000, "nests too deeply", id="deep"),
        pytest.param(b"#" * 2**21, "is over", id="large"),
    ],
)
def test_a_bad_file_names_its_cause(content, message, tmp_path):
    (tmp_path / "m.yaml").write_bytes(content)
    with pytest.raises(UserError, match=re.escape(message)):
        load_mapping(tmp_path / "m.yaml")


def test_yaml_does_not_turn_words_into_booleans_or_octal(tmp_path):
    (tmp_path / "m.yaml").write_text("fields: {event_id: no, protocol: {value: 0123}}")
    fields = load_mapping(tmp_path / "m.yaml").fields
    assert (fields["event_id"].path, fields["protocol"].value) == (("no",), "0123")


def test_what_no_field_takes_whole_is_kept():
    mapping = {"fields": {"vehicle_id": "car.vin", "received_at": "t", "latitude": '["g.lat"]'}}
    mapping["fields"]["longitude"] = "points[-1]"
    message = {"t": NOW_MS, "car": {"vin": "V", "colour": 1}, "g.lat": 1.5, "points": [0, 2.5]}
    planned = plan(message, mapping=mapping)
    assert planned.frames[0]["extra_json"] == (
        '{"car":{"vin": "V", "colour": 1},"g.lat":1.5,"points":[0, 2.5]}'
    )
    [row] = planned.locations
    assert (row["vehicle_id"], row["latitude"], row["longitude"]) == ("V", 1.5, 2.5)


def existing(*columns, composite_key=False):
    stamp = Column("t", "TIMESTAMP")
    return {"locations": Table("own", (stamp, *columns), (Column("x", "INT"),), composite_key)}


@pytest.mark.parametrize(
    ("tables", "columns", "message"),
    [
        (existing(Column("k", "BIGINT")), {"k": "event_key"}, "silently overwrite"),
        (existing(Column("k", "INT"), composite_key=True), {"k": "direction"}, "overwrite"),
        (existing(Column("k", "INT"), composite_key=True), {"k": "event_key"}, "cannot hold"),
        (existing(Column("k", "INT"), composite_key=True), {}, "needs a field in its key column"),
        (existing(Column("a", "INT")), {"b": "direction"}, "no column b; its columns are t, a"),
        (existing(Column("a", "INT")), {"a": "latitude"}, "would round latitude"),
        (existing(Column("a", "BIGINT")), {"a": "event_time"}, "cannot hold event_time"),
        (existing(Column("a", "GEOMETRY")), {"a": "direction"}, "cannot be mapped"),
        (existing(Column("a", "INT")), {"t": "event_time"}, "needs the field ts"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(tables, columns, message):
    with pytest.raises(StoreError, match=message):
        planner(own_table(columns={"t": "ts"} | columns), tables)


@pytest.mark.parametrize(
    ("column", "value", "stored"),
    [
        (Column("c", "TINYINT"), "81", 81),
        (Column("c", "TINYINT"), 80.6, 81),
        (Column("c", "TINYINT"), 128, None),
        (Column("c", "TINYINT UNSIGNED"), 255, 255),
        (Column("c", "FLOAT"), 1e39, None),
        (Column("c", "BOOL"), "false", False),
        (Column("c", "BOOL"), 2, None),
        (Column("c", "NCHAR", 2), "车辆", "车辆"),
        (Column("c", "VARCHAR", 5), "车辆", None),
        (Column("c", "TIMESTAMP"), "2027-01-04T08:00:00Z", NOW_MS),
    ],
)
def test_an_extra_column_gets_what_fits_it_and_a_letter_for_the_rest(column, value, stored):
    mapping = own_table(fields={"c": "c"}, columns={"t": "ts", "C": "c"}, timestamps="unique")
    planned = plan(envelope(c=value), mapping=mapping, tables=existing(column))
    assert planned.locations[0]["c"] == stored
    assert planned.reasons == (["bad_value"] if stored is None else [])


def test_a_table_with_no_chunk_count_loses_nothing():
    mapping = own_table("frames", columns={"t": "ts", "k": "event_key", "raw": "raw_hex"})
    planned = plan(envelope(raw_hex="a" * 20_000), mapping=mapping)
    assert (planned.frames[0]["raw"], planned.chunks, planned.reasons) == (None, [], ["bad_value"])


IDS = st.none() | st.text("aAbß_-.`' ~\0车", min_size=1, max_size=4) | st.text(min_size=1)
IDS |= st.sampled_from(["x" * 300, "x" * 301, "loc_a", "table"])
PATTERNS = ["d_{a}", "d_{a:lower}", "{a}", "d_{a}_{b}", "{a:lower}-{b}_x"]


@given(st.sampled_from(PATTERNS), st.lists(st.tuples(IDS, IDS), min_size=1, max_size=30))
def test_child_names_are_safe_and_never_shared(text, ids):
    patterns = {"table": ChildPattern(text), "other": ChildPattern("d_loc_{a}")}
    owners = {}
    for table, pattern in patterns.items():
        namer = ChildNamer(table, pattern, [item for item in patterns.items() if item[0] != table])
        rows = [row[: len(pattern.fields)] for row in ids]
        names = namer.names(list(zip(*rows, strict=True)))
        for row, name in zip(rows, names, strict=True):
            assert namer.names([[value] for value in row]) == [name]
            assert re.fullmatch(r"[\w~-]+", name)
            assert len(name.encode()) <= 192
            assert name not in patterns
            assert owners.setdefault(name, (table, row)) == (table, row)


def test_ordinary_ids_get_the_names_that_users_have():
    namer = ChildNamer("t", ChildPattern("d_{a:lower}"), [("raw_frames", ChildPattern("raw_{a}"))])
    assert namer.names([["LSV1", "沪A12345"]]) == ["d_lsv1", "d_沪a12345"]
