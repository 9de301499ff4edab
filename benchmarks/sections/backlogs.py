"""The sections in which contenders empty backlogs side by side."""

from dataclasses import replace

from benchmarks import encodings
from benchmarks.contenders import (
    BareConsumer,
    CustomMapping,
    HistoryWriter,
    OnNsq,
    PerTable,
    Single,
)
from benchmarks.peer import Peer, PeerSettings, rival
from benchmarks.race import race, turn, typical, warm_up
from benchmarks.results import OURS
from benchmarks.rig import BenchmarkError
from benchmarks.workload import Shape, Workload

_ROW_BYTES = 65_531
_SHAPES = (
    Shape(vehicles=100, backlog=50_000),
    Shape(vehicles=100_000, backlog=100_000),
    Shape(frame_bytes=200, backlog=50_000),
    Shape(frame_bytes=5000, backlog=20_000),
    Shape(vehicles=100, frame_bytes=200_000, backlog=500),
)


def headline(rig):
    """The four ratios, and batches of 100 and 200."""
    other = rival(rig)
    contenders = [
        HistoryWriter(rig, OURS),
        other,
        HistoryWriter(rig, "batch 200", HISTORY_BATCH_SIZE=200),
        HistoryWriter(rig, "batch 100", HISTORY_BATCH_SIZE=100),
        Single(rig, "single"),
        PerTable(rig, "per table"),
        BareConsumer(rig, "consume"),
    ]
    result = race(rig, Shape(), _chosen(rig, contenders))
    return result | {"peer_settings": str(getattr(other, "settings", "")) or None}


def shapes(rig):
    """Small and large fleets, and small and large frames."""
    results = []
    for shape in _SHAPES:
        rig.say(shape)
        # Line protocol has no way to store a frame that is larger than a row.
        others = [rival(rig)] if shape.frame_bytes < _ROW_BYTES else []
        results.append(race(rig, shape, _chosen(rig, [HistoryWriter(rig, OURS), *others])))
    return {"shapes": results}


def formats(rig):
    """NSQ, a custom mapping and the gateway formats, beside the default on Kafka."""
    contenders = [
        HistoryWriter(rig, OURS),
        OnNsq(rig, "NSQ"),
        CustomMapping(rig, "custom mapping"),
        HistoryWriter(rig, "emqx-jt808", encodings.jt808, HISTORY_FORMAT="emqx-jt808"),
        HistoryWriter(rig, "emqx-gbt32960", encodings.gbt32960, HISTORY_FORMAT="emqx-gbt32960"),
    ]
    return race(rig, Shape(backlog=50_000), _chosen(rig, contenders))


def sweep(rig):
    """The peer's settings, one change at a time. Not run by default."""
    if not (rig.options.peer and rig.options.native_client):
        raise BenchmarkError("the sweep needs --peer and --native-client")
    best = PeerSettings()
    changes = {
        "native": (True, False),
        "batch_size": (500, 3000, 10_000, 30_000),
        "tasks": (1, 2, 3),
        "grouped": (True, False),
    }
    runs = {replace(best, **{name: value}): [] for name in changes for value in changes[name]}
    shape = Shape().scaled(rig.options.scale)
    workload = Workload(shape, rig.options.seed)
    with Peer(rig, "peer") as peer:
        peer.pays_for_flush = False  # its cost follows the rows stored so far, not the settings
        warm_up([peer], workload, shape)
        for number in range(rig.options.runs):
            for settings in list(runs)[:: -1 if number % 2 else 1]:
                peer.tune(settings)
                # A new connection has an empty cache of tables.
                warm_up_frames, frames = shape.vehicles * 3, shape.backlog
                if not settings.native:  # a whole backlog would take minutes
                    warm_up_frames, frames = frames // 100, frames // 50
                turn(peer, workload.take(warm_up_frames), "warm-up")
                runs[settings].append(turn(peer, workload.take(frames), settings))
        peer.verify()
    return vars(shape) | {"contenders": {str(each): typical(runs[each]) for each in runs}}


def _chosen(rig, contenders):
    only = rig.options.only
    return [each for each in contenders if not only or each.name in only]
