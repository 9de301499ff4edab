"""The reference page of the resource, derived from the CRD's schema."""

import json
from collections.abc import Iterator

from history_operator.resource.crd import schema
from history_operator.resource.fields import Json

_INTRODUCTION = """\
# The HistoryWriter resource

```yaml
apiVersion: historywriter.io/v1alpha1
kind: HistoryWriter
metadata: {name: fleet}
spec:
  source:
    kafka: {brokers: ["kafka:9092"], topics: [vehicle.raw]}
  tdengine: {url: "ws://tdengine:6041", database: vehicle, credentialsSecret: tdengine}
```

Only `source` and `tdengine` are required. Secrets are looked up in the resource's namespace.
[The operator](operator.md) explains what an edit does and what the conditions mean.
`kubectl explain hw.spec` prints the same descriptions as this page.
"""


def page() -> str:
    spec, status = schema()["properties"].values()
    lines = [_INTRODUCTION, "## Spec", "", "| field | type | default | meaning |", "|---" * 4 + "|"]
    for path, field, required in _fields(spec):
        default = "required" if required else _default(field)
        lines.append(f"| `{path}` | {_type(field)} | {default} | {field['description']} |")
    lines += ["", "## Status", "", "| field | type | meaning |", "|---" * 3 + "|"]
    for path, field, _ in _fields(status):
        lines.append(f"| `{path}` | {_type(field)} | {field['description']} |")
    return "\n".join(lines) + "\n"


def _fields(
    parent: Json, prefix: str = "", seen: list[tuple[Json, str]] | None = None
) -> Iterator[tuple[str, Json, bool]]:
    """Every field, depth first. An object that was listed before is referred to instead."""
    seen = [] if seen is None else seen
    for name, field in parent["properties"].items():
        path, inner = prefix + name, field.get("items", field)
        children = inner.get("properties")
        twin = next((where for shape, where in seen if shape == children), None)
        if twin:
            field = field | {"description": f"{field['description']} Fields as in `{twin}`."}
        yield path, field, name in parent.get("required", ())
        if children and not twin:
            seen.append((children, path))
            yield from _fields(inner, path + ("[]." if "items" in field else "."), seen)


def _type(field: Json) -> str:
    if "enum" in field:
        return ", ".join(f"`{choice}`" for choice in field["enum"] if choice)
    if "items" in field:
        return f"list ({_type(field['items'])})"
    if "additionalProperties" in field:
        return f"map ({_type(field['additionalProperties'])})"
    if "maximum" in field:
        return f"{field['minimum']:,} to {field['maximum']:,}"
    return str(field.get("type", "quantity"))


def _default(field: Json) -> str:
    value = field.get("default", {})
    if value == {}:
        return ""
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"
