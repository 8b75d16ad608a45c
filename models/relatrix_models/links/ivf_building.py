"""Building an IVF index: clustering the entities, and tabulating each link's biases."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import kmeans2, vq

from relatrix_models.data.graph import Floats, Ids
from relatrix_models.fitting.deadline import Deadline
from relatrix_models.fitting.threads import in_parallel
from relatrix_models.links.ivf_index import NOT_INDEXED, IvfIndex
from relatrix_models.links.ranker import Ranker

INDEXING = "indexing entities"  # the stage's name

_BIASES_PER_FACT = 16  # that the index may hold, so that it stays in proportion to the graph
_FEWEST_BIASES = 1 << 26
_MOST_BIASED = 128
_LISTS_PER_ROOT = 4  # times the square root of the number of entities
_SAMPLED_PER_LIST = 32
_KMEANS_ROUNDS = 6
_ASSIGNED_AT_ONCE = 8192


class _Clusters(NamedTuple):
    centroids: Floats  # none of an empty cluster
    of_entity: Ids
    distances: Floats  # of each entity from its centroid


def build_ivf_index(ranker: Ranker, budget: int, rng: np.random.Generator, deadline: Deadline) -> IvfIndex | None:
    """None if the deadline passes first."""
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
        budget=budget,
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
