"""Target encoding: the mean of the predicted column over the rows that share a *key* with a row.

A key is a value, a word or a linked entity. A row must not see its own label, and a model must not learn from the
rows that it is validated on. So whole parts of the rows are hidden from each row. Leaving out just the row itself
would not do: within a group, that mean falls as the row's own value rises, and trees find it.
"""

from dataclasses import dataclass

import numpy as np

from relatrix_models.data.graph import Doubles, Ids, Mask
from relatrix_models.tables.prediction.feature_store import FeatureStore
from relatrix_models.tables.prediction.features import Feature
from relatrix_models.tables.prediction.multimap import Multimap, Pairs
from relatrix_models.tables.prediction.query_rows import QueryRows, StoredRows
from relatrix_models.tables.prediction.target import NO_PART, PART_COUNT, Target

# Stored predictors were trained with these, so they cannot change.
_PRIOR_SCATTER = 2  # a key's variance starts from this many rows' worth of the overall variance
_VARIANCE_FLOOR = 0.05  # bounds the weight of a key whose rows all agree


def hide_own_fold(fold_count: int) -> Mask:
    """For predicting. ``hidden[p, q]`` says that part q is hidden from a row of part p. NO_PART's row is the last."""
    folds = np.arange(PART_COUNT) % fold_count
    return np.vstack([folds[:, None] == folds, np.zeros(PART_COUNT, dtype=bool)])


def hide_fold_and_own_part(fold: int, fold_count: int) -> Mask:
    """For training the models that hold out ``fold``. It has the form of ``hide_own_fold``."""
    in_fold = np.arange(PART_COUNT) % fold_count == fold
    return np.asarray(np.eye(PART_COUNT + 1, PART_COUNT, dtype=bool) | in_fold)


def read_keys(rows: QueryRows, feature: Feature) -> Pairs:
    """The distinct keys that each row looks up."""
    if feature.kind == "same_meaning":
        return rows.similar_texts()
    if feature.attribute is not None:
        if feature.kind == "same_words":
            return rows.words(feature.attribute, feature.token_pattern)
        return rows.stored_levels(feature.attribute)
    keys = rows.neighbours(feature.path[0])
    for link in feature.path[1:]:
        keys = rows.store.neighbours(link).follow(keys).distinct()
    return keys


def read_member_keys(rows: StoredRows, feature: Feature) -> Pairs:
    """The keys under which each row's own label is counted. Where a row looks up other rows, a row is its own key."""
    if feature.kind in ("linked", "same_meaning"):
        return Pairs(np.arange(len(rows)), rows.entities)
    return read_keys(rows, feature)


def encode_target(
    rows: QueryRows, target: Target, feature: Feature, parts: Ids, hidden: Mask, prior: Doubles
) -> tuple[Doubles, Doubles]:
    """(rows, len(prior)) of mean labels or class shares, shrunk towards ``prior``; and how many labels each row saw.

    ``parts`` has each row's part, and ``hidden`` is as ``hide_own_fold`` gives it. Classes beyond the length of
    ``prior`` count as its last.
    """
    store = rows.store
    statistics = store.cached((target, feature), lambda: _LabelStatistics.collect(store, target, feature))
    keys = read_keys(rows, feature)

    # Rows of one part see the same labels under a key, so each such *query* is worked out once.
    packed = keys.items * len(hidden) + parts[keys.rows] % len(hidden)
    queries, query_of_pair = np.unique(packed, return_inverse=True)
    query_keys, query_parts = np.divmod(queries, len(hidden))
    sums, counts, squares = statistics.total(query_keys, hidden[query_parts], len(prior))

    # A key whose rows agree counts for more than one whose rows differ as much as any do.
    overall_variance = 1.0 if target.scale else max(1 - float(prior @ prior), 1e-6)
    scatter = np.maximum(squares - np.square(sums).sum(axis=1) / np.maximum(counts, 1), 0)
    variance = (scatter / overall_variance + _PRIOR_SCATTER) / (counts + 1)
    weights = (counts > 0) / np.square(_VARIANCE_FLOOR + variance)
    weighted_shifts = (sums - counts[:, None] * prior) * (weights / (counts + 1))[:, None]

    totals = keys.sum_by_row(np.column_stack([weighted_shifts, weights, counts])[query_of_pair], len(rows))
    return prior + totals[:, :-2] / np.maximum(totals[:, -2:-1], 1e-9), totals[:, -1]


@dataclass(frozen=True, eq=False)
class _LabelStatistics:
    """The stored labels, summed into one entry for each key, part and class. A number has one class."""

    entries_of_key: Multimap
    parts: Ids
    classes: Ids
    counts: Doubles
    sums: Doubles  # a category's label counts as 1
    squares: Doubles

    @classmethod
    def collect(cls, store: FeatureStore, target: Target, feature: Feature) -> "_LabelStatistics":
        members = StoredRows(store, store.columns[target.name].entities)
        members = members.take(np.flatnonzero(target.read_parts(members) != NO_PART))
        keys = read_member_keys(members, feature)
        parts = target.read_parts(members)[keys.rows]
        labels = target.winsorize(target.read_labels(members))[keys.rows]
        if target.scale is None:
            classes = labels.astype(np.int64)
            amounts = np.ones(len(labels))
        else:
            classes = np.zeros(len(labels), dtype=np.int64)
            amounts = labels

        shape = (keys.items.max(initial=0) + 1, PART_COUNT, len(target.classes) + 1)
        packed = np.ravel_multi_index((keys.items, parts, classes), shape)
        entries, entry_of_label = np.unique(packed, return_inverse=True)
        entry_keys, entry_parts, entry_classes = np.unravel_index(entries, shape)
        return cls(
            Multimap(np.ascontiguousarray(entry_keys), np.arange(len(entries))),
            entry_parts,
            entry_classes,
            counts=np.bincount(entry_of_label).astype(np.float64),
            sums=np.bincount(entry_of_label, amounts).astype(np.float64),
            squares=np.bincount(entry_of_label, amounts**2).astype(np.float64),
        )

    def total(self, keys: Ids, hidden: Mask, class_count: int) -> tuple[Doubles, Doubles, Doubles]:
        """For each key, without its row of ``hidden`` parts: each class's sum, the count, and the sum of squares."""
        queries, entries = self.entries_of_key.lookup(keys)
        is_visible = ~hidden[queries, self.parts[entries]]
        queries = queries[is_visible]
        entries = entries[is_visible]
        slots = queries * class_count + np.minimum(self.classes[entries], class_count - 1)
        sums = np.bincount(slots, self.sums[entries], len(keys) * class_count).reshape(len(keys), class_count)
        counts = np.bincount(queries, self.counts[entries], len(keys))
        squares = np.bincount(queries, self.squares[entries], len(keys))
        return sums.astype(np.float64), counts.astype(np.float64), squares.astype(np.float64)
