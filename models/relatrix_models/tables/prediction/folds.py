"""The models of one fold. All that they know of the attribute comes from the other folds' rows."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from relatrix_models.data.graph import Ids, Mask
from relatrix_models.tables.prediction.forest import Forest, fit_forest
from relatrix_models.tables.prediction.inputs import Layout
from relatrix_models.tables.prediction.kernel import Kernel, KernelFitting
from relatrix_models.tables.prediction.plan import Plan
from relatrix_models.tables.prediction.sheet import Values, ones
from relatrix_models.tables.prediction.target import Target
from relatrix_models.tables.prediction.trees import Boosting, Trees

_KERNEL_LOGIT = 5  # brings the kernel's scores for classes, from 0 to 1, near the trees' log probabilities
_CHECKS = 40  # of the held-out loss, over all the planned rounds


@dataclass(frozen=True, eq=False)
class Fold:
    columns: Ids
    trees: tuple[Trees, ...]
    forest: Forest | None
    kernel: Kernel | None

    def opinions(self, target: Target, matrix: Values) -> Values:
        """(models, rows, classes) of logits; for a number, (models, rows, 1) of scaled values."""
        matrix = matrix[:, self.columns]
        found = [trees.scores(matrix) for trees in self.trees]
        if target.scale is None:
            found = [_every_class(target, scores) for scores in found]
        if self.forest:
            found.append(self.forest.logits(matrix, target.prior))
        if self.kernel:
            found.append(self.kernel.scores(matrix) * (1 if target.scale else _KERNEL_LOGIT))
        return np.array(found, dtype=np.float32)


def _every_class(target: Target, scores: Values) -> Values:
    """The classes that the trees take as one share their probability by how common they are."""
    if scores.shape[1] == 1:
        scores = np.column_stack([np.zeros(len(scores)), scores])
    outputs = np.arange(len(target.prior)).clip(max=target.outputs - 1)
    scores = (scores - scores.max(axis=1, keepdims=True)).clip(min=-15)
    return np.asarray(scores[:, outputs] + np.log(target.prior / target.output_prior[outputs]))


@dataclass(frozen=True, eq=False)
class Split:
    """One fold's examples."""

    matrix: Values
    labels: Values
    learned: Mask
    whole: Mask  # learned, and not a copy
    watched: Mask  # held out, to stop the trees by


