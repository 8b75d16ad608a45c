"""A random forest for a category with any number of classes. Boosting needs a tree for each class; this does not.

Each tree learns one random number given to each class (Joly, Geurts and Wehenkel, 2014), which parts the classes much
as their indicators would. Its leaves then hold the counts of the classes themselves.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from relatrix_models.data.graph import Doubles, Ids, spans
from relatrix_models.tables.prediction.lightgbm_binding import BinnedDataset, Booster, Parameters
from relatrix_models.tables.prediction.trees import Trees

_PRIOR_VOTES = 0.5  # so that no class is impossible
_FEW_CLASSES = 8  # with more, a class may have one row, and needs a leaf for it
# Deep trees that each see a part of the rows and columns, as in Breiman's forests.
_PARAMETERS: Parameters = {
    "objective": "none",
    "bagging_fraction": 0.7,
    "bagging_freq": 1,
    "feature_fraction_bynode": 0.5,
    "min_gain_to_split": 1e-6,
    "min_data_per_group": 5,
    "cat_smooth": 1,
    "cat_l2": 1,
    "max_cat_to_onehot": 8,
}


@dataclass(frozen=True, eq=False)
class RandomForest:
    """Leaf l of tree t has the number ``t * max_leaves + l``, at which ``starts`` says where its entries begin."""

    trees: Trees
    max_leaves: int
    starts: NDArray[np.int32]
    classes: NDArray[np.int16]  # of each entry
    counts: NDArray[np.int32]  # of each entry: how many training examples of that class are in the leaf

    @cached_property
    def _shares(self) -> Doubles:
        """Each entry's share of its leaf."""
        leaves = np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))
        return np.asarray(self.counts / np.bincount(leaves, self.counts)[leaves])

    def predict(self, matrix: Doubles, prior: Doubles) -> Doubles:
        """(rows, classes) of log probabilities. Each tree has one vote, which it splits as its leaf's classes are."""
        leaves = self.trees.booster.leaf_indices(matrix)
        row_count, tree_count = leaves.shape
        leaves = (leaves + self.max_leaves * np.arange(tree_count)).ravel()
        starts = self.starts[leaves].astype(np.int64)
        reached, entries = spans(starts, self.starts[leaves + 1] - starts)
        slots = (reached // max(tree_count, 1)) * len(prior) + self.classes[entries]
        shares = np.bincount(slots, self._shares[entries], row_count * len(prior)).reshape(row_count, len(prior))
        votes = shares + _PRIOR_VOTES * prior
        return np.asarray(np.log(votes / votes.sum(axis=1, keepdims=True)))


def fit_forest(
    dataset: BinnedDataset, matrix: Doubles, labels: Ids, tree_count: int, max_leaves: int, seed: int
) -> tuple[RandomForest, Doubles]:
    """The forest, and each column's gain. ``dataset`` is ``matrix`` in bins."""
    rng = np.random.default_rng(seed)
    class_count = int(labels.max()) + 1
    parameters = {
        **_PARAMETERS,
        "num_leaves": max_leaves,
        "min_data_in_leaf": 1 if class_count > _FEW_CLASSES else 2,
        "feature_fraction": min(8 / matrix.shape[1] ** 0.75, 1),
        "seed": seed,
    }
    booster = Booster.create(dataset, parameters)
    for _ in range(tree_count if dataset.can_be_split() else 0):
        # With these derivatives a tree fits the projections by least squares, whatever the trees before it say.
        projections = rng.permutation(np.linspace(-1, 1, class_count))[labels]
        booster.grow_by_gradients(-projections, np.ones(len(labels)))

    leaves = booster.leaf_indices(matrix)
    leaves += max_leaves * np.arange(leaves.shape[1])
    entries, counts = np.unique(leaves * class_count + labels[:, None], return_counts=True)
    entry_leaves, entry_classes = np.divmod(entries, class_count)
    starts = entry_leaves.searchsorted(np.arange(max_leaves * leaves.shape[1] + 1))
    trees = Trees.from_text(booster.to_text())
    forest = RandomForest(
        trees, max_leaves, starts.astype(np.int32), entry_classes.astype(np.int16), counts.astype(np.int32)
    )
    return forest, booster.gains()
