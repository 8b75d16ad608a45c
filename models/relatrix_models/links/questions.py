"""A batch of questions as signals read it, and the form of what they give back."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from relatrix_models.data.graph import Floats, Ids, spans
from relatrix_models.links.context import ScoringContext

_MOST_AVERAGED = 32
_SCANNED_FOR_A_SORTED, _SORTING_OVERHEAD = 100, 100  # both ways of gathering give the same sums


class Values(NamedTuple):
    """A signal's value for every candidate: the sum of whichever parts it has."""

    queries: Floats | None = None  # (questions, width), to be multiplied by each candidate's matrix
    dense: Floats | None = None  # (questions, entities)
    sparse: tuple[Ids, Floats] | None = None  # places in that matrix, flattened, and amounts; a place may repeat
    meanings: Floats | None = None  # as ``queries``, for each candidate's vector from the answer tower


class _Shared:
    """``cached_property`` without its lock, which in Python 3.11 is one for all instances.

    Under it, threads would take turns to walk, and one model that builds its indexes would stall every other.
    """

    def __init__(self, work: Callable[["Questions"], tuple[Ids, Any]]) -> None:
        self._work = work

    def __get__(self, asked: "Questions", owner: object = None) -> tuple[Ids, Any]:
        found = vars(asked)[self._work.__name__] = self._work(asked)
        return found


class Questions:
    """Some ordinary questions, with the work that several signals share."""

    def __init__(self, known: ScoringContext, anchors: Ids, links: Ids) -> None:
        self.known, self.anchors, self.links, self.entities = known, anchors, links, known.graph.entities

    @_Shared
    def paths(self) -> tuple[Ids, Floats]:
        return self.gathered(np.add, *self.known.rule_tree.walk(self.anchors, self.links))

    @_Shared
    def constants(self) -> tuple[Ids, Floats]:
        return self.known.constant_index.forwards(self.anchors, self.links)

    @_Shared
    def constants_backwards(self) -> tuple[Ids, Floats]:
        return self.known.constant_index.backwards(self.anchors, self.links)

    @_Shared
    def other_edges(self) -> tuple[Ids, Ids]:
        """The places that the anchor's other links lead to, and 1 for those that run against the one asked."""
        index = self.known.graph.neighbours
        rows, fans = index.lists_of(self.anchors)
        differences = index.links_of(fans) ^ self.links[rows]
        fans, edges = spans(index.list_starts[fans], index.list_sizes[fans] * (differences != 0))
        return rows[fans] * self.entities + index.edge_ends[edges], differences[fans] & 1

    @_Shared
    def stored(self) -> tuple[Ids, Ids]:
        """Some of each question's stored answers, as (position of the question, answer)."""
        index = self.known.graph.neighbours
        fans = index.find_lists(self.anchors, self.links)
        strides = (-(-index.list_sizes[fans] // _MOST_AVERAGED)).clip(1)
        rows, turns = spans(0 * fans, -(-index.list_sizes[fans] // strides))
        return rows, index.edge_ends[index.list_starts[fans][rows] + turns * strides[rows]]

    def gathered(self, how: np.ufunc, places: Ids, amounts: Floats) -> tuple[Ids, Floats]:
        """With each place once."""
        if len(self.links) * self.entities > _SCANNED_FOR_A_SORTED * (len(places) + _SORTING_OVERHEAD):
            return self.summed(places, amounts, how)
        totals = np.zeros(len(self.links) * self.entities, dtype=np.float32)
        how.at(totals, places, amounts)
        reached = (totals > 0).nonzero()[0]
        return reached, totals[reached]

    @staticmethod
    def summed(places: Ids, amounts: Floats, how: np.ufunc = np.add) -> tuple[Ids, Floats]:
        """As ``gathered``, by sorting, and for amounts of either sign."""
        bits = len(places).bit_length()
        keys = np.sort(places << bits | np.arange(len(places)))
        places, is_first = keys >> bits, np.ones(len(keys), dtype=bool)
        is_first[1:] = places[1:] != places[:-1]
        reached = places[is_first]
        totals = np.zeros(len(reached), dtype=np.float32)
        how.at(totals, is_first.cumsum() - 1, amounts[keys & ((1 << bits) - 1)])
        return reached, totals

    def means(self, table: Floats, rows: Ids, entities: Ids, scale: float = 1) -> Floats:
        """For each question, the mean of its entities' rows of ``table``. ``rows`` is ascending."""
        means = np.zeros((len(self.links), table.shape[1]), dtype=np.float32)
        ends = rows.searchsorted(np.arange(len(means) + 1)).tolist()
        for mean, first, last in zip(means, ends, ends[1:], strict=False):
            if last > first:
                mean[:] = np.add.reduce(table[entities[first:last]]) * (scale / (last - first))
        return means
