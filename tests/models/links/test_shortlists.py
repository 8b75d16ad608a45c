import numpy as np
import pytest
from scipy.special import logsumexp

from relatrix_models.links.shortlists import sample_by_softmax


def test_a_sample_stands_for_the_softmax_that_a_few_of_many_entities_hold():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(20, 100_000)).astype(np.float32)
    scores[:, ::500] += 12
    refitted = scores + rng.normal(0, 0.3, scores.shape)
    drawn, log_counts = sample_by_softmax(scores, rng)
    estimated = logsumexp(np.take_along_axis(refitted, drawn, axis=1) + log_counts, axis=1)
    assert estimated == pytest.approx(logsumexp(refitted, axis=1), abs=0.4)


def test_a_barred_candidate_never_counts():
    scores = np.float32([[-np.inf, 3, -np.inf], [-np.inf] * 3])
    drawn, log_counts = sample_by_softmax(scores, np.random.default_rng(0))
    assert set(drawn[0]) == {1}
    assert np.exp(log_counts).sum(axis=1) == pytest.approx([1, 0])
