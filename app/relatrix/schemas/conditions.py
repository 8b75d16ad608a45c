"""A test of an attribute's value, as JSON or as a text such as `Total>=10`."""

import json
import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from relatrix.schemas import limits
from relatrix.schemas.common import Request
from relatrix.schemas.entities import Value
from relatrix.schemas.names import Name

Operator = Literal["eq", "ne", "lt", "le", "gt", "ge", "in"]

_SIGNS: dict[str, Operator] = {"!=": "ne", "<=": "le", ">=": "ge", "==": "eq", "=": "eq", "<": "lt", ">": "gt"}
_COMPARISON = re.compile(rf"(.+?)({'|'.join(_SIGNS)})(.+)")
_MEMBERSHIP = re.compile(r"(.+?) in (.+)")


class Condition(Request):
    attribute: Name
    op: Operator
    value: Value | Annotated[list[Value], Field(min_length=1, max_length=limits.BATCH_ITEMS)] = Field(
        description="A list for `in`, and otherwise one value."
    )

    @model_validator(mode="after")
    def _fits_operator(self) -> Self:
        if isinstance(self.value, list) != (self.op == "in"):
            raise ValueError("`in` takes a list of values, and any other op takes one value")
        return self

    @property
    def values(self) -> tuple[Value, ...]:
        return tuple(self.value) if isinstance(self.value, list) else (self.value,)


def parse_conditions(given: Any) -> Any:
    """One condition or several, as a list of their fields. A text is JSON, or like `Total>=10` or `land in DE,FR`."""
    if isinstance(given, list | tuple):
        return [condition for one in given for condition in parse_conditions(one)]
    if not isinstance(given, str):
        return [given]
    if given.lstrip().startswith(("{", "[")):
        parsed = json.loads(given)
        return parsed if isinstance(parsed, list) else [parsed]
    if found := _COMPARISON.fullmatch(given):
        return [{"attribute": found[1], "op": _SIGNS[found[2]], "value": found[3].strip()}]
    if found := _MEMBERSHIP.fullmatch(given):
        return [{"attribute": found[1], "op": "in", "value": [value.strip() for value in found[2].split(",")]}]
    raise ValueError("write a condition like Total>=10, status!=paid or 'country in DE,FR'")
