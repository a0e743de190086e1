"""What all sections of a config share: their base class, and the types of their values."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, NonNegativeInt, field_validator


def _as_list(value: Any) -> Any:
    """Accepts one value, a list, or numbers written as 10-15-20."""
    if isinstance(value, str):
        return value.split("-")
    return [value] if isinstance(value, int | float) else value


Ways = Annotated[int, Field(ge=2)]
Count = Annotated[int, Field(gt=0, le=100_000)]
Length = Annotated[float, Field(gt=0, le=1e12)]
Share = Annotated[float, Field(ge=0, le=1)]
MOST_NONE = 0.95
NoneRate = Annotated[float, Field(ge=0, le=MOST_NONE)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Listed = BeforeValidator(_as_list)
ShotChoices = Annotated[list[NonNegativeInt], Field(min_length=1), Listed]


def plain_name(value: Any) -> Any:
    """`Adam` is `adam`, but an import path stays as it is."""
    return value.lower() if isinstance(value, str) and not {":", "."} & set(value) else value


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)

    @field_validator(
        "kind", "name", "update", "mode", "schedule", mode="before", check_fields=False
    )
    @classmethod
    def _in_any_case(cls, value: Any) -> Any:
        return plain_name(value)


class Component(Section):
    """A section whose other keys are the arguments of the class that `kind` names."""

    model_config = ConfigDict(extra="allow")
    kind: str
