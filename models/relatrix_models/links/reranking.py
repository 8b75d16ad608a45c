"""Learning from held-out facts how much each signal counts: weights for each link and, given enough, a network."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import log_softmax

from relatrix_models.data.graph import Doubles, Floats, Graph, Mask
from relatrix_models.data.ranks import Ranks, clearly_better
from relatrix_models.fitting.threads import in_parallel
from relatrix_models.links.context import ScoringContext
from relatrix_models.links.holdout import Fold, one_trial_suffices
from relatrix_models.links.network import mean_of
from relatrix_models.links.network_fit import fit_networks
from relatrix_models.links.ranker import Ranker, ValidationModel
from relatrix_models.links.reranker import Reranker
from relatrix_models.links.shortlists import PARTS, Shortlists, batches, for_network, for_weights, gather
from relatrix_models.links.signals import OF_CANDIDATES, OF_PAIRS
from relatrix_models.links.text_signals import OF_TEXTS

_PRIOR = {"matrices": 1.0, "faint_paths": 0.5, "classifier": 0.5, "openness": 0.3, "right_type": 1.0, "towers": 0.5}
# Where a link goes missing in groups, its held-out facts are a few dozen cases. They can bear out its classifier, which
# learned from all the groups, but weights fitted freely on them ranked worse than it does alone.
_FOR_GROUPS, _GROUPS_PULL = {"classifier": 1.0, "openness": 0.3, "right_type": 1.0}, 3000.0
# A stored answer is part of the mean in like_answers, so a negative weight would sink it.
_LEAST = {"matrices": 0.05, "like_answers": 0.0, "right_type": 0.5}
# They repeat what the matrices know of such a graph, and their weights only add noise: 0.002 of MRR on UMLS.
_NOT_IF_CROWDED = {name for name in OF_PAIRS if "constant" in name} | {"matrices_backwards", "openness"}

_NEWTON_STEPS, _SETTLED = 8, 0.05
_SHARED_PULL, _LINK_PULL = 2.0, 15.0  # towards the prior for all links together, and each link's towards those
_FEWEST_QUESTIONS, _MANY_QUESTIONS, _FEWEST_FOR_NETWORK = 40, 300, 6000
_LISTED_WITH_TEXT = 64  # text finds more answers, and places them less surely
_NEARLY_SOLVED = 0.8  # MRR


def fit_reranker(
    graph: Graph, folds: Sequence[Fold], trials: Sequence[ScoringContext], go_on: Callable[[float], bool]
) -> tuple[Reranker, list[ValidationModel]]:
    """The reranker, and trials whose own rerankers never saw their facts. Past ``go_on``'s no, it makes do."""
    names, matrices_alone = _usable_signals(graph, trials), (Reranker(), _judged(folds, trials, [Reranker()] * PARTS))
    if not (waiting := list(batches(folds, trials, [_linear(names, graph, _prior(names))]))):
        return matrices_alone
    lists = gather(partial(for_weights, graph), waiting, lambda done: go_on(0.4 * done))
    if len(lists.links) < _FEWEST_QUESTIONS:
        return matrices_alone
    grouped = {link for link, one in trials[0].classifiers.items() if len(one.path)}
    *by_part, whole = _fit_each_part(lists, names, graph, grouped)
    if trials[0].towers:
        kept = ~np.isin(names, list(OF_TEXTS))
        plain = lists.with_columns(kept)
        *without, whole_without = _fit_each_part(plain, tuple(np.array(names)[kept].tolist()), graph, grouped)
        errors = 1 if len(lists.links) >= _FEWEST_FOR_NETWORK else 2  # on few questions, useless signals cost more
        if clearly_better(_ranks(lists, by_part), _ranks(plain, without), errors):
            *by_part, whole = (replace(one, listed=_LISTED_WITH_TEXT) for one in (*by_part, whole))
        else:
            lists, by_part, whole = plain, without, whole_without
    if not _helps(lists, by_part):
        return matrices_alone
    # A network would learn groups by heart, and a graph small enough for several trials has too little for one.
    enough = len(lists.links) >= _FEWEST_FOR_NETWORK and one_trial_suffices(graph, len(trials))
    if enough and not grouped and go_on(0.5):
        waiting = list(batches(folds, trials, by_part))
        lists = gather(lambda batch, _: for_network(graph, batch), waiting, lambda done: go_on(0.5 + 0.3 * done))
        if networks := fit_networks(lists, graph.links, lambda done: go_on(0.8 + 0.2 * done)):
            whole = replace(whole, network=mean_of(networks).only_for(_has_facts(graph)))
            by_part = [replace(one, network=own) for one, own in zip(by_part, networks, strict=True)]
    return whole, _judged(folds, trials, by_part)


