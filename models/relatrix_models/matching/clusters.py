"""The clustering step: from the probabilities of pairs to groups that are each one thing."""

import numpy as np

from relatrix_models.data.graph import Doubles, Ids, Mask, unpack
from relatrix_models.fitting.regression import Numbers, sigmoid
from relatrix_models.matching.rivals import logit, pair_keys

# One pair's log-odds count only so far. A low one often means no more than that two records have different blanks.
_MOST_FOR = 8.0
_MOST_AGAINST = 4.0


def connected_components(count: int, left: Ids, right: Ids) -> Ids:
    """For each of ``count`` nodes, the lowest node that these edges connect it to."""
    lowest = np.arange(count)
    while len(left):
        np.minimum.at(lowest, np.maximum(left, right), np.minimum(left, right))
        while not np.array_equal(lowest[lowest], lowest):
            lowest = lowest[lowest]
        is_open = lowest[left] != lowest[right]
        left = lowest[left[is_open]]
        right = lowest[right[is_open]]
    return lowest


def cluster(groups: Ids, apart: Ids, keys: Ids, probabilities: Doubles, min_probability: float) -> Ids:
    """Each record's cluster, by average linkage: two join if the log-odds between them are high enough *on average*.

    So one pair does not chain two clusters. Each record starts in one of ``groups``, whose ids are below the number of
    records. Two groups whose key is in ``apart`` are never joined.
    """
    margins = (logit(probabilities) - logit(np.array(min_probability))).clip(-_MOST_AGAINST, _MOST_FOR)
    margins[probabilities == 0] = -_MOST_AGAINST
    left, right = unpack(keys)
    edges = np.concatenate([pair_keys(groups[left], groups[right]), apart])
    totals = np.concatenate([margins, np.full(len(apart), -np.inf)])
    counts: Numbers = np.ones(len(edges))
    clusters = groups
    while len(edges):
        left, right = unpack(edges)
        is_likely = totals >= 0
        islands = connected_components(len(groups), left[is_likely], right[is_likely])
        is_open = (islands[left] == islands[right]) & (left != right)
        edges, edge_ids = np.unique(edges[is_open], return_inverse=True)
        totals = np.bincount(edge_ids, totals[is_open], len(edges))
        counts = np.bincount(edge_ids, counts[is_open], len(edges))

        left, right = unpack(edges)
        is_disputed = np.zeros(len(groups), dtype=bool)
        is_disputed[islands[left[totals < 0]]] = True
        joins = (totals >= 0) & (~is_disputed[islands[left]] | _are_best_for_both(left, right, totals / counts))
        joined = connected_components(len(groups), left[joins], right[joins])
        clusters = joined[clusters]
        edges = pair_keys(joined[left], joined[right])
    return clusters


def _are_best_for_both(left: Ids, right: Ids, scores: Doubles) -> Mask:
    """Which edges are the best of both their ends. Ties are broken by a hash, so that many can join at once."""
    tie_breaks = (left * 2654435761 + right * 40503) % 65521
    ranks = np.empty(len(scores), dtype=np.int64)
    ranks[np.lexsort([tie_breaks, scores])] = np.arange(len(scores))
    best = np.zeros(right.max(initial=0) + 1, dtype=np.int64)
    np.maximum.at(best, left, ranks)
    np.maximum.at(best, right, ranks)
    return np.asarray((ranks == best[left]) & (ranks == best[right]))


def number_in_order(labels: Ids) -> Ids:
    """The same groups, numbered from 0 in the order of their first members."""
    _, first_members, ids = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_members))[ids]


def linkage_probabilities(clusters: Ids, keys: Ids, probabilities: Doubles) -> Doubles:
    """For each pair, the probability that its two clusters are one thing, from their pairs' mean log-odds."""
    left, right = unpack(keys)
    _, links, counts = np.unique(pair_keys(clusters[left], clusters[right]), return_inverse=True, return_counts=True)
    totals = np.bincount(links, logit(probabilities).clip(-_MOST_AGAINST, _MOST_FOR))
    return sigmoid(totals / counts)[links]


def mean_probabilities(clusters: Ids, keys: Ids, probabilities: Doubles) -> Doubles:
    """For each cluster, the mean over those of its pairs that were compared, or NaN if there are none."""
    left, right = unpack(keys)
    is_within = clusters[left] == clusters[right]
    count = clusters.max(initial=-1) + 1
    totals = np.bincount(clusters[left[is_within]], probabilities[is_within], count)
    pairs = np.bincount(clusters[left[is_within]], minlength=count)
    return np.where(pairs > 0, totals / np.maximum(pairs, 1), np.nan)
