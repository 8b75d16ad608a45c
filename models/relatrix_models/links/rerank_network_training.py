"""Learning the reranking network: cross-entropy over each shortlist, started from the weighted sum's scores."""

import numpy as np
import torch
from scipy.special import log_softmax

from relatrix_models.data.graph import Doubles, Floats
from relatrix_models.data.ranks import clearly_better
from relatrix_models.fitting.control import Control
from relatrix_models.fitting.optimizer import Adam, small_steps
from relatrix_models.fitting.threads import in_parallel
from relatrix_models.links.rerank_network import RerankNetwork, forward, standardise
from relatrix_models.links.shortlists import NOT_LISTED, PART_COUNT, WEIGHING, Shortlists

_HIDDEN_UNITS = 64
_BATCH_SIZE = 64  # shortlists
_LEARNING_RATE = 1e-2
_EPOCHS = 10
_FEWEST_STEPS = 400
_MOST_STEPS = 1500
_STEPS_BETWEEN_REPORTS = 20
_SHARED_L2_PENALTY = 2.0
_LINK_L2_PENALTY = 5.0  # on each link's difference from the weights that all share
_FEWEST_LISTS = 200  # in a large graph with no pattern, hardly a list holds its answer
_LEAST_DEVIATION = 1e-3


def fit_rerank_networks(lists: Shortlists, link_count: int, control: Control) -> list[RerankNetwork]:
    """For each part of the lists, a network that never saw it. None at all unless they help on those parts.

    One standard error suffices, since what answers is their mean, whose loss is at most the mean of theirs.
    """
    lists = lists[lists.answers != NOT_LISTED]
    if len(lists) < _FEWEST_LISTS or len(np.unique(lists.parts)) < PART_COUNT:
        return []
    means = lists.features.mean(axis=(0, 1), dtype=np.float64).astype(np.float32)
    deviations = lists.features.std(axis=(0, 1), dtype=np.float64).astype(np.float32)
    deviations[deviations < _LEAST_DEVIATION] = np.inf  # nothing was learned about a feature that never varied

    def fit_without(part: int) -> RerankNetwork:
        own_control = control.part(part / PART_COUNT, (part + 1) / PART_COUNT)
        return _fit_network(lists[lists.parts != part], link_count, means, deviations, part, own_control)

    with small_steps():
        networks = in_parallel(fit_without, range(PART_COUNT))
    corrected = lists.offsets.copy()
    for part, network in enumerate(networks):
        unseen = lists.parts == part
        corrected[unseen] += network.corrections(lists.features[unseen], lists.links[unseen])
    return networks if clearly_better(_perplexities(lists, corrected), _perplexities(lists, lists.offsets)) else []


def _perplexities(lists: Shortlists, scores: Floats) -> Doubles:
    """For each list, the exponential of its weighted loss. Like a rank, it is 1 at best."""
    losses = -log_softmax(scores, axis=1)[np.arange(len(lists)), lists.answers]
    return np.asarray(np.exp(losses * lists.sample_weights, dtype=np.float64))


def _fit_network(
    lists: Shortlists, link_count: int, means: Floats, deviations: Floats, seed: int, control: Control
) -> RerankNetwork:
    """By Adam, with a rate that falls to zero. After the deadline, it returns the weights that it has."""
    rng = np.random.default_rng(seed)
    inputs = torch.from_numpy(standardise(lists.features, means, deviations))
    offsets = torch.from_numpy(lists.offsets)
    links = torch.from_numpy(lists.links)
    answers = torch.from_numpy(lists.answers)
    sample_weights = torch.from_numpy(lists.sample_weights)

    feature_count = len(means)
    start = rng.normal(0, (3 * feature_count) ** -0.5, (feature_count, _HIDDEN_UNITS))
    hidden_weights = torch.tensor(start, dtype=torch.float32)
    skip_weights = torch.zeros(1, feature_count)
    # Along the axis of two lie the hidden biases and the output weights.
    shared = torch.zeros(2, _HIDDEN_UNITS)
    by_link = torch.zeros(link_count, 2, _HIDDEN_UNITS)
    optimizer = Adam([hidden_weights, skip_weights, shared, by_link])

    step_count = int(np.clip(_EPOCHS * len(lists) / _BATCH_SIZE, _FEWEST_STEPS, _MOST_STEPS))
    epochs = [rng.permutation(len(lists)) for _ in range(step_count * _BATCH_SIZE // len(lists) + 1)]
    batches = np.concatenate(epochs)[: step_count * _BATCH_SIZE].reshape(step_count, _BATCH_SIZE)
    for step, rows in enumerate(torch.from_numpy(batches)):
        if step % _STEPS_BETWEEN_REPORTS == 0 and not control.within_deadline(WEIGHING, step / step_count):
            break
        hidden_biases, output_weights = (shared + by_link[links[rows]]).unbind(1)
        scores = offsets[rows] + forward(inputs[rows], skip_weights, hidden_weights, hidden_biases, output_weights)
        losses = torch.nn.functional.cross_entropy(scores, answers[rows], reduction="none")
        penalty = _SHARED_L2_PENALTY * (hidden_weights.square().sum() + shared.square().sum())
        penalty += _LINK_L2_PENALTY * by_link.square().sum()
        torch.autograd.backward(losses @ sample_weights[rows] / _BATCH_SIZE + penalty / len(lists))
        optimizer.step(_LEARNING_RATE * (1 - step / step_count))

    hidden_biases, output_weights = (shared + by_link).unbind(1)
    weights = skip_weights.repeat(link_count, 1), hidden_weights, hidden_biases, output_weights
    return RerankNetwork(means, deviations, *(tensor.detach().contiguous().numpy() for tensor in weights))
