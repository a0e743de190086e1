"""Requests and answers, in the shape of Hugging Face's text classification."""

from typing import Annotated, Any, Literal

from fastapi import HTTPException
from pydantic import BaseModel, ConfigDict, Field, StrictInt, ValidationError, model_validator


class Parameters(BaseModel):
    model_config = ConfigDict(extra="forbid")

    top_k: Annotated[StrictInt, Field(ge=1)] | None = Field(
        default=None, description="How many of the likeliest classes to give; by default all."
    )
    threshold: Annotated[float, Field(ge=0, le=1, strict=True)] | None = Field(
        default=None,
        description="Abstain under this confidence. With several labels, give those that reach it.",
    )
    function_to_apply: Literal["softmax", "sigmoid"] | None = Field(
        default=None, description="The scores are always calibrated probabilities."
    )

    @model_validator(mode="before")
    @classmethod
    def _stop_at_an_unknown_key(cls, given: Any) -> Any:
        """Pydantic would build an error for each one, which takes seconds in a large body."""
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"{key[:50]!r} is not one of {', '.join(cls.model_fields)}")
        return given


class Query(BaseModel):
    inputs: list[str] = Field(
        description="A list of texts, or one text.",
        examples=[["Where is my parcel?"]],
        fail_fast=True,
        json_schema_extra={"type": ["array", "string"]},
    )
    parameters: Parameters = Parameters()

    @model_validator(mode="before")
    @classmethod
    def _in_full(cls, given: Any) -> Any:
        """Other keys are let through, since Hugging Face's clients add some of their own."""
        if not isinstance(given, dict):
            return given
        if "threshold" in given:
            raise ValueError("threshold belongs inside parameters")
        if isinstance(given.get("inputs"), str):
            given["inputs"] = [given["inputs"]]
        return {key: value for key, value in given.items() if value is not None}


class ScoredLabel(BaseModel):
    label: str | None = Field(description="Null stands for none of the classes.")
    score: float


class Abstention(BaseModel):
    """The only entry for a text whose confidence is under the threshold."""

    label: None
    score: float = Field(description="The confidence of the likeliest guess.")
    abstained: Literal[True]
    guesses: list[ScoredLabel]


class Refusal(BaseModel):
    error: str


def parse_query(body: bytes) -> Query:
    """Parse the body as JSON whatever its content type, since `curl -d` sends JSON as a form."""
    try:
        return Query.model_validate_json(body)
    except ValidationError as error:
        fault = error.errors(include_url=False, include_input=False)[0]
        place = ".".join(map(str, fault["loc"])) or "the body"
        status = 400 if fault["type"] == "json_invalid" else 422
        cause = fault["msg"].removeprefix("Value error, ")
        raise HTTPException(status, f"{place}: {cause}") from None


def query_schema() -> dict[str, Any]:
    """The JSON schema of `Query` for OpenAPI, with `Parameters` inlined."""
    schema = Query.model_json_schema()
    schema["properties"]["parameters"] = schema.pop("$defs")["Parameters"]
    return schema
