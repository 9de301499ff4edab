"""The CustomResourceDefinition, derived from the model."""

from pydantic import BaseModel

from history_operator.names import MAX_NAME_LENGTH
from history_operator.resource import GROUP, KIND, PLURAL, VERSION
from history_operator.resource.fields import Json, rules
from history_operator.resource.spec import Spec
from history_operator.resource.status import Status

_COLUMNS = (
    ("Ready", "integer", ".status.readyWorkers"),
    ("Workers", "integer", ".spec.workers"),
    ("Stage", "string", ".spec.rollout.stage"),
    ("Batch", "integer", ".status.batchSize"),
    ("Lag", "integer", ".status.lag"),
    ("P99", "string", ".status.flushP99"),
    ("Phase", "string", ".status.phase"),
    ("Age", "date", ".metadata.creationTimestamp"),
)
_REASON_COLUMN = {
    "name": "Reason",
    "type": "string",
    "jsonPath": '.status.conditions[?(@.type=="Degraded")].reason',
    "priority": 1,
}
# The name becomes a label value and part of a Service's name.
_NAME_RULE = (
    f"self.metadata.name.matches('^[a-z][-a-z0-9]{{0,{MAX_NAME_LENGTH - 1}}}$')",
    f"the name must start with a letter, hold no dot and have at most {MAX_NAME_LENGTH} characters",
)


def definition() -> Json:
    columns = [dict(zip(("name", "type", "jsonPath"), row, strict=True)) for row in _COLUMNS]
    version = {
        "name": VERSION,
        "served": True,
        "storage": True,
        "additionalPrinterColumns": [*columns, _REASON_COLUMN],
        "subresources": {
            "status": {},
            "scale": {
                "specReplicasPath": ".spec.workers",
                "statusReplicasPath": ".status.replicas",
                "labelSelectorPath": ".status.selector",
            },
        },
        "schema": {"openAPIV3Schema": schema()},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{PLURAL}.{GROUP}"},
        "spec": {
            "group": GROUP,
            "scope": "Namespaced",
            "names": {
                "kind": KIND,
                "listKind": f"{KIND}List",
                "plural": PLURAL,
                "singular": KIND.lower(),
                "shortNames": ["hw"],
            },
            "versions": [version],
        },
    }


def schema() -> Json:
    return {
        "description": "Workers that store a Kafka or NSQ stream of vehicle telemetry in TDengine.",
        "type": "object",
        "required": ["spec"],
        "properties": {"spec": _schema_of(Spec), "status": _schema_of(Status)},
        **rules(_NAME_RULE),
    }


def _schema_of(model: type[BaseModel]) -> Json:
    document = model.model_json_schema(by_alias=True)
    return _structural(document, document.pop("$defs"))


def _structural(node: Json, definitions: Json) -> Json:
    """Kubernetes takes a subset of JSON Schema: no references, no unions, and null for absent."""
    node = {key: value for key, value in node.items() if key != "title" and value is not None}
    if "anyOf" in node:
        (choice,) = (each for each in node.pop("anyOf") if each.get("type") != "null")
        return _structural(choice | node, definitions)
    if "$ref" in node:
        target = definitions[node.pop("$ref").rpartition("/")[2]]
        return _structural(target | node, definitions)
    if "properties" in node:
        node["properties"] = {
            name: _structural(child, definitions) for name, child in node["properties"].items()
        }
        if "default" in node:
            node["default"] = {}  # the API server fills it from the defaults of its fields
    if node.get("additionalProperties") is True:
        del node["additionalProperties"]
        node["x-kubernetes-preserve-unknown-fields"] = True
    for key in ("items", "additionalProperties"):
        if key in node:
            node[key] = _structural(node[key], definitions)
    first = {key: node.pop(key) for key in ("description", "type") if key in node}
    return first | node
