"""What a caller asks of filling, and what it gets back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from relatrix_models.tables.changes import Change, TableWarning

# Why blanks were left: other cells explain them; the column names or reaches someone; it is free text; it has too few
# values to measure a model on; the model is no better than the baseline; the likeliest value is too unlikely; the
# date would lie after the table's last; every value would break a constraint; the deadline passed.
LeftCode = Literal[
    "not_applicable",
    "identifier",
    "free_text",
    "too_sparse",
    "no_better_than_baseline",
    "low_probability",
    "not_yet",
    "breaks_constraint",
    "out_of_time",
]


@dataclass(frozen=True)
class FillOptions:
    """``computed`` maps each column of spreadsheet formulas to the columns that it reads, and is no evidence for."""

    columns: tuple[str, ...] | None = None  # None is every column
    min_probability: float = 0.5  # a category is filled only if it is likelier right than wrong
    all: bool = False  # also fill what would be left alone, wherever a value can be had
    computed: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    seed: int = 0


@dataclass(frozen=True)
class LeftBlanks:
    """Blanks of one column that were left for one reason."""

    code: LeftCode
    reason: str
    rows: tuple[int, ...]


@dataclass(frozen=True)
class ColumnFilling:
    """What became of one column's blanks. ``exact`` counts those of ``filled`` that a constraint gave."""

    column: str
    blanks: int
    filled: int
    exact: int
    left: tuple[LeftBlanks, ...]
    quality: Mapping[str, Any] | None  # the predictor's report on held-out rows, if one was fitted


@dataclass(frozen=True)
class Filling:
    """The changes by row and column, and an entry for each column asked for that has blanks."""

    changes: tuple[Change, ...]
    columns: tuple[ColumnFilling, ...]
    warnings: tuple[TableWarning, ...]
