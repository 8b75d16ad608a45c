"""Tables 1 and 2 and figure 2 of Weyde and Kopparti (2018), and two tests that the paper does not make.

Each measures a comparator's accuracy on pairs of binary vectors: with no differential rectifier (DR) units, and with
them fused early or midway.
"""

from collections.abc import Callable
from functools import partial
from typing import get_args

import numpy as np

from relatrix_models.comparators import ComparatorOptions, Fusion, train_comparator
from relatrix_models.fitting.control import Control
from relatrix_models.papers import pairs
from relatrix_models.papers.experiment import Experiment, PaperTable, Preset
from relatrix_models.papers.pairs import Pairs

Task = Callable[[np.random.Generator], tuple[Pairs, Pairs]]  # it makes the training pairs and the test pairs
Published = tuple[float | None, float | None, float | None]  # accuracies with no fusion, early fusion and mid fusion

_EQUALITY_BY_LENGTH: dict[int, Published] = {
    2: (52, 82, 100),
    3: (55, 75, 100),
    5: (37, 67, 100),
    10: (52, 75, 100),
    30: (65, 75, 100),
    100: (75, 100, 100),
}
# The lengths of the vectors in the paper's other experiments.
_LONG = 10
_SHORT = 3
_TRAINING_SHARES = (0.01, 0.02, 0.05, 0.1, 0.25, 0.5)  # of the data, in figure 2
_PERFECT_FROM_SHARE = 0.1  # all that the paper's text says of figure 2: from here, mid fusion is always right
_NEAR_MISSES = 500  # as many as a test set of the paper's has pairs


def tables() -> dict[str, PaperTable]:
    """By the names ``dr-1``, ``dr-2``, ``dr-figure`` and ``dr-more``."""
    by_length = []
    for length, published in _EQUALITY_BY_LENGTH.items():
        by_length += _with_each_fusion(f"n = {length}", partial(equality, length), published)

    other_tasks = [
        *_with_each_fusion("a) coverage", partial(_equality_with_coverage, False), (50, 75, 100)),
        *_with_each_fusion("b) coverage of both sides", partial(_equality_with_coverage, True), (52, 87, 100)),
        *_with_each_fusion("c) ≥", partial(pairs.split, pairs.at_least(_SHORT)), (75, 92, 100)),
        *_with_each_fusion("d) digit sum ≥ 3", partial(pairs.split, pairs.digit_sum(_SHORT)), (77, 82, 100)),
        *_with_each_fusion("e) reversal", partial(reversal, _SHORT), (50, 55, 58)),
    ]

    by_share = []
    for share in _TRAINING_SHARES:
        published = (None, None, 100 if share >= _PERFECT_FROM_SHARE else None)
        by_share += _with_each_fusion(f"{share:.0%} of the data", partial(_equality_from_less, share), published, share)

    harder_tasks = {f"one bit apart, n = {length}": partial(near_misses, length) for length in _EQUALITY_BY_LENGTH}
    harder_tasks[f"reversal, n = {_LONG}"] = partial(reversal, _LONG)
    harder = [Experiment(name, None, partial(accuracy, task, "mid"), "mid") for name, task in harder_tasks.items()]

    return {
        "dr-1": PaperTable("Weyde and Kopparti, table 1: equality", "accuracy", tuple(by_length)),
        "dr-2": PaperTable("Weyde and Kopparti, table 2: coverage and other tasks", "accuracy", tuple(other_tasks)),
        "dr-figure": PaperTable("Weyde and Kopparti, figure 2: equality from less data", "accuracy", tuple(by_share)),
        "dr-more": PaperTable("Beyond Weyde and Kopparti: harder tests", "accuracy", tuple(harder)),
    }


def _with_each_fusion(row: str, task: Task, published: Published, share: float | None = None) -> list[Experiment]:
    return [
        Experiment(row, figure, partial(accuracy, task, fusion), fusion, share)
        for fusion, figure in zip(get_args(Fusion), published, strict=True)
    ]


def accuracy(task: Task, fusion: Fusion, preset: Preset, seed: int) -> float:
    """The percentage of a task's test pairs that a comparator gets right, after learning from its training pairs."""
    train, test = task(np.random.default_rng(seed))
    options = ComparatorOptions(fusion, preset, seed)
    comparator, _ = train_comparator(train.left, train.right, train.labels, options, Control())
    predictions = comparator.probabilities(test.left, test.right) > 0.5
    return 100 * float(np.mean(predictions == test.labels))


def equality(length: int, rng: np.random.Generator) -> tuple[Pairs, Pairs]:
    """The task of telling whether two vectors are equal."""
    return pairs.split(pairs.equality(length, rng), rng)


def near_misses(length: int, rng: np.random.Generator) -> tuple[Pairs, Pairs]:
    """Equality, tested only on pairs that differ in one bit."""
    train, _ = equality(length, rng)
    return train, pairs.one_bit_apart(length, _NEAR_MISSES, rng)


def reversal(length: int, rng: np.random.Generator) -> tuple[Pairs, Pairs]:
    """The task of telling whether one vector is the other backwards."""
    return pairs.split(pairs.reversal(length, rng), rng)


def _equality_with_coverage(both_sides: bool, rng: np.random.Generator) -> tuple[Pairs, Pairs]:
    """Equality, where each vector of the test's equal pairs is in an unequal training pair."""
    train, test = equality(_LONG, rng)
    return pairs.covering(train, test, both_sides, rng), test


def _equality_from_less(share: float, rng: np.random.Generator) -> tuple[Pairs, Pairs]:
    """Equality, trained on only this share of all the pairs."""
    train, test = equality(_LONG, rng)
    all_pairs = len(train.labels) + len(test.labels)
    return train[pairs.stratified(train, share * all_pairs / len(train.labels), rng)], test
