"""Learning a comparator from labelled pairs, by the paper's procedure or by one that chooses its own settings."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from relatrix_models.comparators.comparator import Comparator, Fusion, PairEncoding, as_pairs
from relatrix_models.comparators.network import Network, Step, annealed
from relatrix_models.data.graph import Doubles, Floats, Mask
from relatrix_models.errors import Unsupported
from relatrix_models.fitting.control import Control, Progress

# Weyde and Kopparti (2018) state the first two, but neither a learning rate nor a batch size.
_PAPER_UNITS = 10
_PAPER_EPOCHS = 20
_PAPER_LEARNING_RATE = 0.01
_PAPER_BATCHES_AN_EPOCH = 25

# Those of ``auto`` were chosen on the paper's tasks; see docs/papers.md.
_UNITS = 64
_STEPS = 600
_BATCH_SIZE = 256
_LEARNING_RATE = 0.03
_LINEAR_LEARNING_RATE = 0.1  # with no hidden unit the cost is convex, and long steps are safe
_WEIGHT_DECAYS = (1e-2, 1e-3, 1e-4)  # cross-validation picks one
_FOLDS = 4
_ENOUGH_VALIDATION_PAIRS = 200  # no further fold is run once this many have been judged

_NEAR_MISSES_A_DIMENSION = 8  # at least, so that each DR unit is seen to matter alone
_MOST_NEAR_MISS_VALUES = 4_000_000  # bounds the memory that they add
_SMALLEST_MISS = 0.01  # of a dimension's usual difference


@dataclass(frozen=True)
class ComparatorOptions:
    fusion: Fusion = "mid"
    preset: Literal["auto", "paper"] = "auto"
    seed: int = 0


class _Architecture(NamedTuple):
    units: int
    weight_decay: float


_LINEAR = _Architecture(units=0, weight_decay=0.0)


def train_comparator(
    left: ArrayLike, right: ArrayLike, labels: ArrayLike, options: ComparatorOptions, control: Control
) -> tuple[Comparator, dict[str, Any]]:
    """From two arrays of (pairs, length) and a truth for each pair: the comparator, and a report of JSON values."""
    lefts, rights = as_pairs(left, right)
    truths = np.asarray(labels, dtype=bool)
    if truths.shape != (len(lefts),):
        raise Unsupported("Give one label for each pair.")
    if truths.all() or not truths.any():
        raise Unsupported("Every pair has the same label. Give some pairs labelled true and some labelled false.")

    train = _train_as_in_paper if options.preset == "paper" else _train_auto
    comparator, report = train(lefts, rights, truths, options.fusion, np.random.default_rng(options.seed), control)
    accuracy = np.mean((comparator.probabilities(lefts, rights) > 0.5) == truths)
    control.report(Progress(1.0, "training"))
    return comparator, {"pairs": len(truths), "training_accuracy": float(accuracy), **report}


def _train_as_in_paper(
    left: Doubles, right: Doubles, labels: Mask, fusion: Fusion, rng: Generator, control: Control
) -> tuple[Comparator, dict[str, Any]]:
    length = left.shape[1]
    unscaled = PairEncoding(fusion, centre=np.zeros(length), spread=np.ones(length), gap=np.ones(length))
    inputs, fused = unscaled.features(left, right)

    def steps() -> Iterator[Step]:
        for epoch in range(_PAPER_EPOCHS):
            control.report(Progress(epoch / _PAPER_EPOCHS, "training", epoch))
            for rows in np.array_split(rng.permutation(len(labels)), min(_PAPER_BATCHES_AN_EPOCH, len(labels))):
                yield rows, _PAPER_LEARNING_RATE

    network = Network.random(inputs.shape[1], _PAPER_UNITS, fused.shape[1], rng)
    network.learn(inputs, fused, labels, steps())
    return Comparator(unscaled, network), {"hidden_units": _PAPER_UNITS, "epochs": _PAPER_EPOCHS, "near_misses": 0}


def _train_auto(
    left: Doubles, right: Doubles, labels: Mask, fusion: Fusion, rng: Generator, control: Control
) -> tuple[Comparator, dict[str, Any]]:
    """Scale the values, add near misses if the relation is equality or its negation, and choose the architecture."""
    encoding = _fit_encoding(left, right, fusion)
    report: dict[str, Any] = {"near_misses": 0}
    is_equal = (left == right).all(axis=1)
    is_equality = bool((labels == is_equal).all() or (labels != is_equal).all())
    if is_equality:
        # Each near miss comes with an equal pair, which keeps the classes balanced.
        originals, misses = _near_misses(np.vstack([left, right]), encoding, rng)
        left = np.vstack([left, originals, originals])
        right = np.vstack([right, misses, originals])
        label_if_equal = labels[is_equal][0]
        labels = np.concatenate([labels, np.repeat([not label_if_equal, label_if_equal], len(misses))])
        report["near_misses"] = len(misses)

    inputs, fused = encoding.features(left, right)
    if is_equality and fusion == "mid":
        architecture = _LINEAR  # the DR units say it all, and hidden units could only memorise
    else:
        architecture, report["held_out_accuracy"] = _cross_validate(inputs, fused, labels, rng, control)
    network = _fit_network(inputs, fused, labels, architecture, rng)
    chosen = {"hidden_units": architecture.units, "weight_decay": architecture.weight_decay}
    return Comparator(encoding, network), chosen | report


def _fit_encoding(left: Doubles, right: Doubles, fusion: Fusion) -> PairEncoding:
    """Each dimension's mean, standard deviation and median nonzero difference, so that its unit does not matter."""
    values = np.vstack([left, right])
    # They are taken of values within ±1, whose squares can neither overflow nor vanish.
    magnitudes = np.abs(values).max(axis=0)
    magnitudes[magnitudes == 0] = 1
    scaled = values / magnitudes
    is_constant = values.min(axis=0) == values.max(axis=0)
    spread = np.where(is_constant, 1, scaled.std(axis=0))

    differences = np.sort(np.abs(left / magnitudes - right / magnitudes), axis=0)
    nonzero_counts = np.count_nonzero(differences, axis=0)
    medians = differences[-((nonzero_counts + 1) // 2), np.arange(len(magnitudes))]
    gap = np.where(nonzero_counts, medians, spread).clip(max=1)

    smallest = np.finfo(np.float64).smallest_subnormal
    return PairEncoding(
        fusion,
        centre=scaled.mean(axis=0) * magnitudes,
        spread=np.maximum(spread * magnitudes, smallest),
        gap=np.maximum(gap * magnitudes, smallest),
    )


def _near_misses(vectors: Doubles, encoding: PairEncoding, rng: Generator) -> tuple[Doubles, Doubles]:
    """Some of the vectors, and copies that differ in one dimension.

    Random unequal pairs differ all over, which teaches too lax a test.
    """
    length = vectors.shape[1]
    wanted = max(len(vectors) // 2, _NEAR_MISSES_A_DIMENSION * length)
    count = min(wanted, max(_MOST_NEAR_MISS_VALUES // length, length))
    originals = vectors[rng.integers(len(vectors), size=count)]
    rows = np.arange(count)
    dimensions = rows % length
    old_values = originals[rows, dimensions]
    if np.isin(vectors, (0, 1)).all():
        new_values = 1 - old_values
    else:  # by a log-uniform amount, towards zero so that nothing overflows
        amounts = encoding.gap[dimensions] * _SMALLEST_MISS ** rng.random(count)
        new_values = old_values - np.copysign(amounts, old_values)
    misses = originals.copy()
    misses[rows, dimensions] = new_values
    changed = new_values != old_values  # a small amount may be lost to rounding
    return originals[changed], misses[changed]


def _cross_validate(
    inputs: Floats, fused: Floats, labels: Mask, rng: Generator, control: Control
) -> tuple[_Architecture, float]:
    """The architecture with the least cross-entropy on held-out pairs, and its accuracy on them."""
    architectures = [_Architecture(_UNITS, decay) for decay in _WEIGHT_DECAYS]
    if fused.shape[1]:
        architectures.insert(0, _LINEAR)
    folds = np.array_split(rng.permutation(len(labels)), min(_FOLDS, len(labels)))
    folds = folds[: math.ceil(_ENOUGH_VALIDATION_PAIRS / len(folds[0]))]

    def validation_margins(architecture: _Architecture) -> Doubles:
        """The log odds of each held-out pair's own label."""
        margins = []
        for validation in folds:
            train = np.delete(np.arange(len(labels)), validation)
            network = _fit_network(inputs[train], fused[train], labels[train], architecture, rng)
            signs = np.where(labels[validation], 1, -1)
            margins.append(signs * network.log_odds(inputs[validation], fused[validation]))
        return np.concatenate(margins)

    margins_of = {}
    for number, architecture in enumerate(architectures):
        control.report(Progress(number / (len(architectures) + 1), "choosing settings"))
        margins_of[architecture] = validation_margins(architecture)
    best = min(architectures, key=lambda architecture: np.logaddexp(0, -margins_of[architecture]).mean())
    return best, float(np.mean(margins_of[best] > 0))


def _fit_network(inputs: Floats, fused: Floats, labels: Mask, architecture: _Architecture, rng: Generator) -> Network:
    network = Network.random(inputs.shape[1], architecture.units, fused.shape[1], rng)
    network.fused[:] = 0  # a DR unit counts for neither class until the pairs say so
    learning_rate = _LEARNING_RATE if architecture.units else _LINEAR_LEARNING_RATE
    steps = annealed(len(labels), _STEPS, _BATCH_SIZE, learning_rate, rng)
    network.learn(inputs, fused, labels, steps, architecture.weight_decay)
    return network
