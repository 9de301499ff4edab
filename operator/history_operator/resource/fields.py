"""Building blocks of the model. Each states a rule once, for the API server and for pydantic."""

import re
from collections.abc import Callable
from typing import Annotated, Any

from annotated_types import Ge, Le
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel
from pydantic.fields import FieldInfo

from history_operator import duration

Json = dict[str, Any]

VALIDATIONS = "x-kubernetes-validations"
DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
DNS_NAME = rf"{DNS_LABEL}([.]{DNS_LABEL})*"


class Model(BaseModel):
    # Unknown fields are ignored: `helm upgrade` brings the new CRD before the new operator.
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, frozen=True)

    def document(self) -> Json:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


def rules(*pairs: tuple[str, str]) -> Json:
    """CEL rules, each with the message that `kubectl apply` prints when it fails."""
    return {VALIDATIONS: [{"rule": rule, "message": message} for rule, message in pairs]}


def matching(pattern: str, message: str, max_length: int) -> FieldInfo:
    """A string of a given shape. Unlike `pattern`, a CEL rule can explain itself."""
    field: Any = Field(
        max_length=max_length, json_schema_extra=rules((f"self.matches(r'{pattern}')", message))
    )

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(message)
        return text

    field.metadata.append(AfterValidator(check))
    return field  # type: ignore[no-any-return]


def like(settings: type[BaseModel], name: str, **changes: Any) -> Any:
    """A field with the default, bounds and description of one of the worker's settings."""
    setting = settings.model_fields[name]
    field = Field(**{"default": setting.default, "description": setting.description, **changes})
    field.metadata.extend(setting.metadata)
    return field


def duration_field(default_ms: int, least_ms: int, most_ms: int, description: str | None) -> Any:
    least, most = duration.spell(least_ms), duration.spell(most_ms)
    message = f"must be {duration.HINT}, from {least} to {most}"
    rule = (
        f"self.matches(r'{duration.PATTERN}') && "
        f"duration(self) >= duration('{least}') && duration(self) <= duration('{most}')"
    )

    def check(text: str) -> str:
        if not least_ms <= duration.milliseconds(text) <= most_ms:
            raise ValueError(message)
        return text

    field: Any = Field(
        duration.spell(default_ms),
        max_length=32,
        description=f"{description} From {least} to {most}.",
        json_schema_extra=rules((rule, message)),
    )
    field.metadata.append(AfterValidator(check))
    return field


def duration_like(settings: type[BaseModel], name: str, default_ms: int | None = None) -> Any:
    """The same as `like`, for a setting in milliseconds."""
    setting = settings.model_fields[name]
    least: Any = next(bound.ge for bound in setting.metadata if isinstance(bound, Ge))
    most: Any = next(bound.le for bound in setting.metadata if isinstance(bound, Le))
    return duration_field(default_ms or setting.default, least, most, setting.description)


def accepted_by(build: Callable[[str], object]) -> AfterValidator:
    """Let one of the worker's own validators judge a value, and keep the value as written."""

    def check(text: str) -> str:
        try:
            build(text)
        except ValidationError as error:
            raise ValueError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
        return text

    return AfterValidator(check)


SecretName = Annotated[str, matching(f"^{DNS_NAME}$", "must be the name of a Secret", 253)]
