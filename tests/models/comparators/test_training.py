import json

import numpy as np
import pytest
from safetensors.numpy import load, save

from relatrix_models.comparators import ComparatorOptions, train_comparator
from relatrix_models.errors import Unsupported
from relatrix_models.fitting import Control, to_tensors
from relatrix_models.papers import pairs, rectifiers
from relatrix_models.papers.pairs import Pairs
from relatrix_models.upgrade.comparator import read_comparator


def trained(taught, **options):
    comparator, report = train_comparator(*vars(taught).values(), ComparatorOptions(**options), Control())
    return read_comparator(load(save(to_tensors(comparator)))), json.loads(json.dumps(report, allow_nan=False))


def accuracy(comparator, tested):
    return np.mean((comparator.probabilities(tested.left, tested.right) > 0.5) == tested.labels)


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize("length", [2, 3, 5, 10, 30, 100])
def test_the_default_is_always_right_on_equality_and_on_near_misses(length, random):
    taught, tested = rectifiers.equality(length, random)
    assert accuracy(trained(taught)[0], tested + pairs.one_bit_apart(length, 2000, random)) == 1


def test_the_papers_network_misses_a_single_bit(random):
    taught, tested = rectifiers.equality(30, random)
    comparator, report = trained(taught, preset="paper")
    assert accuracy(comparator, tested) == 1
    assert accuracy(comparator, pairs.one_bit_apart(30, 200, random)) < 0.2
    assert report["near_misses"] == 0


def test_a_bit_that_never_varied_in_training_still_counts(random):
    taught = pairs.equality(6, random)
    taught.left[:, -1] = taught.right[:, -1] = 0
    comparator, _ = trained(Pairs(taught.left, taught.right, (taught.left == taught.right).all(axis=1)))
    assert (comparator.probabilities([[1] * 6, [1] * 6], [[1] * 6, [1] * 5 + [0]]) > 0.5).tolist() == [True, False]


def test_inequality_is_learned_as_well_as_equality(random):
    taught, misses = pairs.equality(30, random), pairs.one_bit_apart(30, 200, random)
    assert accuracy(trained(Pairs(taught.left, taught.right, ~taught.labels))[0], misses) == 0


def test_reversal_is_learned_and_gets_no_near_misses(random):
    taught, tested = rectifiers.reversal(10, random)
    comparator, report = trained(taught)
    assert min(accuracy(comparator, tested), report["held_out_accuracy"]) > 0.95
    assert report["near_misses"] == 0


@pytest.mark.parametrize(("fusion", "inputs", "fused"), [("none", 6, 0), ("early", 9, 0), ("mid", 6, 3)])
def test_the_papers_three_shapes(fusion, inputs, fused):
    comparator, report = trained(pairs.digit_sum(3), fusion=fusion, preset="paper")
    assert (comparator.network.hidden.shape, comparator.network.fused.shape) == ((inputs, 10), (fused, 2))
    assert report["training_accuracy"] > 0.9


@pytest.mark.parametrize(("scale", "noise"), [(1e-200, 0), (1, 0), (1e200, 0), (1e6, 0.05)])
def test_real_vectors_of_any_scale(scale, noise, random):
    left, labels = 50 + random.normal(size=(400, 4)), np.arange(400) % 2 == 0
    right = np.where(
        labels[:, None], left + noise * random.normal(size=left.shape), 50 + random.normal(size=left.shape)
    )
    taught, tested = pairs.split(Pairs(scale * left, scale * right, labels), random)
    comparator, report = trained(taught)
    assert accuracy(comparator, tested) >= 0.99
    assert (report["near_misses"] > 0) == (noise == 0)
    assert comparator.probabilities([[1e308] * 4], [[-1e308] * 4])[0] < 0.5


def test_two_pairs_are_enough_and_the_seed_decides():
    taught = Pairs(np.array([[0.0], [3.0]]), np.array([[1.0], [1.0]]), np.array([True, False]))
    first, again, other = (trained(taught, seed=seed, preset="paper")[0].network.hidden for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert trained(taught)[1]["training_accuracy"] == 1


@pytest.mark.parametrize(
    ("left", "right", "labels", "cause"),
    [
        ([[0, 1], [1]], [[0, 1], [1]], [True, False], "one length"),
        ([[0], [1]], [[0, 1], [1, 1]], [True, False], "one length"),
        ([[], []], [[], []], [True, False], "empty"),
        ([[0], [np.nan]], [[0], [1]], [True, False], "NaN"),
        ([[0], [1]], [[0], [1]], [True, True], "same label"),
        ([[0], [1]], [[0], [1]], [True], "each pair"),
    ],
)
def test_bad_pairs_are_refused(left, right, labels, cause):
    with pytest.raises(Unsupported, match=cause):
        trained(Pairs(left, right, labels))


def test_a_question_of_another_length_is_refused(random):
    with pytest.raises(Unsupported, match="length 2, not 3"):
        trained(pairs.equality(2, random))[0].probabilities([[0, 0, 0]], [[0, 0, 0]])
