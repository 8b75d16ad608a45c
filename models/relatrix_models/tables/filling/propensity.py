"""Blanks that several cells explain together, though no condition does: no rain on a dry day, no rank once out.

A column's propensity is the chance of a blank, given the rest of the row. True gaps have much the same in every row.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from relatrix_models.data.table import Column
from relatrix_models.fitting.regression import sigmoid
from relatrix_models.tables.constraints.applicability import log_likelihood
from relatrix_models.tables.constraints.constraint import MIN_SUPPORT, Floats, Ints, Mask
from relatrix_models.tables.filling.solver import Solver
from relatrix_models.tables.prediction.lightgbm_binding import BinnedDataset, Booster, Parameters

_FEWEST_ROWS = 2 * MIN_SUPPORT  # blank, and filled
_SAMPLED_ROWS = 4000
_FOLDS = 3
_ROUNDS = 25
_BINS = 63
_TREES: Parameters = {
    "objective": "binary",
    "num_leaves": 8,
    "learning_rate": 0.25,
    "lambda_l2": 1,
    "min_data_in_leaf": 8,
    "min_data_per_group": 5,
    "cat_smooth": 3,
    "cat_l2": 3,
}
# Gaps may be commoner in some rows than in others. So many blanks must lie in rows that are nearly always blank.
_NEARLY_ALWAYS = 0.85
_MIN_SHARE_OF_BLANKS = 0.3
_MIN_LOSS_SAVED = 0.2  # of the log loss of a constant propensity
# A blank is taken for a gap while its propensity is near the rate of gaps. The factor allows for the estimate's noise.
_RATE_FACTOR = 5


@dataclass(frozen=True, eq=False)
class ExpectedBlanks:
    rows: Ints
    reason: str


def find_expected_blanks(solver: Solver, name: str, explained: Mask) -> ExpectedBlanks | None:
    """The blanks, beyond the ``explained`` ones, that the rest of their rows lead one to expect, or None.

    The latest rows are never among them.
    """
    constraints = solver.constraints
    gaps = constraints.gaps[name]
    rng = np.random.default_rng(0)
    rows = rng.permutation(np.flatnonzero(~explained & ~constraints.find_latest(name)))
    sampled, others = rows[:_SAMPLED_ROWS], rows[_SAMPLED_ROWS:]
    is_blank = gaps[sampled]
    columns = _choose_features(solver, name)
    if not columns or min(is_blank.sum(), np.sum(~is_blank)) < _FEWEST_ROWS:
        return None

    is_categorical = np.array([bool(column.levels) for column in columns])
    features = _read_features(columns, sampled, rng)
    propensities = np.zeros(len(sampled))
    for fold in range(_FOLDS):
        is_held_out = np.arange(len(sampled)) % _FOLDS == fold
        train = BinnedDataset(features[~is_held_out], is_blank[~is_held_out] * 1.0, is_categorical, _BINS)
        booster = Booster.create(train, _TREES)
        for _ in range(_ROUNDS):
            booster.grow()
        propensities[is_held_out] = _predict(booster, features[is_held_out])
    if not _is_explained(is_blank, propensities):
        return None

    least_likely = np.argsort(propensities, kind="stable")[: np.sum(~is_blank) // 2]
    gap_rate = is_blank[least_likely].mean()
    threshold = min(_RATE_FACTOR * gap_rate, 0.5)
    others = others[gaps[others]]
    is_expected = _predict(booster, _read_features(columns, others, rng)) > threshold
    expected = np.concatenate([sampled[is_blank & (propensities > threshold)], others[is_expected]])
    strongest = columns[int(booster.gains().argmax())].name
    reason = f"Rows like these seldom have any {name}, going by {strongest} and their other cells"
    return ExpectedBlanks(expected, reason)


def _choose_features(solver: Solver, name: str) -> list[Column]:
    """Not the time, since a spell in which nothing was recorded is a gap; and not what the blank itself gave."""
    constraints = solver.constraints
    unwanted = {name, *solver.echoes(name), *constraints.clocks}
    most_levels = len(constraints.table) / 3
    return [
        column
        for column in constraints.table.columns
        if column.name not in unwanted and len(column.levels) <= most_levels and not column.is_blank.all()
    ]


def _read_features(columns: Sequence[Column], rows: Ints, rng: np.random.Generator) -> Floats:
    """With random stored values for the blanks. Cells are often lost together, which explains none of them."""
    features = np.column_stack([column.values[rows] for column in columns])
    for place, column in enumerate(columns):
        is_blank = np.isnan(features[:, place])
        if is_blank.any():
            features[is_blank, place] = rng.choice(column.values[~column.is_blank], int(is_blank.sum()))
    return features


def _predict(booster: Booster, features: Floats) -> Floats:
    return sigmoid(booster.raw_scores(features)[:, 0])


def _is_explained(is_blank: Mask, propensities: Floats) -> bool:
    """``propensities`` are from held-out rows."""
    ones = np.ones(len(is_blank))
    constant_loss = -log_likelihood(is_blank * ones, ones, float(is_blank.mean())).sum()
    loss = -log_likelihood(is_blank * ones, ones, propensities).sum()
    count = max(_FEWEST_ROWS, round(_MIN_SHARE_OF_BLANKS * is_blank.sum()))
    likeliest = np.argsort(-propensities, kind="stable")[:count]
    return bool(loss <= (1 - _MIN_LOSS_SAVED) * constant_loss and is_blank[likeliest].mean() >= _NEARLY_ALWAYS)
