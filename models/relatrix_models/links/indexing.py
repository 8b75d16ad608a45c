"""Building what a large model stores beside its weights: the indexes of its facts, and an IVF index of its entities."""

import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import kmeans2, vq

from relatrix_models.data.graph import Floats, Graph, Ids, as_questions
from relatrix_models.data.indexed import IndexedGraph
from relatrix_models.fitting.deadline import Deadline
from relatrix_models.fitting.threads import in_parallel
from relatrix_models.links.context import Precomputed
from relatrix_models.links.ivf_index import NOT_INDEXED, IvfIndex
from relatrix_models.links.ranker import Ranker
from relatrix_models.links.retrieval import select_shortlist

INDEXING = "indexing entities"  # the stage's name

# Below these, building the facts' indexes takes about half a second, and scoring every entity a few milliseconds.
FEWEST_FACTS = 250_000
FEWEST_ENTITIES = 65_536

_BIASES_PER_FACT = 16  # that the index may hold, so that it stays in proportion to the graph
_FEWEST_BIASES = 1 << 26
_MOST_BIASED = 128
_LISTS_PER_ROOT = 4  # times the square root of the number of entities
_SAMPLED_PER_LIST = 32
_KMEANS_ROUNDS = 6
_ASSIGNED_AT_ONCE = 8192

_LEAST_BUDGET = 1100  # more than the longest list of answers, so that no list needs other candidates than another
_BUDGET_GROWTH = 1.5
_MOST_BUDGET_SHARE = 1 / 8  # of the entities; beyond it, gathering their rows costs as much as scoring all
_TRIED_FACTS = 150
_RECALL_AT = 10
_LEAST_RECALL = 0.99


class _Clusters(NamedTuple):
    centroids: Floats  # none of an empty cluster
    of_entity: Ids
    distances: Floats  # of each entity from its centroid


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
    scores_are_products = context.is_bilinear and context.has_every_reverse
    if graph.entities < FEWEST_ENTITIES or not scores_are_products or not len(graph.ordinary):
        return exact
    if not ranker.reranker.signals:  # the index is reached through the weighted sum
        ranker = replace(ranker, reranker=ranker.reranker.with_weight("matrices", 1, np.ones(graph.links, dtype=bool)))
        exact = replace(exact, reranker=ranker.reranker)
    index = _build_index(ranker, rng, deadline)
    return (index and _with_least_budget(exact, index, rng, deadline)) or exact


def _with_least_budget(exact: Ranker, index: IvfIndex, rng: np.random.Generator, deadline: Deadline) -> Ranker | None:
    """The ranker with this index, at the smallest budget that recalls enough. None if no budget worth having does."""
    graph = exact.graph
    anchors, links, _ = as_questions(graph.ordinary[rng.integers(len(graph.ordinary), size=_TRIED_FACTS)])
    is_indexed = index.row_of_link[links] != NOT_INDEXED
    anchors = anchors[is_indexed]
    links = links[is_indexed]
    # With the index's stored biases, exact scoring is quicker too.
    top_answers = _find_exact_top(_with_index(exact, index), anchors, links, deadline)
    budget = _LEAST_BUDGET
    while budget <= max(_MOST_BUDGET_SHARE * graph.entities, _LEAST_BUDGET) and deadline.allows(INDEXING):
        candidate = _with_index(exact, replace(index, budget=budget))
        if _recalls_enough(candidate, anchors, links, top_answers):
            return candidate
        budget = int(_BUDGET_GROWTH * budget)
    return None


def _with_index(ranker: Ranker, index: IvfIndex) -> Ranker:
    assert ranker.context.precomputed is not None
    precomputed = replace(ranker.context.precomputed, ivf_index=index)
    return replace(ranker, context=replace(ranker.context, precomputed=precomputed))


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
        misses += int(np.count_nonzero(~np.isin(wanted, ranker.scores_by_index(anchor, link).entities)))
        if misses > allowed_misses:
            return False
    return True


