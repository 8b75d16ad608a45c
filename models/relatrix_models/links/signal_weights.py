"""How much each signal counts for each link: a conditional logit over shortlists, with a hierarchical prior."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from relatrix_models.data.graph import Doubles, Graph, Mask
from relatrix_models.fitting.regression import Prior, fit_conditional_logit
from relatrix_models.links.reranker import Reranker
from relatrix_models.links.shortlists import Shortlists

# The weights before any question is seen. The other signals start at zero.
_PRIOR_MEANS = {
    "matrices": 1.0,
    "faint_paths": 0.5,
    "classifier": 0.5,
    "openness": 0.3,
    "right_type": 1.0,
    "towers": 0.5,
}
# A stored answer is part of the mean in like_answers, so a negative weight would sink it.
_LOWER_BOUNDS = {"matrices": 0.05, "like_answers": 0.0, "right_type": 0.5}
_SHARED_L2_PENALTY = 2.0  # towards the prior, for all links together
_LINK_L2_PENALTY = 15.0  # towards those shared weights, for each link
_FEWEST_QUESTIONS_OF_LINK = 5

# Where a link goes missing in groups, its held-out facts are a few dozen independent cases. They can bear out its
# classifier, which learned from all the groups, but weights fitted freely on them rank worse than it does alone.
_GROUPED_PRIOR_MEANS = {"classifier": 1.0, "openness": 0.3, "right_type": 1.0}
_GROUPED_L2_PENALTY = 3000.0


def prior_reranker(signals: tuple[str, ...], graph: Graph) -> Reranker:
    """The weights to retrieve with, before any have been fitted."""
    return _as_reranker(signals, graph, _by_signal(signals, _PRIOR_MEANS, 0))


def fit_signal_weights(
    lists: Shortlists, signals: tuple[str, ...], graph: Graph, grouped_links: Collection[int]
) -> Reranker:
    """Weights that put the lists' answers first. The lists' features are these ``signals``.

    A link with few questions stays near the weights that suit all links together.
    """
    lower_bounds = _by_signal(signals, _LOWER_BOUNDS, -np.inf)
    shared = _fit(lists, Prior(_by_signal(signals, _PRIOR_MEANS, 0), _SHARED_L2_PENALTY, lower_bounds))
    usual_prior = Prior(shared, _LINK_L2_PENALTY, lower_bounds)
    grouped_prior = Prior(_by_signal(signals, _GROUPED_PRIOR_MEANS, 0), _GROUPED_L2_PENALTY, lower_bounds)
    weights = np.tile(shared, (graph.links, 1))
    for link in np.flatnonzero(np.bincount(lists.links) >= _FEWEST_QUESTIONS_OF_LINK).tolist():
        weights[link] = _fit(lists[lists.links == link], grouped_prior if link in grouped_links else usual_prior)
    return _as_reranker(signals, graph, weights)


def link_has_facts(graph: Graph) -> Mask:
    """For each link."""
    return graph.relation_sizes.repeat(2) > 0


def _fit(lists: Shortlists, prior: Prior) -> Doubles:
    return fit_conditional_logit(
        lists.features, lists.answers, prior, sample_weights=lists.sample_weights, offsets=lists.offsets
    )


def _by_signal(signals: Sequence[str], values: Mapping[str, float], default: float) -> Doubles:
    return np.array([values.get(name, default) for name in signals])


def _as_reranker(signals: tuple[str, ...], graph: Graph, weights: Doubles) -> Reranker:
    """A relation with no facts, known only by its definition, is left to its matrices."""
    matrices_alone = np.array(signals) == "matrices"
    return Reranker(signals, np.where(link_has_facts(graph)[:, None], weights, matrices_alone).astype(np.float32))