def _usable_signals(graph: Graph, trials: Sequence[ScoringContext]) -> tuple[str, ...]:
    unused = {"not_denied"}  # see ``Reranker.with_denials``
    unused |= {"shared_values", "right_type"} if not len(graph.descriptors) else set()
    unused |= {"unlinked", *OF_TEXTS} if not any(known.towers for known in trials) else set()
    unused |= _NOT_IF_CROWDED if graph.is_crowded and not len(graph.descriptors) else set()
    unused |= {"classifier"} if not any(known.classifiers for known in trials) else set()
    return tuple(name for name in (*OF_PAIRS, *OF_CANDIDATES) if name not in unused)


def _judged(
    folds: Sequence[Fold], trials: Sequence[ScoringContext], by_part: Sequence[Reranker]
) -> list[ValidationModel]:
    return [
        ValidationModel(Ranker(known, reranker), fold.held_out[fold.groups % PARTS == part])
        for fold, known in zip(folds, trials, strict=False)
        for part, reranker in enumerate(by_part)
    ]


def _fit_each_part(lists: Shortlists, names: tuple[str, ...], graph: Graph, grouped: set[int]) -> list[Reranker]:
    """Without each part in turn, and last with them all."""
    return in_parallel(lambda part: _fit_linear(lists[lists.parts != part], names, graph, grouped), range(PARTS + 1))


def _ranks(lists: Shortlists, by_part: Sequence[Reranker]) -> Ranks:
    weights = np.stack([reranker.weights for reranker in by_part])[lists.parts, lists.links]
    return lists.ranks(np.matvec(lists.columns, weights))


def _helps(lists: Shortlists, by_part: Sequence[Reranker]) -> bool:
    """The signals nearly always help, so with many questions the doubt goes their way, if there is room to gain.

    True facts that are not stored pass for wrong rivals, and reshuffling those can hide a real gain in the noise.
    """
    by_matrices, by_signals = lists.ranks(lists.columns[..., 0]), _ranks(lists, by_part)
    solved, many = np.mean(1 / by_matrices) >= _NEARLY_SOLVED, len(lists.links) >= _MANY_QUESTIONS
    return clearly_better(by_signals, by_matrices, errors=2 if solved else -3 if many else 1)


def _prior(names: tuple[str, ...], weights: dict[str, float] = _PRIOR) -> Doubles:
    return np.array([weights.get(name, 0) for name in names])


def _has_facts(graph: Graph) -> Mask:
    """By link. A relation with no facts, known only by its definition, is left to its matrices."""
    return graph.relation_sizes.repeat(2) > 0


def _linear(names: tuple[str, ...], graph: Graph, weights: Doubles) -> Reranker:
    weights, alone = np.maximum(weights, [_LEAST.get(name, -np.inf) for name in names]), np.array(names) == "matrices"
    return Reranker(names, np.where(_has_facts(graph)[:, None], weights, alone).astype(np.float32))


def _fit_linear(lists: Shortlists, names: tuple[str, ...], graph: Graph, grouped: set[int]) -> Reranker:
    """A link with few held-out questions stays near the weights that suit all links together."""
    shared = _likeliest(lists, _prior(names), _SHARED_PULL)
    weights = np.tile(shared, (graph.links, 1))
    for link in np.flatnonzero(np.bincount(lists.links) >= _FEWEST_QUESTIONS // 8):
        centre, pull = (_prior(names, _FOR_GROUPS), _GROUPS_PULL) if link in grouped else (shared, _LINK_PULL)
        weights[link] = _likeliest(lists[lists.links == link], centre, pull)
    return _linear(names, graph, weights)


def _likeliest(lists: Shortlists, centre: Doubles, pull: float) -> Doubles:
    """Softmax regression with a ridge towards ``centre``, by Newton's method. The answer is first on each list."""
    signals, counts = lists.columns, lists.weights[:, None]
    flat = signals.reshape(-1, len(centre))

    def cost(weights: Doubles) -> tuple[float, Floats]:
        logs = log_softmax((flat @ weights.astype(np.float32)).reshape(lists.offsets.shape) + lists.offsets, axis=1)
        return float(pull / 2 * np.square(weights - centre).sum() - logs[:, 0] @ lists.weights), np.exp(logs)

    weights, (best, chances) = centre, cost(centre)
    for _ in range(_NEWTON_STEPS):
        means = np.vecmat(chances, signals)
        slope = (counts * means).sum(axis=0) + pull * (weights - centre)
        curvature = (flat * (counts * chances).reshape(-1, 1)).T @ flat - (counts * means).T @ means
        step = np.linalg.lstsq(curvature + pull * np.eye(len(centre)), slope)[0]
        while step @ slope >= _SETTLED and (tried := cost(weights - step))[0] >= best:
            step /= 2
        if step @ slope < _SETTLED:
            break
        weights, (best, chances) = weights - step, tried
    return weights
