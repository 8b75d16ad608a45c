"""Comparators: learned relations between two vectors."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from relatrix.schemas import limits
from relatrix.schemas.common import Items, Reply, Request, Version
from relatrix.schemas.jobs import Preset, Seed

Fusion = Literal["mid", "early", "none"]
_LARGEST = 1e15  # squares of larger values leave the range of 32-bit floats
Vector = Annotated[
    list[Annotated[float, Field(ge=-_LARGEST, le=_LARGEST)]], Field(min_length=1, max_length=limits.VECTOR_LENGTH)
]
Label = Annotated[bool, BeforeValidator(lambda value: bool(value) if value in (0, 1) else value)]


class VectorPair(Request):
    left: Vector
    right: Vector

    @model_validator(mode="after")
    def _same_length(self) -> Self:
        if len(self.left) != len(self.right):
            raise ValueError(
                f"left has length {len(self.left)} and right has length {len(self.right)}; they must match"
            )
        return self


class LabelledPair(VectorPair):
    label: Label


class TrainComparator(Request):
    pairs: list[LabelledPair] = Field(min_length=1, max_length=limits.COMPARATOR_PAIRS)
    fusion: Fusion = "mid"
    preset: Preset = "auto"
    seed: Seed = 0

    @model_validator(mode="after")
    def _learnable(self) -> Self:
        length = len(self.pairs[0].left)
        for position, pair in enumerate(self.pairs):
            if len(pair.left) != length:
                raise ValueError(f"pairs[{position}] has length {len(pair.left)} and pairs[0] has length {length}")
        if len({pair.label for pair in self.pairs}) == 1:
            raise ValueError("every pair has the same label; give some labelled true and some labelled false")
        return self


class Compare(Request):
    pairs: Items[VectorPair]
    model_version: Version | None = Field(default=None, description="Default: the newest version.")


class Comparison(Reply):
    holds: bool
    probability: float
    model_version: int


class ComparatorSummary(Reply):
    name: str
    model_version: int
    versions: list[int]
    length: int
    fusion: Fusion
    preset: Preset
    seed: int
    metrics: dict[str, Any]
    created_at: datetime
