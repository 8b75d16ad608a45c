"""For each text, the others that are most like it."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from relatrix_models.data.graph import Floats, Ids, Mask
from relatrix_models.fitting.threads import in_parallel

NEAREST = 32
_PAIRS_AT_ONCE = 1 << 23
_CELL = 25_000  # texts. Each is compared with those of two cells, so up to twice this many the search is exact.
MOST_COMPARED = 2 * _CELL


def find_nearest(units: Floats, fresh: Mask, earlier: tuple[Ids, Floats] | None = None) -> tuple[Ids, Floats]:
    """(entities, NEAREST) twice: who they are and their cosines, the best first. A cosine of 0 is an empty place.

    ``earlier`` still holds between the first so many entities, but for the ``fresh`` ones.
    """
    found, likeness = np.zeros((len(units), NEAREST), np.int64), np.zeros((len(units), NEAREST), np.float32)
    has_text = units.any(axis=1)
    if earlier is None:
        searches = list(_cells(units, np.flatnonzero(has_text)))
    else:
        found[: len(earlier[0])], likeness[: len(earlier[0])] = earlier
        likeness[fresh[:, None] | fresh[found]] = 0
        new, old, everyone = (np.flatnonzero(has_text & some) for some in (fresh, ~fresh, True))
        searches = [(new, everyone), (old, new)]

    def merge(others: Ids, table: Floats, rows: Ids) -> None:
        import torch  # whose partial sort is several times as fast as NumPy's

        torch.set_num_threads(1)
        cosines = units[rows] @ table.T
        own = others.searchsorted(rows).clip(max=len(others) - 1)
        cosines[np.arange(len(rows)), own] *= others[own] != rows
        values, places = (part.numpy() for part in torch.from_numpy(cosines).topk(min(NEAREST, len(others))))
        values, ids = np.hstack([likeness[rows], values]), np.hstack([found[rows], others[places]])
        best = np.argsort(-values, axis=1, kind="stable")[:, :NEAREST]
        found[rows], likeness[rows] = (np.take_along_axis(some, best, axis=1) for some in (ids, values))

    for rows, others in searches:
        if len(rows) and len(others):
            parts = np.array_split(rows, len(rows) * len(others) // _PAIRS_AT_ONCE + 1)
            in_parallel(partial(merge, others, units[others]), parts)
    return found, likeness


def _cells(units: Floats, texts: Ids) -> Iterator[tuple[Ids, Ids]]:
    """Who asks, and who is searched."""
    if (count := len(texts) // _CELL + 1) <= 2:
        yield texts, texts
        return
    # The leading dimensions are principal components, so cells along them have about the same size.
    closest = np.argsort(-np.hstack([units[texts, : -(-count // 2)], -units[texts, : count // 2]]), axis=1)[:, :2]
    yield from ((texts[closest[:, 0] == cell], texts[(closest == cell).any(axis=1)]) for cell in range(count))
