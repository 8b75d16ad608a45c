import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from relatrix_models.fitting.regression import Prior, fit_conditional_logit, fit_logistic, fit_softmax, sigmoid, softmax

TRUE_WEIGHTS = np.array([1.5, -1.0, 0.0])


def choices(rng, count):
    features = rng.normal(size=(count, 4, 3))
    return features, (features @ TRUE_WEIGHTS + rng.gumbel(size=(count, 4))).argmax(axis=1)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_logistic_regression_agrees_with_scikit_learn(container):
    rng = np.random.default_rng(0)
    features, counts = rng.normal(size=(300, 3)), rng.uniform(0, 2, 300)
    labels = rng.random(300) < sigmoid(features @ TRUE_WEIGHTS)
    peer = LogisticRegression(C=0.5, fit_intercept=False).fit(features, labels, sample_weight=counts)
    weights = fit_logistic(container(features), labels, Prior(l2_penalty=2), sample_weights=counts)
    assert weights == pytest.approx(peer.coef_[0], abs=0.01)


def test_logistic_regression_respects_offsets_bounds_and_the_prior():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(4000, 3))
    labels = rng.random(4000) < sigmoid(features @ TRUE_WEIGHTS)
    assert fit_logistic(features, labels, Prior(), offsets=features @ TRUE_WEIGHTS) == pytest.approx(0, abs=0.12)
    assert fit_logistic(features, labels, Prior(lower_bound=0))[1] == 0
    assert fit_logistic(features[:0], labels[:0], Prior(mean=[1, 2, 3])).tolist() == [1, 2, 3]


def test_softmax_regression_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(300, 3))
    classes = (features + rng.gumbel(size=(300, 3))).argmax(axis=1)
    peer = LogisticRegression(fit_intercept=False).fit(features, classes)
    weights = fit_softmax(sparse.csr_array(features), np.eye(3)[classes], l2_penalty=1)
    assert softmax(features @ weights) == pytest.approx(peer.predict_proba(features), abs=0.01)


def test_conditional_logit_recovers_the_weights_within_its_bounds():
    features, chosen = choices(np.random.default_rng(0), 4000)
    assert fit_conditional_logit(features, chosen, Prior()) == pytest.approx(TRUE_WEIGHTS, abs=0.1)
    bounded = fit_conditional_logit(features, chosen, Prior(mean=1, lower_bound=0))
    assert bounded[0] > 1
    assert bounded[1] == 0


def test_a_noise_floor_keeps_wrong_labels_from_shrinking_the_weights():
    rng = np.random.default_rng(0)
    features, chosen = choices(rng, 6000)
    chosen[:1800] = rng.integers(4, size=1800)
    assert fit_conditional_logit(features, chosen, Prior())[0] < 1
    robust = fit_conditional_logit(features, chosen, Prior(), noise_floor=0.3 / 4 / 0.7, max_iterations=20)
    assert robust == pytest.approx(TRUE_WEIGHTS, abs=0.15)
