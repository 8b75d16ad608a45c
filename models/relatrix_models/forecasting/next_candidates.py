"""For `next`: a shortlist of items for each entity at a moment, and the features by which it is ranked.

An item is whatever the followed link leads to, such as a product. The shortlist has the entity's own items, those that
go with them, and those that are popular now. Everything is counted from the events up to the moment.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from relatrix_models.data import Doubles, Floats, Ids, Mask
from relatrix_models.forecasting.history import History, divide
from relatrix_models.forecasting.paths import follow
from relatrix_models.forecasting.streams import Stream
from relatrix_models.forecasting.summaries import HALF_LIVES

_OWN_CANDIDATES = 100
_RELATED_CANDIDATES = 50
_POPULAR_CANDIDATES = 30
_MOST_RELATED_ITEMS = 2_000  # relating items inverts a matrix of this size, in under a second
_MOST_RELATING_PAIRS = 1_000_000
_L2_PENALTY_SHARE = 4.0  # of the mean diagonal of the Gram matrix, so that it grows with the data


class Visits(NamedTuple):
    """Each day on which an entity had an event with an item, once. They are a stream whose rows are items."""

    stream: Stream
    item_count: int

    @classmethod
    def from_history(cls, history: History) -> "Visits":
        events = history.counted
        positions, items = follow(history.database, history.target.to_items, events.rows)
        owners, times = events.owners[positions], events.times[positions]
        order = np.lexsort((times, items, owners))
        changes = [np.diff(values[order], prepend=np.nan) != 0 for values in (owners, items, times // 1)]
        firsts = np.sort(order[np.logical_or.reduce(changes)])
        return cls(Stream(owners[firsts], times[firsts], items[firsts]), len(history.database[history.target.items]))


class Shortlist(NamedTuple):
    """Pairs of an entity's position in the request and an item, in the order of the positions."""

    positions: Ids
    items: Ids
    matrix: Doubles  # (pairs, features)
    times_had: Doubles  # on how many days the entity has had the item
    days_since_had: Doubles  # NaN if it never has
    is_related: Mask  # whether the item was shortlisted since it goes with the entity's own


