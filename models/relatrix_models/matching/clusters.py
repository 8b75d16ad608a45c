"""From the probabilities of pairs to groups that are each one thing."""

import heapq
from collections import defaultdict

import numpy as np
from scipy.sparse import coo_array, csgraph

from relatrix_models.data.graph import Doubles, Ids, Mask, unpack


def components(count: int, left: Ids, right: Ids) -> Ids:
    joined = coo_array((np.ones(len(left), dtype=bool), (left, right)), shape=(count, count))
    return np.asarray(csgraph.connected_components(joined, directed=False)[1], dtype=np.int64)


def cluster(groups: Ids, apart: Ids, keys: Ids, chances: Doubles, least: float, one_each: bool) -> Ids:
    """Each record's cluster, by average linkage: two join if the pairs between them are likely enough *on average*.

    So one pair does not chain two clusters. ``groups`` are joined from the start, and those whose keys are in ``apart``
    never. With ``one_each``, only single records are joined.
    """
    left, right = (groups[end] for end in unpack(keys))
    likely: Mask = (chances >= least) & (chances > 0) & (left != right)
    islands = components(len(groups), left[likely], right[likely])
    kept = (islands[left] == islands[right]) & (left != right)
    between: dict[int, dict[int, tuple[float, int]]] = defaultdict(dict)

    def add(one: int, other: int, total: float, pairs: int) -> None:
        before = between[one].get(other, (0.0, 0))
        between[one][other] = between[other][one] = (before[0] + total, before[1] + pairs)

    def offer(one: int, other: int) -> None:
        total, pairs = between[one][other]
        if total > 0 and total / pairs >= least:
            heapq.heappush(best, (-total / pairs, one, other))

    for one, other, chance in zip(left[kept].tolist(), right[kept].tolist(), chances[kept].tolist(), strict=True):
        add(one, other, chance, 1)
    for one, other in zip(*(end.tolist() for end in unpack(apart)), strict=True):
        add(one, other, -np.inf, 1)
    best: list[tuple[float, int, int]] = []
    for one, other in zip(left[likely].tolist(), right[likely].tolist(), strict=True):
        offer(one, other)

    joins, sizes = [], np.bincount(groups, minlength=len(groups)).tolist()
    while best:
        mean, one, other = heapq.heappop(best)
        total, pairs = between[one].get(other, (0.0, 1))
        if -total / pairs != mean or (one_each and sizes[one] + sizes[other] > 2):
            continue
        one, other = (one, other) if len(between[one]) >= len(between[other]) else (other, one)
        joins.append((one, other))
        sizes[one] += sizes[other]
        for third, link in between.pop(other).items():
            del between[third][other]
            if third != one:
                add(one, third, *link)
                offer(one, third)
    return components(len(groups), *np.array(joins, dtype=np.int64).reshape(-1, 2).T)[groups]
