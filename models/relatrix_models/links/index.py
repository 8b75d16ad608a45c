"""Which entities are worth scoring for a question, in a graph with too many to score them all.

The entities are grouped into *cells* by their matrices. A question takes the cells whose centres suit it best. All is
plain arrays, so replicas share one mapped copy, and an extension leaves it as it is.
"""

from dataclasses import dataclass

import numpy as np

from relatrix_models.data.graph import Floats, Ids, spans

_USUAL_CELLS = 256  # so many of the best are enough for most questions, and spare sorting all


@dataclass(frozen=True, eq=False)
class Index:
    """The fields' names are part of the stored format. A link's *term* is what an entity gets whatever the anchor."""

    rows: Ids  # (links,): each link's row in the tables below, or -1 for one that is always scored exactly
    terms: Floats  # (rows, entities)
    favourites: Ids  # (rows, a few): the entities with the highest terms
    masses: Floats  # (rows, cells): log Σ exp(term) over the cell
    peaks: Floats  # (rows, cells): the highest term in the cell
    centres: Floats  # (cells, width)
    spreads: Floats  # (cells,): the root mean square of a member's difference from the centre, in one weight
    members: Ids  # (entities,), cell by cell
    sizes: Ids  # (cells,)
    starts: Ids
    budget: Ids  # (1,): how many entities a question takes from cells

    def candidates(self, query: Floats, link: int, stored: int) -> tuple[Ids, float]:
        """Enough entities beside so many stored answers, and log Σ exp(score) over the other cells, as estimated."""
        row, means = self.rows[link], self.centres @ query
        deviations = self.spreads * np.sqrt(query @ query)
        merits = means + self.peaks[row] + deviations
        most = min(_USUAL_CELLS, len(merits) - 1)
        best = np.argpartition(-merits, most)[:most]
        best = best if self.sizes[best].sum() >= self.budget[0] + stored else np.arange(len(merits))
        best = best[np.argsort(-merits[best], kind="stable")][: len(merits) - 1]
        best = best[: self.sizes[best].cumsum().searchsorted(self.budget[0] + stored) + 1]
        rest = means + self.masses[row] + np.minimum(deviations**2 / 2, deviations)
        rest[best] = -np.inf
        found = self.members[spans(self.starts[best], self.sizes[best])[1]]
        return np.append(found, self.favourites[row]), (top := rest.max()) + np.log(np.exp(rest - top).sum())
