"""An inverted-file (IVF) index: which entities are worth scoring, in a graph with too many to score them all.

The entities are clustered into *lists* by their vectors. A question probes the lists whose centroids suit it best.
All is plain arrays, so replicas share one mapped copy, and an extension leaves it as it is.
"""

from dataclasses import dataclass

import numpy as np

from relatrix_models.data.graph import Floats, Ids, spans
from relatrix_models.fitting.regression import log_sum_exp

NOT_INDEXED = -1

_USUAL_LISTS = 256  # so many of the best are enough for most questions, and spare sorting all


@dataclass(frozen=True, eq=False)
class IvfIndex:
    """A score is a query times the entity's vector, plus the entity's *bias* for the link, which no anchor changes."""

    row_of_link: Ids  # (links,): its row in the next four, or NOT_INDEXED for one that is always scored exactly
    biases: Floats  # (rows, entities)
    most_biased: Ids  # (rows, a few): the entities with the highest biases, which are always candidates
    log_masses: Floats  # (rows, lists): log Σ exp(bias) over the list
    highest_biases: Floats  # (rows, lists)
    centroids: Floats  # (lists, width)
    radii: Floats  # (lists,): the root mean square of a member's difference from the centroid, in one dimension
    members: Ids  # (entities,), list after list
    list_sizes: Ids
    list_starts: Ids
    budget: int  # how many entities a question takes from the lists

    def probe(self, query: Floats, link: int, stored_count: int) -> tuple[Ids, float]:
        """Candidates for a question with so many stored answers, and log Σ exp(score) over the rest, as estimated."""
        row = self.row_of_link[link]
        mean_products = self.centroids @ query
        deviations = self.radii * np.sqrt(query @ query)
        probed = self._choose_lists(mean_products + self.highest_biases[row] + deviations, self.budget + stored_count)
        _, positions = spans(self.list_starts[probed], self.list_sizes[probed])
        candidates = np.append(self.members[positions], self.most_biased[row])

        # A list's products are taken to be normal, so their exponentials have the mean of a log-normal, up to a bound.
        log_masses = mean_products + self.log_masses[row] + np.minimum(deviations**2 / 2, deviations)
        log_masses[probed] = -np.inf
        return candidates, log_sum_exp(log_masses)

    def _choose_lists(self, merits: Floats, wanted: int) -> Ids:
        """The best lists, until they hold ``wanted`` entities. At least one is always left over."""
        most_lists = len(merits) - 1
        usual_count = min(_USUAL_LISTS, most_lists)
        lists = np.argpartition(-merits, usual_count)[:usual_count]
        if self.list_sizes[lists].sum() < wanted:
            lists = np.arange(len(merits))
        lists = lists[np.argsort(-merits[lists], kind="stable")][:most_lists]
        return lists[: self.list_sizes[lists].cumsum().searchsorted(wanted) + 1]
