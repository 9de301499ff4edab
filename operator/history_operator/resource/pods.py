"""The parts of a pod that a HistoryWriter may choose."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema

from history_operator.resource.fields import DNS_NAME, Model, matching, rules

_LABEL_WORD = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"

Quantity = Annotated[
    str | int,
    # Helm values may say `cpu: 0.5`.
    BeforeValidator(lambda amount: str(amount) if isinstance(amount, float) else amount),
    WithJsonSchema(
        {
            "x-kubernetes-int-or-string": True,
            "pattern": r"^([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$",
        }
    ),
]
LabelValue = Annotated[str, matching(f"^({_LABEL_WORD})?$", "must be a label value", 63)]
Labels = Annotated[dict[str, LabelValue], Field(max_length=64)]
# Checked by the API server when the Deployment is applied, against its own version's schema.
OpenObject = dict[str, Any]


def label_rules(*reserved: str) -> Any:
    """Keys must be label names, and not one of those that the operator sets."""
    return rules(
        (
            f"self.all(key, key.matches(r'^({DNS_NAME}/)?{_LABEL_WORD}$'))",
            "every key must be a label name",
        ),
        (
            f"!{list(reserved)}.exists(key, key in self)",
            f"these labels are set for you: {', '.join(reserved)}",
        ),
    )


class Amounts(Model):
    cpu: Quantity | None = Field(None, description="CPU, such as `250m` or `1`.")
    memory: Quantity | None = Field(None, description="Memory, such as `384Mi`.")
    ephemeral_storage: Quantity | None = Field(
        None, alias="ephemeral-storage", description="Local disk, such as `100Mi`."
    )


class Resources(Model):
    """Compute resources of each worker. If set, it replaces the operator's default as a whole."""

    requests: Amounts | None = Field(None, description="What is reserved for a worker.")
    limits: Amounts | None = Field(None, description="What a worker may use at most.")


class Toleration(Model):
    key: str | None = Field(None, description="The taint's key. Unset: any.")
    operator: Literal["Equal", "Exists"] | None = Field(
        None, description="How the value is compared. Unset: `Equal`."
    )
    value: str | None = Field(None, description="The taint's value.")
    effect: Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] | None = Field(
        None, description="The taint's effect. Unset: any."
    )
    toleration_seconds: int | None = Field(
        None, description="How long a pod stays on a node with a `NoExecute` taint."
    )
