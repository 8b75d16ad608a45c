"""One column that is never above another: ordered before shipped, or a minimum below its maximum."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from relatrix_models.data.table import Column
from relatrix_models.tables.constraints.constraint import MIN_SUPPORT, Constraint
from relatrix_models.tables.constraints.grouping import sample_rows

_SAMPLED_ROWS = 1000
_MIN_CONFIDENCE = {"date": 0.95, "number": 0.995}  # two numbers are often just correlated
# Two columns whose ranges hardly overlap are in order whatever they mean.
_MIN_CHANCE_OF_BREAKING = 0.1
_KEPT_FOR_A_COLUMN = 4


@dataclass(frozen=True, eq=False)
class Order(Constraint):
    """In each row, ``lower`` is at most ``upper``."""

    kind: ClassVar[str] = "order"
    lower: str
    upper: str


def mine_orders(columns: Sequence[Column]) -> list[Order]:
    """The orders among columns that are all numbers or all dates, which would often break if rows were mixed up."""
    if len(columns) < 2:
        return []
    rows = sample_rows(len(columns[0].values), _SAMPLED_ROWS)
    matrix = np.column_stack([column.values[rows] for column in columns])
    shuffled = np.random.default_rng(0).permutation(matrix)
    known = ~np.isnan(matrix)
    orders = []
    for place, upper in enumerate(columns):
        own = matrix[:, [place]]
        compared = np.maximum((known & known[:, [place]]).sum(axis=0), 1)
        holds = 1 - (matrix > own).sum(axis=0) / compared >= _MIN_CONFIDENCE[upper.kind]
        strictly_below = (matrix < own).sum(axis=0)
        chance_of_breaking = (shuffled > own).sum(axis=0) / compared
        is_telling = chance_of_breaking >= np.maximum(_MIN_CHANCE_OF_BREAKING, MIN_SUPPORT / 2 / compared)
        found = np.flatnonzero(holds & is_telling & (strictly_below >= MIN_SUPPORT))
        closest = found[np.argsort(-chance_of_breaking[found], kind="stable")][:_KEPT_FOR_A_COLUMN]
        orders += [_measure_order(columns[other], upper) for other in closest]
    return orders


def _measure_order(lower: Column, upper: Column) -> Order:
    support = int(np.sum(~lower.is_blank & ~upper.is_blank))
    confidence = int(np.sum(lower.values <= upper.values)) / support
    text = f"{lower.name} is never {'after' if lower.kind == 'date' else 'above'} {upper.name}"
    return Order((lower.name, upper.name), text, support, confidence, lower.name, upper.name)
