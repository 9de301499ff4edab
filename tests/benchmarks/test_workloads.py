"""Every contender gets the same frames, and is held to storing them."""

import re
from types import SimpleNamespace

import pytest
from msgspec import json

from benchmarks import encodings
from benchmarks.contenders import PROGRAMS, Contender
from benchmarks.programs.per_table.sitecustomize import by_child
from benchmarks.rig import BenchmarkError
from benchmarks.workload import Shape, Workload
from history_writer.mapping.file import load_mapping
from history_writer.messages import Batch, Messages
from history_writer.tables.planner import Catalog, Planner, Reading
from history_writer.tables.schema import BUILT_IN, Column, Table


@pytest.fixture
def backlog():
    return Workload(Shape(vehicles=20), seed=3).take(100)


def plan(backlog, encode=None, message_format="envelope", mapping=None, **tables):
    values = [value for _, value in backlog.encoded(encode)]
    now_ms = json.decode(backlog.frames[-1][1])["received_at"]
    indexes = list(range(len(values)))
    batch = Batch.of([Messages("frames", "0", values, [now_ms] * len(values), indexes)])
    planner = Planner(Reading(load_mapping(mapping), message_format), Catalog(BUILT_IN | tables))
    return planner.plan(batch, indexes, now_ms / 1000)


def column(rows, name):
    return next(list(values) for key, values in rows.columns.items() if key.name == name)


def test_every_vehicle_reports_before_any_reports_again():
    workload = Workload(Shape(vehicles=50), seed=3)
    first, later = ({vehicle for vehicle, _ in workload.take(n).frames} for n in (50, 500))
    assert len(first) == 50
    assert later <= first


TRACK = Table(
    "track",
    (
        *(Column("ts", "TIMESTAMP"), Column("fix_key", "BIGINT")),
        *(Column(n, "DOUBLE") for n in ("latitude", "longitude", "speed", "heading", "altitude")),
        Column("soc", "TINYINT"),
    ),
    (Column("sim", "NCHAR", 20),),
)


@pytest.mark.parametrize(
    "form",
    [
        {"encode": encodings.jt808, "message_format": "emqx-jt808"},
        {"encode": encodings.gbt32960, "message_format": "emqx-gbt32960"},
        {"encode": encodings.custom, "mapping": PROGRAMS / "mapping.yaml", "locations": TRACK},
    ],
    ids=["jt808", "gbt32960", "custom"],
)
def test_each_form_gives_the_envelopes_locations(backlog, form):
    found = plan(backlog, **form)
    [locations], [wanted] = found.rows["locations"], plan(backlog).rows["locations"]
    assert (found.count("frames"), found.rejections) == (100, [])
    for name in ("ts", "latitude", "longitude"):
        assert column(locations, name) == column(wanted, name)


def test_the_peers_lines_hold_what_the_worker_stores(backlog):
    planned = plan(backlog)
    pairs = [pair for _, pair in backlog.encoded(encodings.lines)]
    for role, lines in zip(("frames", "locations"), zip(*pairs, strict=True), strict=True):
        [rows] = planned.rows[role]
        filled = {key.name for key, values in rows.columns.items() if values[0] is not None}
        fields = set(re.findall(r"[ ,](\w+)=", lines[0].decode())) - {"protocol", "vehicle_id"}
        assert fields == filled - {"ts", "source_topic", "chunk_count"}
        stamps = [int(line.rpartition(b" ")[2]) for line in lines]
        assert [stamp // 10**6 for stamp in stamps] == column(rows, "ts")
        assert len(set(stamps)) == len(stamps)


def test_the_per_table_variant_has_each_row_once_with_its_child(backlog):
    [rows] = plan(backlog).rows["frames"]
    parts = list(by_child(rows))
    assert [len(set(part.children)) for part in parts] == [1] * 20
    found = [
        pair for part in parts for pair in zip(part.children, column(part, "event_id"), strict=True)
    ]
    assert sorted(found) == sorted(zip(rows.children, column(rows, "event_id"), strict=True))


@pytest.mark.parametrize("error", [(-1, 0, 0), (0, 1, 0), (0, 0, 1)])
def test_a_lost_doubled_or_wrong_row_fails_the_run(backlog, error):
    contender = Contender(None, "one")
    contender.messages(backlog)

    def verify(frames, locations, latitudes):
        row = 100 + locations, backlog.latitudes() + latitudes
        contender.database = SimpleNamespace(count=lambda _: 100 + frames, query=lambda _: [row])
        contender.verify()

    verify(0, 0, 0)
    with pytest.raises(BenchmarkError, match="one stored"):
        verify(*error)
