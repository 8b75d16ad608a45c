"""Fitting the probabilities of the facts that a search finds, by searching models that lack some of the graph's facts.

A finding that was held out is true. Any other may be true as well, since the whole graph lacks facts too. So this is
learning from positive and unlabelled examples (Elkan and Noto, 2008), in which a true finding was held out with some
probability, the *label frequency*, that is fitted with the weights.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from relatrix_models.data.graph import Doubles, Floats, Graph, Mask, among
from relatrix_models.fitting.control import Control
from relatrix_models.fitting.regression import sigmoid
from relatrix_models.links.calibration.calibrated_ranker import CalibratedRanker, Calibration
from relatrix_models.links.discovery.missing_facts import choose_open_questions, search_features, shortlist_facts
from relatrix_models.links.ranker import ValidationModel

# Of the three weights, and of the label frequency's log odds. The prior leaves a ranked answer's probability as it is.
_PRIOR_MEANS = np.array([1.0, 0.0, 0.0, 0.0])
_L2_PENALTIES = np.array([1.0, 0.25, 0.25, 1.0])
_BOUNDS = [(0.2, None), (0, None), (None, None), (-5, 5)]
_QUESTIONS_PER_HELD_OUT = 4  # more would only find the same few facts again


def fit_search_calibration(
    graph: Graph, models: Sequence[ValidationModel], calibration: Calibration, size: int, rng: np.random.Generator
) -> Calibration:
    """The calibration with its ``search_weights``, from about ``size`` questions. ``graph`` has every true fact."""
    size = min(size, _QUESTIONS_PER_HELD_OUT * sum(len(model.held_out) for model in models))
    rankers = list({model.ranker.context: model.ranker for model in models}.values())  # one for each fold
    features = []
    labels = []
    for ranker in rankers:
        model = CalibratedRanker(ranker, calibration)
        anchors, links = choose_open_questions(model, model.graph, relation=None)
        asked = np.sort(rng.permutation(len(links))[: size // len(rankers)])
        found = shortlist_facts(model, model.graph, anchors[asked], links[asked], 0, Control())
        found = rng.permutation(found)[: size // len(rankers)]
        features.append(search_features(model, found))
        labels.append(among(found, graph.facts))
    return replace(calibration, search_weights=_fit_weights(np.concatenate(features), np.concatenate(labels)))


def _fit_weights(features: Floats, was_held_out: Mask) -> Floats:
    def loss(parameters: Doubles) -> float:
        label_frequency = sigmoid(parameters[-1:])
        probabilities = (label_frequency * sigmoid(features @ parameters[:-1])).clip(min=1e-12)
        log_likelihood = np.log(np.where(was_held_out, probabilities, 1 - probabilities)).sum()
        return float(_L2_PENALTIES @ (parameters - _PRIOR_MEANS) ** 2 / 2 - log_likelihood)

    return np.asarray(minimize(loss, _PRIOR_MEANS, bounds=_BOUNDS).x[:-1], dtype=np.float32)
