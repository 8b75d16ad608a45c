"""Learning a comparator from labelled pairs, by the paper's procedure or by one that chooses its own settings."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from relatrix_models.comparators.comparator import Comparator, Encoding, Fusion, Vectors, as_pairs
from relatrix_models.comparators.network import Network, annealed
from relatrix_models.data.graph import Floats, Ids, Mask
from relatrix_models.errors import Unsupported
from relatrix_models.fitting.control import Control, Progress

_PAPER_UNITS, _PAPER_EPOCHS = 10, 20
_PAPER_RATE, _PAPER_BATCHES = 0.01, 25  # the paper states neither its learning rate nor its batch size

_UNITS, _STEPS, _BATCH, _RATE = 64, 600, 256, 0.03
_LINEAR_RATE = 0.1  # with no hidden unit the cost is convex, and long steps are safe
_DECAYS = (1e-2, 1e-3, 1e-4)
_FOLDS = 4
_ENOUGH_HELD_OUT = 200  # pairs; no further fold is tried once this many have been judged
_NEAR_MISS_VALUES = 4_000_000  # bounds the memory that near misses add
_SMALLEST_MISS = 0.01  # of a dimension's usual gap


@dataclass(frozen=True)
class ComparatorOptions:
    fusion: Fusion = "mid"
    preset: Literal["auto", "paper"] = "auto"
    seed: int = 0


def train_comparator(
    left: ArrayLike, right: ArrayLike, labels: ArrayLike, options: ComparatorOptions, control: Control
) -> tuple[Comparator, dict[str, Any]]:
    """The comparator, and a report of what was chosen and how well it did."""
    lefts, rights = as_pairs(left, right)
    truths = np.asarray(labels, dtype=bool)
    if truths.shape != (len(lefts),):
        raise Unsupported("Give one label for each pair.")
    if truths.all() or not truths.any():
        raise Unsupported("Every pair has the same label. Give some pairs labelled true and some labelled false.")
    procedure = _as_in_paper if options.preset == "paper" else _automatically
    comparator, report = procedure(lefts, rights, truths, options.fusion, np.random.default_rng(options.seed), control)
    accuracy = np.mean((comparator.probabilities(lefts, rights) > 0.5) == truths)
    control.report(Progress(1.0, "training"))
    return comparator, {"pairs": len(truths), "training_accuracy": float(accuracy), **report}


def _as_in_paper(
    left: Vectors, right: Vectors, labels: Mask, fusion: Fusion, random: Generator, control: Control
) -> tuple[Comparator, dict[str, Any]]:
    ones = np.ones(left.shape[1])
    encoding = Encoding(fusion, centre=0 * ones, spread=ones, gap=ones)
    inputs, fused = encoding.features(left, right)

    def steps() -> Iterator[tuple[Ids, float]]:
        for epoch in range(_PAPER_EPOCHS):
            control.report(Progress(epoch / _PAPER_EPOCHS, "training", epoch))
            for rows in np.array_split(random.permutation(len(labels)), min(_PAPER_BATCHES, len(labels))):
                yield rows, _PAPER_RATE

    network = Network.random(inputs.shape[1], _PAPER_UNITS, fused.shape[1], random)
    network.learn(inputs, fused, labels, steps())
    return Comparator(encoding, network), {"hidden_units": _PAPER_UNITS, "epochs": _PAPER_EPOCHS, "near_misses": 0}


def _automatically(
    left: Vectors, right: Vectors, labels: Mask, fusion: Fusion, random: Generator, control: Control
) -> tuple[Comparator, dict[str, Any]]:
    encoding = _scaled_encoding(left, right, fusion)
    given = len(labels)
    equal = (left == right).all(axis=1)
    is_equality = bool((labels == equal).all() or (labels != equal).all())
    if is_equality:
        vectors, misses = _near_misses(np.vstack([left, right]), encoding, random)
        left, right = np.vstack([left, vectors, vectors]), np.vstack([right, misses, vectors])
        labels = np.concatenate([labels, np.repeat([labels[~equal][0], labels[equal][0]], len(misses))])
    inputs, fused = encoding.features(left, right)
    report: dict[str, Any] = {"near_misses": (len(labels) - given) // 2}
    if is_equality and fusion == "mid":
        units, decay = 0, 0.0  # the DR units say it all, and hidden units could only memorise
    else:
        units, decay, report["held_out_accuracy"] = _choose(inputs, fused, labels, random, control)
    network = _learn(inputs, fused, labels, units, decay, random)
    return Comparator(encoding, network), {"hidden_units": units, "weight_decay": decay, **report}


def _scaled_encoding(left: Vectors, right: Vectors, fusion: Fusion) -> Encoding:
    """Scales under which the unit of measurement does not matter."""
    values = np.vstack([left, right])
    # Sums of squares are taken of values within ±1, where they can neither overflow nor vanish.
    size = np.abs(values).max(axis=0)
    size[size == 0] = 1
    spread = np.where(values.min(axis=0) < values.max(axis=0), (values / size).std(axis=0), 1)
    differences = np.sort(np.abs(left / size - right / size), axis=0)
    differing = np.count_nonzero(differences, axis=0)
    medians = differences[-((differing + 1) // 2), np.arange(len(size))]  # of the differences that are not zero
    gap = np.where(differing, medians, spread).clip(max=1)
    smallest = np.finfo(np.float64).smallest_subnormal
    scales = np.maximum(spread * size, smallest), np.maximum(gap * size, smallest)
    return Encoding(fusion, (values / size).mean(axis=0) * size, *scales)


def _near_misses(seen: Vectors, encoding: Encoding, random: Generator) -> tuple[Vectors, Vectors]:
    """Vectors, and copies changed in one place. Random unequal pairs differ all over, which teaches too lax a test."""
    length = seen.shape[1]
    count = min(max(len(seen) // 2, 8 * length), max(_NEAR_MISS_VALUES // length, length))
    vectors = seen[random.integers(len(seen), size=count)]
    misses, rows, places = vectors.copy(), np.arange(count), np.arange(count) % length
    values = vectors[rows, places]
    if np.isin(seen, (0, 1)).all():
        misses[rows, places] = 1 - values
    else:
        nudges = encoding.gap[places] * _SMALLEST_MISS ** random.random(count)
        misses[rows, places] = values - np.copysign(nudges, values)
    changed = misses[rows, places] != values
    return vectors[changed], misses[changed]


def _choose(
    inputs: Floats, fused: Floats, labels: Mask, random: Generator, control: Control
) -> tuple[int, float, float]:
    """The units and decay with the least cross-entropy on held-out pairs, and their accuracy on those."""
    settings = ([(0, 0.0)] if fused.shape[1] else []) + [(_UNITS, decay) for decay in _DECAYS]
    folds = np.array_split(random.permutation(len(labels)), min(_FOLDS, len(labels)))
    folds = folds[: -(-_ENOUGH_HELD_OUT // len(folds[0]))]
    margins = []
    for done, setting in enumerate(settings):
        control.report(Progress(done / (len(settings) + 1), "choosing settings"))
        judged = []
        for fold in folds:
            kept = np.delete(np.arange(len(labels)), fold)
            network = _learn(inputs[kept], fused[kept], labels[kept], *setting, random)
            judged.append(network.log_odds(inputs[fold], fused[fold]) * np.where(labels[fold], 1, -1))
        margins.append(np.concatenate(judged))
    best = int(np.argmin([np.logaddexp(0, -margin).mean() for margin in margins]))
    return *settings[best], float(np.mean(margins[best] > 0))


def _learn(inputs: Floats, fused: Floats, labels: Mask, units: int, decay: float, random: Generator) -> Network:
    network = Network.random(inputs.shape[1], units, fused.shape[1], random)
    network.fused[:] = 0  # a DR unit counts for neither class until the pairs say so
    steps = annealed(len(labels), _STEPS, _BATCH, _RATE if units else _LINEAR_RATE, random)
    network.learn(inputs, fused, labels, steps, decay)
    return network
