"""Learning the network: a softmax over each shortlist, started from the weighted sum's scores."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.special import log_softmax

from relatrix_models.data.graph import Floats
from relatrix_models.data.ranks import clearly_better
from relatrix_models.fitting.optimizer import Adam, small_steps
from relatrix_models.fitting.threads import in_parallel
from relatrix_models.links.network import Network, forward, standardised
from relatrix_models.links.shortlists import PARTS, Shortlists

_UNITS, _LISTS_A_STEP, _RATE = 64, 64, 1e-2
_EPOCHS, _FEWEST_STEPS, _MOST_STEPS = 10, 400, 1500
_PULL, _LINK_PULL = 2.0, 5.0  # towards zero, and each link's own weights towards those that all share
_FEWEST_LISTS = 200  # in a large graph with no pattern, hardly a list holds its answer


def fit_networks(lists: Shortlists, links: int, go_on: Callable[[float], bool]) -> list[Network]:
    """One without each part. None at all unless they help on the parts that they did not see.

    One standard error suffices, since what answers is their mean, whose loss is at most the mean of theirs.
    """
    lists = lists[lists.answers >= 0]
    if len(lists.links) < _FEWEST_LISTS or len(np.unique(lists.parts)) < PARTS:
        return []
    centres, spreads = (np.array(how(lists.columns, (0, 1), np.float64), np.float32) for how in (np.mean, np.std))
    spreads[spreads < 1e-3] = np.inf  # nothing was learned about a column that never varied

    def without(part: int) -> Network:
        others = lists[lists.parts != part]
        return _fit(others, links, centres, spreads, part, lambda done: go_on((part + done) / PARTS))

    with small_steps():
        networks = in_parallel(without, range(PARTS))
    scores = lists.offsets.copy()
    for part, network in enumerate(networks):
        own = lists.parts == part
        scores[own] += network.corrections(lists.columns[own], lists.links[own])
    after, before = (np.exp(_losses(lists, some), dtype=np.float64) for some in (scores, lists.offsets))
    return networks if clearly_better(after, before) else []


def _losses(lists: Shortlists, scores: Floats) -> Floats:
    return np.asarray(-log_softmax(scores, axis=1)[np.arange(len(scores)), lists.answers] * lists.weights)


def _fit(
    lists: Shortlists, links: int, centres: Floats, spreads: Floats, seed: int, go_on: Callable[[float], bool]
) -> Network:
    rng, columns, count = np.random.default_rng(seed), len(centres), len(lists.links)
    inputs, offsets, asked, answers, counts = map(
        torch.from_numpy,
        (standardised(lists.columns, centres, spreads), lists.offsets, lists.links, lists.answers, lists.weights),
    )
    inner = torch.tensor(rng.normal(0, (3 * columns) ** -0.5, (columns, _UNITS)), dtype=torch.float32)
    direct, shared, own = torch.zeros(1, columns), torch.zeros(2, _UNITS), torch.zeros(links, 2, _UNITS)
    optimizer = Adam([inner, direct, shared, own])
    steps = int(np.clip(_EPOCHS * count / _LISTS_A_STEP, _FEWEST_STEPS, _MOST_STEPS))
    order = np.concatenate([rng.permutation(count) for _ in range(steps * _LISTS_A_STEP // count + 1)])
    for step, some in enumerate(torch.from_numpy(order[: steps * _LISTS_A_STEP].reshape(steps, -1))):
        if not step % 100 and not go_on(step / steps):
            break
        scores = offsets[some] + forward(inputs[some], direct, inner, *(shared + own[asked[some]]).unbind(1))
        losses = torch.nn.functional.cross_entropy(scores, answers[some], reduction="none")
        pulls = _PULL * (inner.square().sum() + shared.square().sum()) + _LINK_PULL * own.square().sum()
        torch.autograd.backward(losses @ counts[some] / _LISTS_A_STEP + pulls / count)
        optimizer.step(_RATE * (1 - step / steps))
    weights = direct.repeat(links, 1), inner, *(shared + own).unbind(1)
    return Network(centres, spreads, *(one.detach().contiguous().numpy() for one in weights))
