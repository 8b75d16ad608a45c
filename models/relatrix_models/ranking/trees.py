"""Gradient-boosted trees that correct the weighted sum's shortlist."""

from collections.abc import Callable

import numpy as np
from scipy.special import log_softmax, softmax

from relatrix_models.data.graph import Doubles
from relatrix_models.ranking.evaluation import clearly_better
from relatrix_models.ranking.shortlists import Shortlists

_SETTINGS = {
    **{"num_leaves": 15, "learning_rate": 0.1, "min_sum_hessian_in_leaf": 5, "lambda_l2": 20, "max_bin": 63},
    **{"objective": "none", "num_threads": 1, "verbosity": -1, "feature_fraction": 0.5, "force_col_wise": True},
}
_MOST_TREES, _PATIENCE = 300, 25
_FEWEST_LISTS = 40  # in a large graph with no pattern, hardly a list holds its answer
_CHECKED_EVERY = 6  # so many lists, one is kept back to stop the boosting and to judge it


def fit_trees(lists: Shortlists, go_on: Callable[[float], bool]) -> str:
    """Boost a softmax over each list, from the linear scores. Empty unless that clearly helps on unseen lists."""
    import lightgbm

    lists = lists[lists.answers >= 0]
    if len(lists.links) < _FEWEST_LISTS:
        return ""
    unseen = np.arange(len(lists.links)) % _CHECKED_EVERY == 0
    learning, checking = lists[~unseen], lists[unseen]
    rows, checked = (some.columns.reshape(-1, lists.columns.shape[2]) for some in (learning, checking))
    booster = lightgbm.Booster(_SETTINGS, lightgbm.Dataset(rows, params=_SETTINGS))
    corrections = np.zeros(len(checked))
    before = least = _losses(checking, corrections)
    best = 0
    for tree in range(_MOST_TREES):
        if tree > best + _PATIENCE or not go_on(tree / _MOST_TREES):
            break
        if booster.update(fobj=lambda so_far, _: _derivatives(learning, so_far)):  # no split is left
            break
        corrections += booster.predict(checked, start_iteration=tree, num_iteration=1, num_threads=1)
        if (now := _losses(checking, corrections)).mean() < least.mean():
            best, least = tree + 1, now
    return booster.model_to_string(best) if best and clearly_better(np.exp(least), np.exp(before), errors=3) else ""


def _losses(lists: Shortlists, corrections: Doubles) -> Doubles:
    logs = log_softmax(lists.offsets + corrections.reshape(lists.offsets.shape), axis=1)
    return np.asarray(-logs[np.arange(len(logs)), lists.answers] * lists.weights)


def _derivatives(lists: Shortlists, corrections: Doubles) -> tuple[Doubles, Doubles]:
    """The first and the second, of the losses by each correction."""
    chances, counts = softmax(lists.offsets + corrections.reshape(lists.offsets.shape), axis=1), lists.weights[:, None]
    right = np.arange(chances.shape[1]) == lists.answers[:, None]
    return (counts * (chances - right)).ravel(), (counts * chances * (1 - chances)).ravel()
