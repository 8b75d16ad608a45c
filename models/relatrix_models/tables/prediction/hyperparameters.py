"""How much is learned of a column. It follows from the data's size alone, so that results repeat on any machine.

The values were chosen for quality against time: see "Measured" in docs/cells.md.
"""

from dataclasses import dataclass

import numpy as np

from relatrix_models.tables.prediction.lightgbm_binding import Parameters
from relatrix_models.tables.prediction.target import Target

MAX_OUTPUTS = 12  # of boosted trees, since each output has trees of its own
_MAX_ROWS = 200_000
_MAX_MATRIX_VALUES = 10_000_000  # bounds the memory of a wide table


@dataclass(frozen=True)
class Hyperparameters:
    fold_count: int
    max_columns: int  # beyond so many, columns are screened
    max_bins: int
    boosters: tuple[Parameters, ...]  # one boosted model is trained with each
    max_rounds: int
    forest_trees: int  # 0 for no forest
    forest_leaves: int
    kernel_centres: int
    kernel_rows: int


def limit_rows(column_count: int, is_thorough: bool) -> int:
    """The most rows that are learned from. All rows count in the target encodings."""
    limit = min(_MAX_ROWS, _MAX_MATRIX_VALUES // max(column_count, 1))
    return limit if is_thorough else limit // 4


def choose_hyperparameters(target: Target, row_count: int, column_count: int, is_thorough: bool) -> Hyperparameters:
    """Unless ``is_thorough``, they give up a little quality for about a third of the time."""
    max_columns = 60 if is_thorough else 24
    column_count = min(column_count, max_columns)
    min_leaf_rows = int(np.clip(row_count**0.5 / 4, 1, 20))
    best_splits: Parameters = {
        "learning_rate": 0.1 if is_thorough else 0.2,
        "num_leaves": int(np.clip(row_count**0.5 / 2.5, 4, 63 if target.scale else 31)),
        "min_data_in_leaf": min_leaf_rows,
        "min_data_per_group": 2 * min_leaf_rows,
        "max_cat_to_onehot": 8,
        "lambda_l2": 1.0,
        "feature_fraction": float(np.clip(6 / column_count**0.75, 0.3, 1)),
        "feature_fraction_bynode": 0.7,
    }
    # Random thresholds smooth the steps, and err in other places.
    random_splits: Parameters = {
        **best_splits,
        "extra_trees": True,
        "learning_rate": 0.2,
        "min_data_in_leaf": max(min_leaf_rows // 2, 1),
        "feature_fraction_bynode": 1.0,
    }
    has_two_boosters = is_thorough and target.output_count <= 3
    return Hyperparameters(
        fold_count=4 if is_thorough else 3,
        max_columns=max_columns,
        max_bins=255 if row_count > 10_000 and column_count < 40 else 63,
        boosters=(best_splits, random_splits) if has_two_boosters else (best_splits,),
        max_rounds=400 if is_thorough else 150,
        forest_trees=0 if target.scale else 32 if is_thorough else 16,
        forest_leaves=int(np.clip(row_count / 4, 4, max(8 * row_count**0.5, 4))),
        kernel_centres=400 if is_thorough else 150,
        kernel_rows=8000 if is_thorough else 3000,
    )