def fit_folds(
    layout: Layout, split: Callable[[int], Split], plan: Plan, seed: int, pool: Executor, go_on: Callable[[float], bool]
) -> tuple[tuple[Fold, ...], Values, int]:
    """The folds' models, each column's importance, and the rounds that were grown. ``go_on`` is told the share done."""
    fittings = list(pool.map(lambda fold: _Fitting(layout, split(fold), plan, seed + fold), range(plan.folds)))
    # All folds stop at one round. Each at its own best would flatter the held-out results.
    step = -(-plan.rounds // _CHECKS)
    losses: list[list[float]] = [[] for _ in range(plan.variants)]
    growing = list(range(plan.variants))
    while growing:
        found = np.mean(list(pool.map(lambda fitting: fitting.grow(growing, step), fittings)), axis=0)
        for variant, loss in zip(growing, found.tolist(), strict=True):
            losses[variant].append(loss)
        done = max(map(len, losses)) * step / plan.rounds
        growing[:] = [variant for variant in growing if _improving(losses[variant])] if go_on(done) and done < 1 else []
    rounds = [step * (int(np.argmin(curve)) + 1) for curve in losses]
    in_time = go_on(1)
    list(pool.map(lambda fitting: fitting.finish(rounds, in_time), fittings))

    kernels: list[Kernel | None] = [None] * plan.folds
    if plan.centres and all(np.isfinite(fitting.sample).any() for fitting in fittings) and go_on(1):
        shape = fittings[0].kernel(plan.kernel_rows // 3 + plan.centres).best_shape(plan.centres * 2 // 3)
        kernels = list(pool.map(lambda one: one.kernel(plan.kernel_rows).fit(shape, plan.centres)[0], fittings))
    importance = sum(np.bincount(one.columns, one.importance, len(layout.owners)) for one in fittings) / plan.folds
    folds = tuple(
        Fold(one.columns, one.trees, one.forest, kernel) for one, kernel in zip(fittings, kernels, strict=True)
    )
    return folds, np.asarray(importance), step * sum(map(len, losses))


def _improving(losses: list[float]) -> bool:
    patience = 3
    return len(losses) <= patience or min(losses[-patience:]) < 0.998 * min(losses[:-patience]) - 1e-4


class _Fitting:
    def __init__(self, layout: Layout, split: Split, plan: Plan, seed: int) -> None:
        self._target = target = layout.target
        labels = split.labels if target.scale else split.labels.clip(max=target.outputs - 1)
        self.columns = _screened(layout, split.matrix[split.whole], labels[split.whole], plan.width)
        matrix, self._categorical = split.matrix[:, self.columns], layout.categorical[self.columns]
        self.sample = matrix[split.whole][: plan.kernel_rows]
        self._sample_labels = target.tamed(split.labels[split.whole][: plan.kernel_rows])
        self._plan, self._seed = plan, seed
        self._learned = matrix[split.learned], split.labels[split.learned].astype(np.int64)
        self._boostings = []
        for variant in range(plan.variants):
            parameters = _parameters(target, plan, int(split.whole.sum()), variant) | {"seed": seed}
            self._boostings.append(
                Boosting(matrix[split.learned], labels[split.learned], self._categorical, parameters)
            )
            self._boostings[-1].watch(matrix[split.watched], labels[split.watched])

    def grow(self, variants: list[int], rounds: int) -> list[float]:
        for variant in variants:
            self._boostings[variant].grow(rounds)
        return [self._boostings[variant].loss() for variant in variants]

    def finish(self, rounds: list[int], in_time: bool) -> None:
        finished = [boosting.finish(count) for boosting, count in zip(self._boostings, rounds, strict=True)]
        self.trees = tuple(trees for trees, _ in finished)
        importances, self.forest = [shares for _, shares in finished], None
        if self._target.scale is None and in_time:
            plan = self._plan
            self.forest, shares = fit_forest(
                *self._learned, self._categorical, plan.forest, plan.forest_leaves, self._seed
            )
            importances.append(shares)
        self.importance: Values = np.mean(importances, axis=0)
        self._boostings.clear()

    def kernel(self, rows: int) -> KernelFitting:
        classes = 0 if self._target.scale else len(self._target.prior)
        return KernelFitting(
            self.sample[:rows], self._sample_labels[:rows], classes, self._categorical, self.importance
        )


def _parameters(target: Target, plan: Plan, rows: int, variant: int) -> dict[str, Any]:
    objective: dict[str, Any] = {"objective": "none", "metric": "l1"}
    if target.outputs == 2:
        objective = {"objective": "binary"}
    elif target.outputs > 2:
        objective = {"objective": "multiclass", "num_class": target.outputs}
    least = int(np.clip(rows**0.5 / 4, 1, 20))
    return objective | {
        "learning_rate": plan.rate * (1 + variant),
        "num_leaves": plan.leaves,
        "min_data_in_leaf": max(least // (1 + variant), 1),
        "min_data_per_group": 2 * least,
        "max_cat_to_onehot": 8,
        "lambda_l2": 1.0,
        "max_bin": 255 if plan.width < 40 else 63,
        "feature_fraction": min(max(0.3, 6 / plan.width**0.75), 1),
        "feature_fraction_bynode": 1.0 if variant else 0.7,
        "extra_trees": bool(variant),  # random thresholds, which smooth the steps and err in other places
    }


def _screened(layout: Layout, matrix: Values, labels: Values, most: int) -> Ids:
    """The columns that explain most by themselves, when there is no time for all."""
    if matrix.shape[1] <= most:
        return np.arange(matrix.shape[1])
    matrix, labels, target = matrix[:4000], layout.target.tamed(labels[:4000]), layout.target
    wanted = labels[:, None] if target.scale else labels[:, None] == np.arange(target.outputs)
    # Each column is cut into bins, with one for blanks. Its score is the variance between them, beyond chance.
    ordered, counts = np.sort(matrix, axis=0), np.isfinite(matrix).sum(axis=0)
    cuts = np.take_along_axis(ordered, (np.arange(1, 8)[:, None] * counts) // 8, axis=0)
    bins = np.where(layout.categorical, matrix, (matrix[None] > cuts[:, None]).sum(axis=0))
    bins = np.where(np.isnan(matrix), 0, bins + 1).astype(np.int64)
    rows, columns = np.indices(bins.shape).reshape(2, -1)
    each = int(bins.max()) + 1
    members = ones(columns * each + bins.ravel(), rows, (matrix.shape[1] * each, len(matrix)))
    sizes = members.sum(axis=1)
    between = np.square(members @ (wanted - wanted.mean(axis=0))).sum(axis=1) / sizes.clip(min=1)
    scores = (between - (sizes > 0) * wanted.var(axis=0).sum()).reshape(-1, each).sum(axis=1)
    return np.sort(np.argsort(-scores, kind="stable")[:most])
