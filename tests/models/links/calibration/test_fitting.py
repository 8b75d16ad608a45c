import numpy as np
import pytest
from scipy.special import expit

from relatrix_models.data.graph import Graph, among
from relatrix_models.fitting.calibration import measure_reliability
from relatrix_models.links.calibration.features import DEFINED, LEARNED
from relatrix_models.links.calibration.labelled_statements import (
    CORRUPTED,
    HELD_OUT,
    STORED_FALSE,
    LabelledStatements,
)
from relatrix_models.links.calibration.logistic import Examples, WeightPrior, fit_by_regime
from relatrix_models.links.calibration.negatives import corrupt_at_random

PRIOR = WeightPrior(np.array([0, 1, 0], dtype=np.float32), np.array([False, True, True]), constant=0, l2_penalty=0.5)


def test_a_fit_finds_known_weights_keeps_monotone_ones_from_falling_and_leaves_unseen_regimes_at_the_prior():
    rng, count = np.random.default_rng(0), 20_000
    features = np.column_stack([np.ones(count), rng.normal(3, 1, count), rng.normal(size=count)]).astype(np.float32)
    cells = rng.integers(2, size=count)
    labels = rng.random(count) < expit(features @ [-6, 2, -0.2] + np.array([-0.5, 0.5])[cells])
    linear = fit_by_regime(Examples(features, cells, np.full(count, LEARNED), labels, np.ones(count)), PRIOR, 3)
    constant, slope, falling = linear.weights[LEARNED]
    assert constant + linear.biases[:2] == pytest.approx([-6.5, -5.5], abs=0.15)
    assert (slope, falling, linear.biases[2]) == (pytest.approx(2, abs=0.05), pytest.approx(0, abs=1e-6), 0)
    assert constant == pytest.approx(-6, abs=0.5), "a cell with no examples should be like the others"
    assert np.array_equal(linear.weights[DEFINED], PRIOR.means)


def test_a_reliability_table_worked_by_hand():
    table = measure_reliability(np.array([0.1, 0.15, 0.9, 1.0]), np.array([False, True, True, True]))
    assert table["ece"] == pytest.approx((abs(0.25 - 1) + abs(1.9 - 2)) / 4)
    assert table["bins"] == [
        {"low": 0.1, "high": 0.2, "count": 2, "predicted": pytest.approx(0.125), "observed": 0.5},
        {"low": 0.9, "high": 1.0, "count": 2, "predicted": pytest.approx(0.95), "observed": 1.0},
    ]
    assert measure_reliability(np.empty(0), np.empty(0, dtype=bool)) == {"examples": 0, "ece": None, "bins": []}


@pytest.mark.parametrize("stored", [0, 1, 5000])
def test_false_statements_weigh_as_much_as_true_ones_in_every_relation(stored):
    """Relation 0 has the stored false statements. Relation 2 has some too, but no true one to set against them."""
    counts = {(0, HELD_OUT): 100, (0, CORRUPTED): 90, (0, STORED_FALSE): stored, (1, HELD_OUT): 40, (1, CORRUPTED): 50}
    counts[2, STORED_FALSE] = 30
    relations, sources = np.repeat(list(counts), list(counts.values()), axis=0).T
    weights = LabelledStatements(
        np.empty((len(sources), 0)), relations, np.full(len(sources), LEARNED), sources
    ).balanced_weights()
    assert np.bincount(relations, weights * (sources != HELD_OUT)) == pytest.approx([100, 40, 0])
    assert weights[sources == STORED_FALSE].max() < 2
    assert weights[sources == CORRUPTED].min() > 0


def test_sampled_false_statements_are_never_stored_and_mostly_type_correct():
    facts = np.array([[person, 0, 100 + person % 10] for person in range(100)] + [[200, 1, 201]])
    false = corrupt_at_random(Graph.plain(facts), np.tile(facts[:100], (10, 1)), np.random.default_rng(0))
    assert not among(false, facts).any()
    assert 0.8 < np.mean((false[:, 0] < 100) & (false[:, 2] // 10 == 10)) < 0.95
