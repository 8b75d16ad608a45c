"""Learning a reranker from held-out facts, and keeping only those of its pieces that help on facts they never saw."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from relatrix_models.data.folds import GraphFold
from relatrix_models.data.graph import Graph
from relatrix_models.data.ranks import Ranks, clearly_better
from relatrix_models.fitting.control import Control
from relatrix_models.fitting.threads import in_parallel
from relatrix_models.links.context import ScoringContext
from relatrix_models.links.holdout import has_ample_folds
from relatrix_models.links.ranker import Ranker, ValidationModel
from relatrix_models.links.rerank_network import average_networks
from relatrix_models.links.rerank_network_training import fit_rerank_networks
from relatrix_models.links.reranker import Reranker
from relatrix_models.links.shortlists import (
    PART_COUNT,
    WEIGHING,
    Shortlists,
    batch_held_out,
    collect_shortlists,
    shortlists_for_network,
    shortlists_for_weights,
)
from relatrix_models.links.signal_weights import fit_signal_weights, link_has_facts, prior_reranker
from relatrix_models.links.signals import CANDIDATE_SIGNALS, CONSTANT_SIGNALS, PAIR_SIGNALS
from relatrix_models.links.text_signals import TEXT_SIGNALS

_FEWEST_QUESTIONS = 40
_MANY_QUESTIONS = 300
_FEWEST_FOR_NETWORK = 6000
_SHORTLIST_WITH_TEXT = 64  # text finds more answers, and places them less surely
_NEARLY_SOLVED = 0.8  # MRR


class CrossFittedRerankers(NamedTuple):
    by_part: list[Reranker]  # each learned from all the other parts of the held-out facts
    whole: Reranker  # learned from all of them


_MATRICES_ALONE = CrossFittedRerankers([Reranker()] * PART_COUNT, Reranker())


def fit_reranker(
    graph: Graph, folds: Sequence[GraphFold], contexts: Sequence[ScoringContext], control: Control
) -> tuple[Reranker, list[ValidationModel]]:
    """The reranker, and validation models whose own rerankers never saw their facts.

    ``graph`` has every true fact. ``contexts`` were learned without the first so many folds. After the deadline, it
    returns the best fit so far.
    """
    rerankers = _cross_fit(graph, folds, contexts, control)
    validation_models = [
        ValidationModel(Ranker(context, reranker), fold.held_out[fold.groups % PART_COUNT == part])
        for fold, context in zip(folds, contexts, strict=False)
        for part, reranker in enumerate(rerankers.by_part)
    ]
    return rerankers.whole, validation_models


def _cross_fit(
    graph: Graph, folds: Sequence[GraphFold], contexts: Sequence[ScoringContext], control: Control
) -> CrossFittedRerankers:
    signals = _usable_signals(graph, contexts)
    batches = batch_held_out(folds, contexts, [prior_reranker(signals, graph)])
    if not batches:
        return _MATRICES_ALONE
    listing = control.part(0, 0.4).with_time_share(0.6)
    lists = collect_shortlists(partial(shortlists_for_weights, graph), batches, listing)
    if len(lists) < _FEWEST_QUESTIONS:
        return _MATRICES_ALONE

    grouped_links = {link for link, classifier in contexts[0].classifiers.items() if len(classifier.path)}
    rerankers = _cross_fit_weights(lists, signals, graph, grouped_links)
    if given_alone := _fit_given_if_unlike(lists, rerankers, graph, grouped_links):
        rerankers = given_alone
        lists = lists[lists.is_given]
        contexts = contexts[:1]
    if contexts[0].tower_weights:
        lists, rerankers = _keep_text_if_it_helps(lists, rerankers, graph, grouped_links)
    if not _beats_matrices(lists, rerankers):
        return _MATRICES_ALONE

    # A network would learn groups by heart, and a graph small enough for several folds has too little for one.
    suits_network = len(lists) >= _FEWEST_FOR_NETWORK and has_ample_folds(graph, len(contexts)) and not grouped_links
    if suits_network and control.within_deadline(WEIGHING, 0.5):
        return _add_networks(rerankers, graph, folds, contexts, control.part(0.5, 1))
    return rerankers


def _usable_signals(graph: Graph, contexts: Sequence[ScoringContext]) -> tuple[str, ...]:
    """The signals that have something to read, with ``matrices`` first."""
    unused = {"not_denied"}  # see ``Reranker.with_false_statements``
    if not len(graph.descriptors):
        unused |= {"shared_values", "right_type"}
    if graph.is_crowded and not len(graph.descriptors):
        # Where every entity has hundreds of facts, these repeat what the matrices know, and their weights add noise.
        unused |= {"matrices_backwards", "openness"}
    if not any(context.tower_weights for context in contexts):
        unused |= {"unlinked", *TEXT_SIGNALS}
    if not any(len(context.constant_rules) for context in contexts):
        unused |= CONSTANT_SIGNALS
    if not any(context.classifiers for context in contexts):
        unused.add("classifier")
    return tuple(name for name in (*PAIR_SIGNALS, *CANDIDATE_SIGNALS) if name not in unused)


def _cross_fit_weights(
    lists: Shortlists, signals: tuple[str, ...], graph: Graph, grouped_links: Collection[int]
) -> CrossFittedRerankers:
    def fit_without(part: int) -> Reranker:
        return fit_signal_weights(lists[lists.parts != part], signals, graph, grouped_links)

    *by_part, whole = in_parallel(fit_without, range(PART_COUNT + 1))  # the last leaves no part out
    return CrossFittedRerankers(by_part, whole)


def _cross_validated_ranks(lists: Shortlists, rerankers: CrossFittedRerankers) -> Ranks:
    weights = np.stack([reranker.weights for reranker in rerankers.by_part])[lists.parts, lists.links]
    return lists.ranks(np.matvec(lists.features, weights))


def _fit_given_if_unlike(
    lists: Shortlists, pooled: CrossFittedRerankers, graph: Graph, grouped_links: Collection[int]
) -> CrossFittedRerankers | None:
    """Rerankers from the given facts alone, if the facts that were held out at random clearly mislead about those."""
    if lists.is_given.all() or lists.is_given.sum() < _FEWEST_QUESTIONS:
        return None
    given = lists[lists.is_given]
    alone = _cross_fit_weights(given, pooled.whole.signals, graph, grouped_links)
    is_better = clearly_better(_cross_validated_ranks(given, alone), _cross_validated_ranks(given, pooled), errors=2)
    return alone if is_better else None


def _keep_text_if_it_helps(
    lists: Shortlists, with_text: CrossFittedRerankers, graph: Graph, grouped_links: Collection[int]
) -> tuple[Shortlists, CrossFittedRerankers]:
    """The lists and the rerankers as they are if the text signals clearly help, and otherwise without those."""
    signals = with_text.whole.signals
    plain_signals = tuple(name for name in signals if name not in TEXT_SIGNALS)
    plain_lists = lists.with_features(np.isin(signals, plain_signals))
    plain = _cross_fit_weights(plain_lists, plain_signals, graph, grouped_links)
    errors = 1 if len(lists) >= _FEWEST_FOR_NETWORK else 2  # on few questions, useless signals cost more
    if not clearly_better(_cross_validated_ranks(lists, with_text), _cross_validated_ranks(plain_lists, plain), errors):
        return plain_lists, plain
    by_part = [replace(reranker, shortlist_length=_SHORTLIST_WITH_TEXT) for reranker in with_text.by_part]
    return lists, CrossFittedRerankers(by_part, replace(with_text.whole, shortlist_length=_SHORTLIST_WITH_TEXT))


def _beats_matrices(lists: Shortlists, rerankers: CrossFittedRerankers) -> bool:
    """Whether to use the signals rather than the matrices alone."""
    by_matrices = lists.ranks(lists.features[..., rerankers.whole.signals.index("matrices")])
    if np.mean(1 / by_matrices) >= _NEARLY_SOLVED:
        errors = 2
    elif len(lists) >= _MANY_QUESTIONS:
        # Signals nearly always help. True facts that are not stored pass for wrong rivals, and reshuffling those can
        # hide a real gain in the noise, so here the signals need only not be clearly worse.
        errors = -3
    else:
        errors = 1
    return clearly_better(_cross_validated_ranks(lists, rerankers), by_matrices, errors)


def _add_networks(
    linear: CrossFittedRerankers,
    graph: Graph,
    folds: Sequence[GraphFold],
    contexts: Sequence[ScoringContext],
    control: Control,
) -> CrossFittedRerankers:
    """The rerankers with networks, if those help."""
    batches = batch_held_out(folds, contexts, linear.by_part)
    listing = control.part(0, 0.6).with_time_share(0.6)
    lists = collect_shortlists(lambda batch, _: shortlists_for_network(graph, batch), batches, listing)
    networks = fit_rerank_networks(lists, graph.links, control.part(0.6, 1))
    if not networks:
        return linear
    by_part = [replace(reranker, network=network) for reranker, network in zip(linear.by_part, networks, strict=True)]
    averaged = average_networks(networks).only_for(link_has_facts(graph))
    return CrossFittedRerankers(by_part, replace(linear.whole, network=averaged))
