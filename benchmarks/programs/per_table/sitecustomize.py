"""With this directory on PYTHONPATH, the worker sends one INSERT for each child table.

It does so once the file that PER_TABLE_SWITCH names exists, so that the warm-up can be quick.
Each batch that is split adds a byte to that file, which shows that this variant really ran.
"""

import os
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from history_writer.stores.tdengine import TDengineStore

_insert_together = TDengineStore.insert


def by_child(rows):
    places = defaultdict(list)
    for place, child in enumerate(rows.children):
        places[child].append(place)
    for child, own in places.items():
        tags, columns = (
            {column: [values[place] for place in own] for column, values in filled.items()}
            for filled in (rows.tags, rows.columns)
        )
        yield replace(rows, children=[child] * len(own), tags=tags, columns=columns)


def insert_by_child(store, tables):
    switch = Path(os.environ["PER_TABLE_SWITCH"])
    if not switch.exists():
        return _insert_together(store, tables)
    with switch.open("ab") as file:
        file.write(b".")
    for rows in tables:
        for part in by_child(rows):
            _insert_together(store, [part])
    return None


if "PER_TABLE_SWITCH" in os.environ:
    TDengineStore.insert = insert_by_child
