"""Requests and answers, in the shape of Hugging Face's text classification."""

from typing import Annotated, Any, Literal

from fastapi import HTTPException
from pydantic import BaseModel, Field, StrictInt, ValidationError, field_validator


class Parameters(BaseModel):
    top_k: Annotated[StrictInt, Field(ge=1)] | None = Field(
        None, description="How many of the likeliest classes to give; by default all."
    )
    function_to_apply: Literal["softmax", "sigmoid"] | None = Field(
        None, description="The scores are always calibrated probabilities."
    )


class Query(BaseModel):
    inputs: list[str] = Field(
        description="A list of texts, or one text.", examples=[["Where is my parcel?"]]
    )
    parameters: Parameters | None = None

    @field_validator("inputs", mode="before", json_schema_input_type=list[str] | str)
    @classmethod
    def _one_text_as_a_list(cls, inputs: Any) -> Any:
        return [inputs] if isinstance(inputs, str) else inputs


class ScoredLabel(BaseModel):
    label: str | None = Field(description="Null stands for none of the classes.")
    score: float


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
        raise HTTPException(status, f"{place}: {fault['msg']}") from None


def query_schema() -> dict[str, Any]:
    """The JSON schema of `Query` for OpenAPI, with `Parameters` inlined."""
    schema = Query.model_json_schema()
    schema["properties"]["parameters"] = schema.pop("$defs")["Parameters"]
    return schema