def _build_index(ranker: Ranker, rng: np.random.Generator, deadline: Deadline) -> IvfIndex | None:
    """An index with the least budget, or None if the deadline passes first."""
    graph = ranker.graph
    spaces = list(ranker.retriever.candidate_vectors.values())
    vectors = spaces[0] if len(spaces) == 1 else np.hstack(spaces)
    clusters = _cluster(vectors, graph.degrees, rng, deadline)
    if clusters is None:
        return None
    members = np.argsort(clusters.of_entity, kind="stable")
    sizes = np.bincount(clusters.of_entity)
    starts = sizes.cumsum() - sizes
    radii = np.sqrt(np.bincount(clusters.of_entity, clusters.distances**2) / sizes / vectors.shape[1])

    links = _choose_indexed_links(ranker)
    row_of_link = np.full(graph.links, NOT_INDEXED)
    row_of_link[links] = np.arange(len(links))
    biases = np.empty((len(links), graph.entities), dtype=np.float32)
    most_biased = np.empty((len(links), min(_MOST_BIASED, graph.entities)), dtype=np.int64)
    log_masses = np.empty((len(links), len(sizes)), dtype=np.float32)
    highest_biases = np.empty_like(log_masses)

    def fill_row(row: int) -> bool:
        if not deadline.allows(INDEXING):
            return False
        biases[row] = ranker.retriever.biases(np.arange(graph.entities), links.item(row))
        most_biased[row] = np.argsort(-biases[row])[:_MOST_BIASED]
        highest_biases[row] = np.maximum.reduceat(biases[row, members], starts)
        powers = np.exp(biases[row] - highest_biases[row, clusters.of_entity])
        log_masses[row] = highest_biases[row] + np.log(np.bincount(clusters.of_entity, powers))
        return True

    if not all(in_parallel(fill_row, range(len(links)))):
        return None
    return IvfIndex(
        row_of_link=row_of_link,
        biases=biases,
        most_biased=most_biased,
        log_masses=log_masses,
        highest_biases=highest_biases,
        centroids=clusters.centroids,
        radii=radii.astype(np.float32),
        members=members,
        list_sizes=sizes,
        list_starts=starts,
        budget=_LEAST_BUDGET,
    )


def _choose_indexed_links(ranker: Ranker) -> Ids:
    """The ordinary links with facts. Where they are too many for a row each, those with the most questions."""
    graph = ranker.graph
    question_counts = ranker.context.statistics.answer_counts.questions * ~graph.link_is_higher_order
    most_links = max(_BIASES_PER_FACT * len(graph.facts), _FEWEST_BIASES) // graph.entities
    return np.argsort(-question_counts, kind="stable")[: min(most_links, np.count_nonzero(question_counts))]


def _cluster(vectors: Floats, degrees: Ids, rng: np.random.Generator, deadline: Deadline) -> _Clusters | None:
    """K-means on a sample, drawn by degree so that the likely answers get the smallest lists. None if out of time."""
    list_count = int(_LISTS_PER_ROOT * len(vectors) ** 0.5)
    sample = vectors[rng.choice(len(vectors), _SAMPLED_PER_LIST * list_count, p=(degrees + 1) / (degrees + 1).sum())]
    centroids = sample[:list_count].copy()
    for _ in range(_KMEANS_ROUNDS):
        if not deadline.allows(INDEXING):
            return None
        with warnings.catch_warnings(action="ignore"):  # of empty clusters
            centroids, _ = kmeans2(sample, centroids, iter=1, minit="matrix")

    nearest = np.empty(len(vectors), dtype=np.int64)
    distances = np.empty(len(vectors), dtype=np.float32)

    def assign(first: int) -> bool:
        if not deadline.allows(INDEXING):
            return False
        batch = slice(first, first + _ASSIGNED_AT_ONCE)
        nearest[batch], distances[batch] = vq(vectors[batch], centroids)
        return True

    if not all(in_parallel(assign, range(0, len(vectors), _ASSIGNED_AT_ONCE))):
        return None
    used, cluster_of_entity = np.unique(nearest, return_inverse=True)
    return _Clusters(centroids[used], cluster_of_entity, distances)
