"""A batch of questions as signals read it, and the form of what they give back.

A *pair* is a question with a candidate, written as its index in a flattened (questions, entities) matrix.
"""

from collections.abc import Callable
from typing import Generic, Literal, NamedTuple, TypeVar

import numpy as np

from relatrix_models.data.direction import direction_of
from relatrix_models.data.graph import Floats, Ids, Mask, spans
from relatrix_models.links.context import ScoringContext

Result = TypeVar("Result")
# What a query vector is multiplied by: each candidate's flat matrix, or its vector from the answer tower.
Space = Literal["matrices", "text"]

_MOST_AVERAGED_ANSWERS = 32
# Sorting n pairs costs about as much as scanning this times (n + this) elements. Both ways give the same result.
_SORTING_COST = 100


class SparseValues(NamedTuple):
    pairs: Ids  # one may come several times, and then its amounts add up
    amounts: Floats

    def at(self, wanted: Ids) -> Floats:
        """The amount of each wanted pair, or 0. ``pairs`` must be distinct and ascending."""
        if not len(self.pairs):
            return np.zeros(wanted.shape, dtype=np.float32)
        positions = np.minimum(self.pairs.searchsorted(wanted), len(self.pairs) - 1)
        return np.where(self.pairs[positions] == wanted, self.amounts[positions], np.float32(0))


class SignalValues(NamedTuple):
    """A signal's value for every question and candidate: the sum of whichever parts it has."""

    queries: Floats | None = None  # (questions, width), to be multiplied by each candidate's vector in ``space``
    space: Space = "matrices"
    dense: Floats | None = None  # (questions, entities)
    sparse: SparseValues | None = None


class _unlocked_cached_property(Generic[Result]):
    """``cached_property`` without its lock, which in Python 3.11 is one for all instances.

    Under that lock, threads would take turns to walk, and one model that builds its indexes would stall every other.
    """

    def __init__(self, compute: Callable[["QuestionBatch"], Result]) -> None:
        self._compute = compute

    def __get__(self, batch: "QuestionBatch", owner: object = None) -> Result:
        result = self._compute(batch)
        vars(batch)[self._compute.__name__] = result
        return result


class QuestionBatch:
    """Some ordinary questions, with the work that several signals share."""

    def __init__(self, context: ScoringContext, anchors: Ids, links: Ids) -> None:
        self.context = context
        self.anchors = anchors
        self.links = links
        self.entity_count = context.graph.entities

    def __len__(self) -> int:
        return len(self.links)

    def pairs(self, rows: Ids, candidates: Ids) -> Ids:
        """The pairs of the questions at these positions with these candidates."""
        return rows * self.entity_count + candidates

    @_unlocked_cached_property
    def path_evidence(self) -> SparseValues:
        """The path rules' total evidence for each candidate that they reach."""
        return self.reduce_positive(np.add, *self.context.rule_trie.walk(self.anchors, self.links))

    @_unlocked_cached_property
    def constant_confidences(self) -> SparseValues:
        """The confidence of each rule that leads from a feature of the anchor to a candidate."""
        return SparseValues(*self.context.constant_matcher.forwards(self.anchors, self.links))

    @_unlocked_cached_property
    def backward_constant_confidences(self) -> SparseValues:
        """The confidence of each rule that leads from a feature of a candidate to the anchor."""
        return SparseValues(*self.context.constant_matcher.backwards(self.anchors, self.links))

    @_unlocked_cached_property
    def other_edges(self) -> tuple[Ids, Mask]:
        """A pair for each edge of the anchor by another link, and whether it runs against the direction asked."""
        adjacency = self.context.graph.neighbours
        rows, lists = adjacency.lists_of(self.anchors)
        their_links = adjacency.links_of(lists)
        asked_links = self.links[rows]
        list_of_edge, edges = spans(
            adjacency.list_starts[lists], adjacency.list_sizes[lists] * (their_links != asked_links)
        )
        runs_against = direction_of(their_links) != direction_of(asked_links)
        return self.pairs(rows[list_of_edge], adjacency.edge_ends[edges]), runs_against[list_of_edge]

    @_unlocked_cached_property
    def sampled_answers(self) -> tuple[Ids, Ids]:
        """An evenly spaced sample of each question's stored answers, as (position of the question, answer)."""
        adjacency = self.context.graph.neighbours
        lists = adjacency.find_lists(self.anchors, self.links)
        sizes = adjacency.list_sizes[lists]
        strides = _divide_rounding_up(sizes, _MOST_AVERAGED_ANSWERS).clip(1)
        rows, steps = spans(np.zeros_like(lists), _divide_rounding_up(sizes, strides))
        return rows, adjacency.edge_ends[adjacency.list_starts[lists][rows] + steps * strides[rows]]

    def reduce_positive(self, how: np.ufunc, pairs: Ids, amounts: Floats) -> SparseValues:
        """As ``reduce_pairs``, for amounts that are never negative. It is quicker where the pairs are many."""
        pair_count = len(self) * self.entity_count
        if pair_count > _SORTING_COST * (len(pairs) + _SORTING_COST):
            return reduce_pairs(how, pairs, amounts)
        totals = np.zeros(pair_count, dtype=np.float32)
        how.at(totals, pairs, amounts)
        reached = (totals > 0).nonzero()[0]
        return SparseValues(reached, totals[reached])

    def average_vectors(self, vectors: Floats, rows: Ids, entities: Ids, scale: float = 1) -> Floats:
        """For each question, ``scale`` times the mean vector of its entities. ``rows``, their questions, ascend."""
        means = np.zeros((len(self), vectors.shape[1]), dtype=np.float32)
        bounds = rows.searchsorted(np.arange(len(self) + 1)).tolist()
        for row in range(len(self)):
            if members := bounds[row + 1] - bounds[row]:
                means[row] = np.add.reduce(vectors[entities[bounds[row] : bounds[row + 1]]]) * (scale / members)
        return means


def reduce_pairs(how: np.ufunc, pairs: Ids, amounts: Floats) -> SparseValues:
    """Each pair once, ascending, with its amounts combined by ``how``, starting from zero."""
    # Sorting keys that end in their position is several times as fast as a stable ``argsort``.
    position_bits = len(pairs).bit_length()
    keys = np.sort(pairs << position_bits | np.arange(len(pairs)))
    sorted_pairs = keys >> position_bits
    order = keys & ((1 << position_bits) - 1)
    is_first = np.ones(len(keys), dtype=bool)
    is_first[1:] = sorted_pairs[1:] != sorted_pairs[:-1]
    distinct_pairs = sorted_pairs[is_first]
    totals = np.zeros(len(distinct_pairs), dtype=np.float32)
    how.at(totals, is_first.cumsum() - 1, amounts[order])
    return SparseValues(distinct_pairs, totals)


def _divide_rounding_up(dividends: Ids, divisors: Ids | int) -> Ids:
    return -(-dividends // divisors)
