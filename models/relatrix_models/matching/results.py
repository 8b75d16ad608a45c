"""What matching gives back. Rows are positions in the tables that it was given."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from relatrix_models.data.graph import Doubles, Ids

Agreement = Literal["same", "similar", "different", "missing"]

_SIMILAR = 0.4


def agreement_of(similarity: float) -> Agreement:
    """The word for a similarity from 0 to 1, which is NaN where a value is blank."""
    if math.isnan(similarity):
        return "missing"
    if similarity == 1:
        return "same"
    return "similar" if similarity >= _SIMILAR else "different"


@dataclass(frozen=True)
class ColumnEvidence:
    """How two rows compare in one column. Between two tables, its two names may differ."""

    left_column: str
    right_column: str
    agreement: Agreement
    weight: float  # its match weight, in nats: above 0 if it speaks for one thing, and below if against


# From the left and right rows of some pairs to each pair's evidence, the weightiest first.
Explain = Callable[[Ids, Ids], list[list[ColumnEvidence]]]


@dataclass(frozen=True)
class MatchingWarning:
    code: str
    detail: str  # a sentence or two for the user


@dataclass(frozen=True, eq=False)
class RowPairs:
    """Pairs of rows, the likeliest first, with the probability that each is one thing."""

    left: Ids
    right: Ids
    probabilities: Doubles

    def __len__(self) -> int:
        return len(self.left)


@dataclass(frozen=True, eq=False)
class Deduplication:
    """The rows of one table, grouped by the thing that they stand for."""

    clusters: Ids  # for each row; numbered from 0 in the order of their first rows
    probabilities: Doubles  # for each cluster, the mean over its compared pairs; NaN for a row alone
    to_check: RowPairs  # rows that were left apart but may be one thing: one pair for two clusters
    warnings: tuple[MatchingWarning, ...]
    explain: Explain


@dataclass(frozen=True, eq=False)
class TableMatches:
    """The rows of two tables that stand for one thing."""

    matches: RowPairs
    to_check: RowPairs  # rows with no match, each with a candidate that fell short
    left_repeats: bool  # whether the left table may list a thing many times, so that a right row has many matches
    right_repeats: bool
    warnings: tuple[MatchingWarning, ...]
    explain: Explain
