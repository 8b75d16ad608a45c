"""The nearest neighbours of dense vectors, by cosine: exact among few, and by an inverted file (IVF) among many."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from relatrix_models.data.graph import Floats, Ids, Mask
from relatrix_models.fitting.deadline import Deadline
from relatrix_models.fitting.threads import in_parallel, single_threaded_maths

NEIGHBOURS = 32  # kept for each vector; further ones would get almost no weight
COMPARING = "comparing texts"  # the stage

_PAIRS_AT_ONCE = 1 << 23  # 32 MB of cosines in each thread
_LIST_SIZE = 25_000  # vectors, on average; each is compared with about two lists, so the cost is linear
_LISTS_A_VECTOR = 2  # a vector near a border must be found from both sides of it
_KMEANS_SAMPLE = 10_000  # vectors, which is a thousand or more for each list


class Neighbours(NamedTuple):
    """Both are (vectors, NEIGHBOURS), the best first. A cosine of 0 means that there are no more."""

    ids: Ids
    cosines: Floats


def find_nearest(units: Floats, deadline: Deadline) -> Neighbours:
    """The neighbours of vectors of unit length. A zero vector has none, and nor do those left at the deadline."""
    neighbours = _no_neighbours(len(units))
    for queries, candidates in _inverted_lists(units, np.flatnonzero(units.any(axis=1))):
        _search(units, queries, candidates, neighbours, deadline)
    return neighbours


def update_nearest(units: Floats, earlier: Neighbours, changed: Mask) -> Neighbours:
    """The neighbours after some vectors have ``changed``. ``earlier`` is of the first so many, and the rest are new."""
    neighbours = _no_neighbours(len(units))
    neighbours.ids[: len(earlier.ids)] = earlier.ids
    neighbours.cosines[: len(earlier.ids)] = earlier.cosines
    neighbours.cosines[changed[:, None] | changed[neighbours.ids]] = 0

    is_nonzero = units.any(axis=1)
    new = np.flatnonzero(is_nonzero & changed)
    unchanged = np.flatnonzero(is_nonzero & ~changed)
    _search(units, new, np.flatnonzero(is_nonzero), neighbours, Deadline())
    _search(units, unchanged, new, neighbours, Deadline())
    return neighbours


def _no_neighbours(count: int) -> Neighbours:
    return Neighbours(np.zeros((count, NEIGHBOURS), np.int64), np.zeros((count, NEIGHBOURS), np.float32))


def _inverted_lists(units: Floats, ids: Ids) -> Iterator[tuple[Ids, Ids]]:
    """For each k-means cluster: the vectors that are nearest to its centre, and those that they are compared with."""
    list_count = len(ids) // _LIST_SIZE + 1
    if list_count <= _LISTS_A_VECTOR:
        yield ids, ids
        return
    from sklearn.cluster import KMeans  # slow to import, and few graphs have so many texts

    sample = np.random.default_rng(0).permutation(ids)[:_KMEANS_SAMPLE]
    with single_threaded_maths():  # threads would add up in any order
        distances = KMeans(list_count, n_init=1, random_state=0).fit(units[sample]).transform(units)[ids]
    nearest_lists = np.argsort(distances, axis=1)[:, :_LISTS_A_VECTOR]
    for number in range(list_count):
        yield ids[nearest_lists[:, 0] == number], ids[(nearest_lists == number).any(axis=1)]


def _search(units: Floats, queries: Ids, candidates: Ids, neighbours: Neighbours, deadline: Deadline) -> None:
    """Merge into each query's ``neighbours``, in place, the nearest of the ``candidates``, which are sorted."""
    if len(queries) and len(candidates):
        parts = np.array_split(queries, len(queries) * len(candidates) // _PAIRS_AT_ONCE + 1)
        # A search of one part is over in a moment, so even after the deadline a few texts get their neighbours.
        part_deadline = deadline if len(parts) > 1 else Deadline()
        in_parallel(partial(_search_part, units, candidates, units[candidates], neighbours, part_deadline), parts)


def _search_part(
    units: Floats, candidates: Ids, candidate_units: Floats, neighbours: Neighbours, deadline: Deadline, queries: Ids
) -> None:
    import torch  # whose partial sort is several times as fast as NumPy's

    if not deadline.allows(COMPARING):
        return
    torch.set_num_threads(1)
    cosines = units[queries] @ candidate_units.T
    own_columns = candidates.searchsorted(queries).clip(max=len(candidates) - 1)
    cosines[np.arange(len(queries)), own_columns] *= candidates[own_columns] != queries  # none is its own neighbour
    top = torch.from_numpy(cosines).topk(min(NEIGHBOURS, len(candidates)))

    merged_cosines = np.hstack([neighbours.cosines[queries], top.values.numpy()])
    merged_ids = np.hstack([neighbours.ids[queries], candidates[top.indices.numpy()]])
    best = np.argsort(-merged_cosines, axis=1, kind="stable")[:, :NEIGHBOURS]
    neighbours.cosines[queries] = np.take_along_axis(merged_cosines, best, axis=1)
    neighbours.ids[queries] = np.take_along_axis(merged_ids, best, axis=1)
