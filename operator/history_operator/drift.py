"""Whether a live object is ours, and whether it still is what we applied."""

from typing import Any

from kubernetes.utils import parse_quantity

from history_operator import names
from history_operator.manifests import Owner
from history_operator.resource import GROUP, KIND
from history_operator.resource.fields import Json

# Maps that an apply replaces whole, so that an extra key in them is drift.
_WHOLE_MAPS = ("selector", "nodeSelector")
# Lists that an apply merges entry by entry, so that what others add to them stays.
_MERGED_LISTS = (
    *("containers", "env", "imagePullSecrets", "ownerReferences", "ports"),
    *("topologySpreadConstraints", "volumeMounts", "volumes"),
)
_QUANTITIES = ("cpu", "memory", "ephemeral-storage")


def controller_of(live: Json) -> Json:
    references = live["metadata"].get("ownerReferences", ())
    return next((each for each in references if each.get("controller")), {})


def belongs_to(live: Json, owner: Owner) -> bool:
    """Naming a HistoryWriter after someone else's object must not hand that object over.

    What an earlier HistoryWriter of the same name left behind is adopted.
    """
    if controller := controller_of(live):
        group = controller["apiVersion"].partition("/")[0]
        return (group, controller["kind"], controller["name"]) == (GROUP, KIND, owner.name)
    return bool(names.labels(owner.name).items() <= live["metadata"].get("labels", {}).items())


def satisfies(live: Any, wanted: Any, field: str = "") -> bool:
    """Whether applying `wanted` would change nothing. The server's defaults are no difference."""
    if live is None:
        return wanted in ({}, [], "")  # the server drops empty values
    if isinstance(wanted, dict) and field not in _WHOLE_MAPS:
        return all(satisfies(live.get(key), value, key) for key, value in wanted.items())
    if isinstance(wanted, list) and field in _MERGED_LISTS:
        return all(any(satisfies(have, want) for have in live) for want in wanted)
    if isinstance(wanted, list):
        return len(live) == len(wanted) and all(map(satisfies, live, wanted))
    if field in _QUANTITIES and live != wanted:
        try:
            return bool(parse_quantity(live) == parse_quantity(wanted))
        except ValueError:  # a label that happens to be called `cpu`
            return False
    return bool(live == wanted)
