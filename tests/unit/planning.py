"""Runs the planner on messages, and gives its rows as plain dictionaries."""

import json
from dataclasses import dataclass

from history_writer.mapping import parse_mapping
from history_writer.messages import Batch, Messages
from history_writer.tables.binding import table_for
from history_writer.tables.planner import Catalog, Planner, Reading

NOW_MS = 1_799_049_600_000  # 2027-01-04T08:00:00Z
DAY_MS = 86_400_000


@dataclass
class Planned:
    frames: list
    locations: list
    chunks: list
    letters: list
    no_fix: int

    @property
    def faults(self):
        return [(row["reason"], row["detail"]) for row in self.letters if row["piece"] == 0]

    @property
    def reasons(self):
        return [reason for reason, _ in self.faults]


def envelope(**fields):
    return {
        "event_id": "e1",
        "protocol": "jt808",
        "vehicle_id": "v1",
        "received_at": NOW_MS,
        "raw_hex": "7e7e",
        "parsed_fields": {"latitude": 31.5, "longitude": 121.25},
        **fields,
    }


def planner(mapping=None, tables=None, ticks_per_second=1000, **reading):
    mapping = parse_mapping(mapping)
    made = {role: table_for(role, mapped) for role, mapped in mapping.tables.items()}
    catalog = Catalog(made | (tables or {}), ticks_per_second, 3650 * 86_400)
    return Planner(Reading(mapping, **reading), catalog)


def batch_of(messages, broker_time=None, topic="t"):
    values = [m if isinstance(m, bytes) else json.dumps(m).encode() for m in messages]
    positions = list(range(len(values)))
    return Batch.of([Messages(topic, "0", values, [broker_time] * len(values), positions)])


def plan(*messages, broker_time=None, topic="t", **options):
    batch = batch_of(messages, broker_time, topic)
    result = planner(**options).plan(batch, range(len(messages)), NOW_MS / 1000)
    roles = ("frames", "locations", "chunks", "dead_letters")
    return Planned(*(records(result.rows[role]) for role in roles), result.no_fix)


def records(tables):
    return [
        {"tbname": child} | {c.name: v[row] for c, v in (rows.tags | rows.columns).items()}
        for rows in tables
        for row, child in enumerate(rows.children)
    ]