class Market:
    """What all entities' events up to a moment say of the items."""

    def __init__(self, visits: Visits, moment: float, days: float) -> None:
        self.moment = moment
        self._days = days
        self._item_count = visits.item_count
        self._stream = visits.stream.take(np.flatnonzero(visits.stream.times <= moment))
        ages = (moment - self._stream.times) / days
        items = self._stream.rows
        self._popularity = np.array([self._per_item(items, np.exp2(-ages / half)) for half in (0.25, *HALF_LIVES)])
        self._popular = _top(self._popularity[1], _POPULAR_CANDIDATES)

    def _per_item(self, items: Ids, weights: Doubles) -> Doubles:
        return np.bincount(items, weights, self._item_count).astype(np.float64)

    @cached_property
    def _item_features(self) -> Doubles:
        """(items, features). Popularity is a share of all events, so that it means the same in a busy season."""
        stream = self._stream
        shares = divide(self._popularity, self._popularity.sum(axis=1, keepdims=True))
        first, last = np.full(self._item_count, np.inf), np.full(self._item_count, -np.inf)
        np.minimum.at(first, stream.rows, stream.times)
        np.maximum.at(last, stream.rows, stream.times)
        pair_items = np.unique(stream.owners * self._item_count + stream.rows) % self._item_count
        entity_counts = self._per_item(pair_items, np.ones(len(pair_items)))
        repeats = (self._popularity[-1] + 1) / (entity_counts + 1)
        trends = [divide(shares[0], shares[2]), divide(shares[1], shares[3])]
        return np.column_stack([*shares, *trends, repeats, self.moment - first, self.moment - last])

    @cached_property
    def _relations(self) -> tuple[Ids, Floats]:
        """The most popular items, and how well each predicts each other, by EASE (Steck, 2019)."""
        items = _top(self._popularity[2], _MOST_RELATED_ITEMS)
        latest = np.sort(np.argsort(-self._stream.times, kind="stable")[:_MOST_RELATING_PAIRS])
        had = self._interest(self._stream.take(latest), self._stream.owners[latest], None)[:, items]
        gram = (had.T @ had).toarray().astype(np.float32)
        np.fill_diagonal(gram, gram.diagonal() + _L2_PENALTY_SHARE * gram.diagonal().sum() / max(len(items), 1) + 1)
        inverse = np.linalg.inv(gram)
        weights = -inverse / inverse.diagonal()
        np.fill_diagonal(weights, 0)
        return items, weights.astype(np.float32)

    def _interest(self, events: Stream, rows: Ids, row_count: int | None) -> sparse.csr_array:
        """(rows, items): a decayed count that is damped, so that one habit does not drown the rest."""
        weights = np.exp2((events.times - self.moment) / (HALF_LIVES[2] * self._days))
        shape = (rows.max(initial=0) + 1 if row_count is None else row_count, self._item_count)
        return sparse.csr_array((weights.astype(np.float32), (rows, events.rows)), shape).sqrt()

    def shortlist(self, entities: Ids) -> Shortlist:
        """For a few hundred entities at a time, since it holds a score for each of them and each related item."""
        count, days = len(entities), self._days
        positions, found = self._stream.between(entities, np.full(count, -np.inf), np.full(count, self.moment))
        events = self._stream.take(found)
        interest = self._interest(events, positions, count)
        related_items, weights = self._relations
        related = interest[:, related_items] @ weights

        own_pairs = positions * self._item_count + events.rows
        best_related = related_items[np.argsort(-related, axis=1, kind="stable")[:, :_RELATED_CANDIDATES]]
        related_pairs = (np.arange(count)[:, None] * self._item_count + best_related)[np.diff(interest.indptr) > 0]
        popular_pairs = np.arange(count)[:, None] * self._item_count + self._popular
        pairs = np.unique(np.concatenate([self._top_own(interest), related_pairs.ravel(), popular_pairs.ravel()]))
        rows, items = np.divmod(pairs, self._item_count)

        pair_of_event = pairs.searchsorted(own_pairs)
        is_listed = pairs.take(pair_of_event, mode="clip") == own_pairs
        ages = self.moment - events.times
        listed_pairs, listed_ages = pair_of_event[is_listed], ages[is_listed]
        counts = [np.bincount(listed_pairs, np.exp2(-listed_ages / (half * days)), len(pairs)) for half in HALF_LIVES]
        since_last, since_first = _extremes(listed_pairs, listed_ages, len(pairs))
        gaps = divide(since_first - since_last, counts[-1] - 1)

        starts_a_day = (np.diff(positions, prepend=-1) != 0) | (np.diff(events.times // 1, prepend=np.nan) != 0)
        active_days = [np.bincount(positions, starts_a_day * np.exp2(-ages / (h * days)), count) for h in HALF_LIVES]
        entity_last, _ = _extremes(positions, ages, count)
        sizes = np.bincount(positions, minlength=count).astype(np.float64)
        distinct = np.diff(interest.indptr).astype(np.float64)
        of_entity = [
            entity_last,
            active_days[1],
            active_days[-1],
            divide(sizes, active_days[-1]),
            divide(sizes, distinct),
        ]

        place_of = np.full(self._item_count, -1)
        place_of[related_items] = np.arange(len(related_items))
        relatedness = np.where(place_of[items] >= 0, related[rows, place_of[items]], np.nan)
        columns = [
            *counts,
            *(divide(own, days_active[rows]) for own, days_active in zip(counts, active_days, strict=True)),
            since_last,
            since_last - entity_last[rows],
            gaps,
            divide(since_last, gaps),
            relatedness,
            divide(relatedness, related.max(axis=1, initial=0).astype(np.float64)[rows]),
            *(values[rows] for values in of_entity),
        ]
        matrix = np.column_stack([*columns, self._item_features[items]]).astype(np.float32).astype(np.float64)
        return Shortlist(rows, items, matrix, counts[-1].astype(np.float64), since_last, np.isin(pairs, related_pairs))

    def _top_own(self, interest: sparse.csr_array) -> Ids:
        """The pairs of each entity and the items that it has had most."""
        entries = interest.tocoo()
        order = np.lexsort((-entries.data, entries.row))
        rows, items = entries.row[order].astype(np.int64), entries.col[order]
        ranks = np.arange(len(rows)) - rows.searchsorted(rows)
        return np.asarray((rows * self._item_count + items)[ranks < _OWN_CANDIDATES])


def _top(scores: Doubles, most: int) -> Ids:
    """The positions of the highest scores above zero, in ascending order."""
    best = np.argsort(-scores, kind="stable")[:most]
    return np.sort(best[scores[best] > 0])


def _extremes(groups: Ids, values: Doubles, count: int) -> tuple[Doubles, Doubles]:
    """The least and the greatest value of each group, or NaN."""
    least, greatest = np.full(count, np.nan), np.full(count, np.nan)
    np.fmin.at(least, groups, values)
    np.fmax.at(greatest, groups, values)
    return least, greatest
