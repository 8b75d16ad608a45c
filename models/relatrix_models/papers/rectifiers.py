"""Tables 1 and 2 and figure 2 of Weyde and Kopparti (2018), and two tests that the paper does not make."""

from collections.abc import Callable
from functools import partial

import numpy as np

from relatrix_models.comparators import ComparatorOptions, train_comparator
from relatrix_models.comparators.comparator import FUSIONS, Fusion
from relatrix_models.fitting.control import Control
from relatrix_models.papers import pairs
from relatrix_models.papers.experiment import Experiment, Preset, Table
from relatrix_models.papers.pairs import Pairs

Task = Callable[[np.random.Generator], tuple[Pairs, Pairs]]  # it makes the training pairs and the test pairs

# The published accuracies, in the order of FUSIONS.
_EQUALITY = {2: (52, 82, 100), 3: (55, 75, 100), 5: (37, 67, 100), 10: (52, 75, 100), 30: (65, 75, 100)}
_EQUALITY[100] = (75, 100, 100)
_SHARES = (0.01, 0.02, 0.05, 0.1, 0.25, 0.5)
_PERFECT_FROM = 0.1  # all that the paper's text says of figure 2: mid fusion is always right from this share on
_LONG, _SHORT = 10, 3
_NEAR_MISSES = 500


def accuracy(task: Task, fusion: Fusion, preset: Preset, seed: int) -> float:
    """In percent."""
    train, test = task(np.random.default_rng(seed))
    options = ComparatorOptions(fusion, preset, seed)
    comparator, _ = train_comparator(train.left, train.right, train.labels, options, Control())
    return 100 * float(np.mean((comparator.probabilities(test.left, test.right) > 0.5) == test.labels))


def equality(length: int, random: np.random.Generator) -> tuple[Pairs, Pairs]:
    return pairs.split(pairs.equality(length, random), random)


def near_misses(length: int, random: np.random.Generator) -> tuple[Pairs, Pairs]:
    return equality(length, random)[0], pairs.one_bit_apart(length, _NEAR_MISSES, random)


def reversal(length: int, random: np.random.Generator) -> tuple[Pairs, Pairs]:
    return pairs.split(pairs.reversal(length, random), random)


def _covered(both_sides: bool, random: np.random.Generator) -> tuple[Pairs, Pairs]:
    train, test = equality(_LONG, random)
    return pairs.covering(train, test, both_sides, random), test


def _part_of_the_data(share: float, random: np.random.Generator) -> tuple[Pairs, Pairs]:
    train, test = equality(_LONG, random)
    whole = len(train.labels) + len(test.labels)
    return train[pairs.stratified(train, share * whole / len(train.labels), random)], test


def _rows(name: str, task: Task, published: tuple[float | None, ...], share: float | None = None) -> list[Experiment]:
    return [
        Experiment(name, figure, partial(accuracy, task, fusion), fusion, share)
        for fusion, figure in zip(FUSIONS, published, strict=True)
    ]


def tables() -> dict[str, Table]:
    lengths = [row for n, figures in _EQUALITY.items() for row in _rows(f"n = {n}", partial(equality, n), figures)]
    others = [
        *_rows("a) coverage", partial(_covered, False), (50, 75, 100)),
        *_rows("b) coverage of both sides", partial(_covered, True), (52, 87, 100)),
        *_rows("c) ≥", partial(pairs.split, pairs.at_least(_SHORT)), (75, 92, 100)),
        *_rows("d) digit sum ≥ 3", partial(pairs.split, pairs.digit_sum(_SHORT)), (77, 82, 100)),
        *_rows("e) reversal", partial(reversal, _SHORT), (50, 55, 58)),
    ]
    shares: list[Experiment] = []
    for share in _SHARES:
        published = (None, None, 100 if share >= _PERFECT_FROM else None)
        shares += _rows(f"{share:.0%} of the data", partial(_part_of_the_data, share), published, share)
    more = {f"one bit apart, n = {n}": partial(near_misses, n) for n in _EQUALITY}
    more[f"reversal, n = {_LONG}"] = partial(reversal, _LONG)
    beyond = [Experiment(name, None, partial(accuracy, task, "mid"), "mid") for name, task in more.items()]
    return {
        "dr-1": Table("Weyde and Kopparti, table 1: equality", "accuracy", tuple(lengths)),
        "dr-2": Table("Weyde and Kopparti, table 2: coverage and other tasks", "accuracy", tuple(others)),
        "dr-figure": Table("Weyde and Kopparti, figure 2: equality from less data", "accuracy", tuple(shares)),
        "dr-more": Table("Beyond Weyde and Kopparti: harder tests", "accuracy", tuple(beyond)),
    }
