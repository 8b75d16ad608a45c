"""Choosing a model's indexes: stored ones of its facts, and one of its entities if that loses hardly any answer."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from relatrix_models.data.graph import Graph, Ids, as_questions
from relatrix_models.data.indexed import IndexedGraph
from relatrix_models.fitting.deadline import Deadline
from relatrix_models.links.context import Precomputed
from relatrix_models.links.ivf_building import INDEXING, build_ivf_index
from relatrix_models.links.ivf_index import NOT_INDEXED, IvfIndex
from relatrix_models.links.ranker import Ranker
from relatrix_models.links.retrieval import SMALL_EMBEDDING, select_shortlist

# Below these, building the facts' indexes takes about half a second, and a scan of every entity is quick enough.
FEWEST_FACTS = 250_000
FEWEST_ENTITIES = 65_536
FEWEST_ENTITIES_FOR_SIGNS = 8192  # with fewer, the exact products take under a millisecond

# A *budget* is the number of candidates that an index retrieves for a question.
_LEAST_BUDGET = 1100  # more than the longest list of answers, so that no list needs other candidates than another
_BUDGET_GROWTH = 1.5
_MOST_BUDGET_SHARE = 1 / 8  # of the entities; beyond it, gathering their rows costs as much as scoring all
_TRIED_FACTS = 150
_RECALL_AT = 10
_LEAST_RECALL = 0.99


def needs_indexes(graph: Graph) -> bool:
    """Whether a graph is so large that its model stores its indexes."""
    return len(graph.facts) >= FEWEST_FACTS or graph.entities >= FEWEST_ENTITIES


def add_indexes(ranker: Ranker, rng: np.random.Generator, deadline: Deadline) -> Ranker:
    """A ranker with the same exact scores, and indexes to store. A small graph's comes back unchanged.

    It gets an IVF index only if that finds nearly all of the exact top ten, and is built before the deadline.
    """
    context = ranker.context
    graph = ranker.graph
    if not needs_indexes(graph):
        return ranker
    precomputed = Precomputed(context.statistics, context.constant_matcher.index)
    exact = replace(ranker, context=replace(context, graph=IndexedGraph.of(graph), precomputed=precomputed))
    if graph.entities < FEWEST_ENTITIES or not _scores_are_products(ranker):
        return exact
    exact = _as_weighted_sum(exact)
    index = build_ivf_index(exact, _LEAST_BUDGET, rng, deadline)
    if index is None:
        return exact
    anchors, links = _draw_questions(graph, rng)
    is_indexed = index.row_of_link[links] != NOT_INDEXED
    with_budget = partial(_with_ivf_index, exact, index)
    return _with_least_budget(with_budget, anchors[is_indexed], links[is_indexed], deadline) or exact


def add_sign_budget(ranker: Ranker, rng: np.random.Generator, deadline: Deadline) -> Ranker:
    """A ranker that may retrieve by signs, if its model is large, has no IVF index, and loses hardly any answer so."""
    is_large = ranker.graph.entities >= FEWEST_ENTITIES_FOR_SIGNS and ranker.embedding.entities.size > SMALL_EMBEDDING
    if not is_large or ranker.context.ivf_index or not _scores_are_products(ranker):
        return ranker
    with_budget = partial(_with_sign_budget, _as_weighted_sum(ranker))
    return _with_least_budget(with_budget, *_draw_questions(ranker.graph, rng), deadline) or ranker


def _scores_are_products(ranker: Ranker) -> bool:
    return ranker.context.is_bilinear and ranker.context.has_every_reverse and len(ranker.graph.ordinary) > 0


def _as_weighted_sum(ranker: Ranker) -> Ranker:
    """With at least one signal, since an index is reached through the weighted sum."""
    if ranker.reranker.signals:
        return ranker
    every_link = np.ones(ranker.graph.links, dtype=bool)
    return replace(ranker, reranker=ranker.reranker.with_weight("matrices", 1, every_link))


def _with_sign_budget(ranker: Ranker, budget: int) -> Ranker:
    return replace(ranker, context=replace(ranker.context, sign_budget=budget))


def _with_ivf_index(ranker: Ranker, index: IvfIndex, budget: int) -> Ranker:
    assert ranker.context.precomputed is not None
    precomputed = replace(ranker.context.precomputed, ivf_index=replace(index, budget=budget))
    return replace(ranker, context=replace(ranker.context, precomputed=precomputed))


def _draw_questions(graph: Graph, rng: np.random.Generator) -> tuple[Ids, Ids]:
    """The anchors and links of some stored facts."""
    anchors, links, _ = as_questions(graph.ordinary[rng.integers(len(graph.ordinary), size=_TRIED_FACTS)])
    return anchors, links


def _with_least_budget(
    with_budget: Callable[[int], Ranker], anchors: Ids, links: Ids, deadline: Deadline
) -> Ranker | None:
    """The ranker at the smallest budget that recalls enough. None if no budget worth having does."""
    budget = _LEAST_BUDGET
    ranker = with_budget(budget)
    most_budget = max(_MOST_BUDGET_SHARE * ranker.graph.entities, budget)
    top_answers = _find_exact_top(ranker, anchors, links, deadline)
    while budget <= most_budget and deadline.allows(INDEXING):
        if _recalls_enough(ranker, anchors, links, top_answers):
            return ranker
        budget = int(_BUDGET_GROWTH * budget)
        ranker = with_budget(budget)
    return None


def _find_exact_top(ranker: Ranker, anchors: Ids, links: Ids, deadline: Deadline) -> Ids:
    """(questions, ``_RECALL_AT``): the best answers that are not stored. It is incomplete after the deadline."""
    top_answers = np.zeros((len(links), _RECALL_AT), dtype=np.int64)
    for batch in ranker.batches(links):
        if not deadline.allows(INDEXING):
            break
        scores = ranker.scores(anchors[batch], links[batch])
        stored = ranker.graph.neighbours.to_each(anchors[batch], links[batch])
        top_answers[batch], _ = select_shortlist(scores, stored, _RECALL_AT)
    return top_answers


def _recalls_enough(ranker: Ranker, anchors: Ids, links: Ids, top_answers: Ids) -> bool:
    allowed_misses = (1 - _LEAST_RECALL) * top_answers.size
    misses = 0
    for anchor, link, wanted in zip(anchors.tolist(), links.tolist(), top_answers, strict=True):
        entities, scores, _, stored_columns = ranker.scores_by_index(anchor, link)
        columns, _ = select_shortlist(scores, (np.zeros_like(stored_columns), stored_columns), _RECALL_AT)
        misses += int(np.count_nonzero(~np.isin(wanted, entities[columns])))
        if misses > allowed_misses:
            return False
    return True
