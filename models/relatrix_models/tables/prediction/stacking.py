"""Stacking: weighing the base models by how they did on held-out rows.

A row that lacks much of what the prediction rests on is another problem than a complete row. So rows are sorted into
*strata* by how much they lack, and each stratum has its own weights. A time series adds two more: the rows
after its last value, and those before its first.
"""

from dataclasses import dataclass, replace

import numpy as np

from relatrix_models.data.graph import Doubles, Ids, Mask

_STRATUM_EDGES = np.array([0.15, 0.5])  # of the missing share; stored predictors were fitted with these
STRATUM_COUNT = len(_STRATUM_EDGES) + 1  # without those of a time series
_MIN_STRATUM_EXAMPLES = 60  # fewer cannot place the ends of an 80% interval
_SIGNIFICANCE = 2.5  # standard errors; more than the usual 2, since the same rows chose the weights and the rounds


@dataclass(frozen=True, eq=False)
class BasePredictions:
    values: Doubles  # (models, rows, classes) of logits, or (models, rows, 1) of scaled numbers
    missing_share: Doubles  # how much of the features' importance each row lacks
    strata: Ids
    context: Doubles  # (rows, a few): the most important columns
    parts: Ids  # each row's, or NO_PART
    stratum_count: int

    def take(self, rows: Mask) -> "BasePredictions":
        return replace(
            self,
            values=self.values[:, rows],
            missing_share=self.missing_share[rows],
            strata=self.strata[rows],
            context=self.context[rows],
            parts=self.parts[rows],
        )

    def stack(self, weights: Doubles) -> Doubles:
        """(rows, outputs): the models' weighted sum. ``weights`` is (strata, models)."""
        stacked: Doubles = np.einsum("rm,mrk->rk", weights[self.strata], self.values)
        return stacked


def find_strata(missing_share: Doubles) -> Ids:
    return _STRATUM_EDGES.searchsorted(missing_share)


def select_stratum_examples(base: BasePredictions, is_scored: Mask) -> list[Mask]:
    """The examples that each stratum is fitted on: its real rows if they are enough, or else its masked copies too.

    Where even those are too few, it takes the real rows of all strata.
    """
    selections = []
    for stratum in range(base.stratum_count):
        is_member = base.strata == stratum
        choices = (is_member & is_scored, is_member)
        selections.append(next((choice for choice in choices if choice.sum() >= _MIN_STRATUM_EXAMPLES), is_scored))
    return selections


def is_likely_positive(gains: Doubles) -> bool:
    """Whether the mean gain is more than its standard error. That is reason enough to prefer the models."""
    return bool(gains.mean() > _standard_error(gains))


def is_surely_positive(gains: Doubles) -> bool:
    """Whether the mean gain is more than luck would give. Only then are users told that the models are better."""
    return bool(gains.mean() > _SIGNIFICANCE * _standard_error(gains))


def _standard_error(values: Doubles) -> float:
    return float(values.std() / np.sqrt(len(values)))
