"""Shapes that many routes share: problems, lists and batches."""

from collections.abc import Sequence
from http import HTTPStatus
from typing import Annotated, Any, Generic, Literal, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)
from pydantic_core import CoreSchema

from relatrix.schemas import limits
from relatrix.schemas.rows import HasRows, Table

T = TypeVar("T")

Version = Annotated[int, Field(ge=1, le=limits.LARGEST_INTEGER)]
_ERRORS_SHOWN = 5


def _stop_at_first_bad_item(schema: object) -> None:
    """For every list of every request. Else one mistake made 100,000 times takes seconds to report."""
    if isinstance(schema, dict):
        if schema.get("type") == "list":
            schema["fail_fast"] = True
        schema = list(schema.values())
    if isinstance(schema, list):
        for part in schema:
            _stop_at_first_bad_item(part)


class Request(BaseModel):
    """What a caller sends. Nothing is guessed: an unknown field or a value of another type is refused."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: type[BaseModel], handler: GetCoreSchemaHandler) -> CoreSchema:
        schema = handler(source)
        _stop_at_first_bad_item(schema)
        return schema


class Parameters(BaseModel):
    """What a caller sends in a query string, where every value is text."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Reply(BaseModel):
    """What the service sends. Later releases may add fields, which an older client ignores."""


class Sample(Reply):
    """The first rows of a file's table, as they stand in it. Long cells are cut."""

    sheet: str | None
    layout: Literal["edges", "table"] = Field(description="Whether its rows were taken for facts or entities.")
    header: bool = Field(description="Whether the file names the columns. If not, they are numbered.")
    columns: list[str]
    rows: list[list[str]]


class Problem(Reply):
    """An RFC 9457 problem. Programs branch on `code`; `detail` names the cause and the remedy."""

    type: str = "about:blank"
    title: str
    status: int
    code: str
    detail: str
    name: str | None = Field(default=None, description="With `unknown_name`: the entity or relation that is unknown.")
    suggestions: list[str] | None = Field(default=None, description="Near names, with `unknown_name`.")
    labels: dict[str, str] | None = Field(default=None, description="Of the suggestions that have one, by name.")
    line: int | None = Field(default=None, description="Where an import stopped.")
    samples: list[Sample] | None = Field(default=None, description="Of a dry run's file, if it has rows.")


class Refusal(Exception):
    """Raised anywhere in the service to answer with a problem."""

    def __init__(
        self, status: int, code: str, detail: str, *, suggestions: list[str] | None = None, line: int | None = None
    ) -> None:
        # A detail may quote bad input, and the reply must be UTF-8 all the same.
        detail = detail.encode(errors="backslashreplace").decode()
        super().__init__(detail)
        self.problem = Problem(
            title=HTTPStatus(status).phrase, status=status, code=code, detail=detail, suggestions=suggestions, line=line
        )


def shutting_down() -> Refusal:
    return Refusal(503, "shutting_down", "The service is stopping, and this request changed nothing. Send it again.")


def invalid_request(errors: Sequence[Any]) -> Refusal:
    """One readable problem from pydantic's list of errors."""
    reasons = [_reason(error) for error in errors[:_ERRORS_SHOWN]]
    if len(errors) > _ERRORS_SHOWN:
        reasons.append(f"and {len(errors) - _ERRORS_SHOWN:,} more")
    return Refusal(422, "invalid_request", "; ".join(reasons) + ".")


def _reason(error: Any) -> str:
    steps = [f"[{step}]" if isinstance(step, int) else f".{step[:80]}" for step in error["loc"]]
    place = "".join(steps).removeprefix(".").removeprefix("body.").removeprefix("query.")
    message = str(error["msg"]).removeprefix("Value error, ")
    if error["type"] == "extra_forbidden":
        message = "there is no such field; remove it or check its spelling at /docs"
    elif error["type"] == "too_long":
        message += "; send fewer at a time"
    return f"{place}: {message}" if place else message


class Notice(Reply):
    """A warning: the request worked, but the caller should know this."""

    code: str
    detail: str
    suggestions: list[str] = Field(default=[], exclude_if=lambda names: not names, description="Near names, if any.")


class Paging(Parameters):
    limit: int = Field(default=100, ge=1, le=limits.PAGE_ITEMS)
    cursor: str | None = Field(default=None, description="The `next_cursor` of the page before.")


class Page(Reply, HasRows, Generic[T]):
    items: list[T]
    next_cursor: str | None

    def _table(self, most: int | None = None) -> Table:
        return Table.of(self, "items")


class CountedPage(Page[T], Generic[T]):
    total: int | None = Field(
        default=None, exclude_if=lambda total: total is None, description="With `count`: the items of all pages."
    )


class Failure(Reply):
    """An item of a batch that failed alone."""

    error: Problem


class Batch(Reply, Generic[T]):
    results: list[T | Failure]


def _fail_alone(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        return validate(value)
    except ValidationError as error:
        if any(found["type"] == "extra_forbidden" for found in error.errors()):
            raise
        return Failure(error=invalid_request(error.errors()).problem)


# The items of a batch. A bad one validates to a Failure and so fails no other, but an unknown field fails them all.
Items = Annotated[list[Annotated[T, WrapValidator(_fail_alone)]], Field(max_length=limits.BATCH_ITEMS)]
