"""A random forest for a category with any number of classes. Boosting needs a tree for each class; this does not.

Each tree learns one random number given to each class (Joly, Geurts and Wehenkel, 2014), which parts the classes much
as their indicators would. Its leaves then hold the shares of the classes themselves.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from relatrix_models.data.graph import Ids, Mask
from relatrix_models.tables.prediction.sheet import Values, ones
from relatrix_models.tables.prediction.trees import Boosting, Trees


@dataclass(frozen=True, eq=False)
class Forest:
    trees: Trees
    leaves: int  # the most that a tree has
    # A sparse (trees × leaves, classes) table of how many rows of each class are in each leaf:
    counts: NDArray[np.int32]
    classes: NDArray[np.int16]
    starts: NDArray[np.int32]

    @cached_property
    def _shares(self) -> csr_array:
        table = csr_array((self.counts.astype(np.float32), self.classes, self.starts))
        return table.multiply(1 / table.sum(axis=1).clip(min=1)[:, None]).tocsr()

    def logits(self, matrix: Values, prior: Values) -> Values:
        reached = _reached(self.trees.leaves(matrix), self.leaves)
        shares = np.tile(0.5 * prior, (len(matrix), 1))  # half a tree's vote, so that nothing is impossible
        shares[:, : self._shares.shape[1]] += (reached @ self._shares).toarray()
        return np.asarray(np.log(shares / shares.sum(axis=1, keepdims=True)))


def fit_forest(
    matrix: Values, labels: Ids, categorical: Mask, trees: int, leaves: int, seed: int
) -> tuple[Forest, Values]:
    """The forest, and each column's importance."""
    rng, classes = np.random.default_rng(seed), int(labels.max()) + 1
    parameters = {
        "objective": "none",
        "num_leaves": leaves,
        "min_data_in_leaf": 1 if classes > 8 else 2,
        "min_data_per_group": 5,
        "cat_smooth": 1,
        "cat_l2": 1,
        "max_cat_to_onehot": 8,
        "max_bin": 127,
        "bagging_fraction": 0.7,
        "bagging_freq": 1,
        "feature_fraction": min(8 / matrix.shape[1] ** 0.75, 1),
        "feature_fraction_bynode": 0.5,
        "min_gain_to_split": 1e-6,
        "seed": seed,
    }
    boosting = Boosting(matrix, labels * 1.0, categorical, parameters)
    for _ in range(trees):
        boosting.grow_towards(rng.permutation(np.linspace(-1, 1, classes))[labels])
    grown, importance = boosting.finish(trees)
    table = _reached(grown.leaves(matrix), leaves).T @ ones(np.arange(len(labels)), labels, (len(labels), classes))
    table = table.tocsr()
    parts = table.data.astype(np.int32), table.indices.astype(np.int16), table.indptr.astype(np.int32)
    return Forest(grown, leaves, *parts), importance


def _reached(leaves: Ids, most: int) -> csr_array:
    """(rows, trees × leaves)"""
    rows, trees = leaves.shape
    columns = (leaves + most * np.arange(trees)).ravel()
    entries = np.ones(len(columns), dtype=np.float32), columns, trees * np.arange(rows + 1)
    return csr_array(entries, shape=(rows, trees * most))
