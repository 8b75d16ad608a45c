"""Duplicates within one table, and matches between two."""

import numpy as np

from relatrix_models.data.graph import Doubles, Ids, Mask, unpack
from relatrix_models.data.table import Table
from relatrix_models.fitting.control import Control
from relatrix_models.matching.clusters import cluster, linkage_probabilities, mean_probabilities, number_in_order
from relatrix_models.matching.decisions import Decisions
from relatrix_models.matching.record_pairs import RecordPairs, pairs_between_tables, pairs_in_table
from relatrix_models.matching.records.alignment import read_shared_fields
from relatrix_models.matching.records.fields import compared_columns, read_fields
from relatrix_models.matching.results import (
    ColumnEvidence,
    Deduplication,
    Explain,
    MatchingWarning,
    RowPairs,
    TableMatches,
    agreement_of,
)
from relatrix_models.matching.rivals import are_best_matches, pair_keys

_WORTH_CHECKING = 0.1
_NO_PAIRS = RowPairs(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
_NOTHING_TO_COMPARE = MatchingWarning("nothing_to_compare", "No column has values by which the rows can be compared.")


def deduplicate(table: Table, *, min_probability: float = 0.5, control: Control | None = None) -> Deduplication:
    """Group the rows that stand for one thing. The key says nothing, unless it reads as words."""
    fields = read_fields([column] for column in compared_columns(table))
    if not fields:
        alone = np.arange(len(table))
        return Deduplication(alone, np.full(len(table), np.nan), _NO_PAIRS, (_NOTHING_TO_COMPARE,), _explain_nothing)

    undecided = Decisions.none(len(table))
    found = pairs_in_table(fields, undecided, control or Control())
    keys, probabilities = found.keys, found.probabilities
    clusters = number_in_order(cluster(undecided.groups, undecided.apart, keys, probabilities, min_probability))
    return Deduplication(
        clusters=clusters,
        probabilities=mean_probabilities(clusters, keys, probabilities),
        to_check=_clusters_to_check(clusters, keys, probabilities),
        warnings=_warn_of_equal_rows(found, clusters) + _warn_of_events(found),
        explain=_explainer(found, right_start=0),
    )


def match_tables(
    left: Table,
    right: Table,
    *,
    many: bool | None = None,
    min_probability: float = 0.5,
    control: Control | None = None,
) -> TableMatches:
    """Pair the rows of two tables, whose columns may have different names and orders.

    With ``many`` true, the left table may list a thing many times. With false, each lists a thing once. With None,
    the rows decide whether either repeats things.
    """
    fields = read_shared_fields(compared_columns(left), compared_columns(right))
    if not fields:
        return TableMatches(_NO_PAIRS, _NO_PAIRS, bool(many), False, (_NOTHING_TO_COMPARE,), _explain_nothing)

    undecided = Decisions.none(len(left) + len(right))
    repeats = many, False if many is False else None
    found = pairs_between_tables(fields, len(left), repeats, undecided, control or Control())
    assert found.sources is not None
    left_rows, right_rows = unpack(found.keys)
    right_rows = right_rows - len(left)
    is_match = found.probabilities >= min_probability
    is_match &= (found.probabilities > 0.5) | are_best_matches(found.keys, found.probabilities, found.sources)
    is_open = ~np.isin(left_rows, left_rows[is_match]) | found.sources.right_repeats
    is_open &= ~np.isin(right_rows, right_rows[is_match]) | found.sources.left_repeats
    is_unsure = is_open & ~is_match & (found.probabilities >= _WORTH_CHECKING)
    return TableMatches(
        matches=_likeliest_first(left_rows, right_rows, found.probabilities, is_match),
        to_check=_likeliest_first(left_rows, right_rows, found.probabilities, is_unsure),
        left_repeats=found.sources.left_repeats,
        right_repeats=found.sources.right_repeats,
        warnings=_warn_of_repeats(found.sources.left_repeats and not many, found.sources.right_repeats),
        explain=_explainer(found, right_start=len(left)),
    )


def _likeliest_first(left: Ids, right: Ids, probabilities: Doubles, is_wanted: Mask) -> RowPairs:
    wanted = np.flatnonzero(is_wanted)
    order = wanted[np.argsort(-probabilities[wanted], kind="stable")]
    return RowPairs(left[order], right[order], probabilities[order])


def _clusters_to_check(clusters: Ids, keys: Ids, probabilities: Doubles) -> RowPairs:
    """For each two clusters that may be one thing: their likeliest pair of rows, with the clusters' probability."""
    linkages = linkage_probabilities(clusters, keys, probabilities)
    left, right = unpack(keys)
    unsure = np.flatnonzero((clusters[left] != clusters[right]) & (linkages >= _WORTH_CHECKING))
    unsure = unsure[np.argsort(-probabilities[unsure], kind="stable")]
    _, likeliest = np.unique(pair_keys(clusters[left[unsure]], clusters[right[unsure]]), return_index=True)
    is_listed = np.zeros(len(keys), dtype=bool)
    is_listed[unsure[likeliest]] = True
    return _likeliest_first(left, right, linkages, is_listed)


def _warn_of_equal_rows(found: RecordPairs, clusters: Ids) -> tuple[MatchingWarning, ...]:
    first_rows = np.unique(found.record_of_rows, return_index=True)[1]
    is_filled = np.any([field.is_filled for field in found.records.fields], axis=0)[found.record_of_rows]
    left_apart = np.count_nonzero(is_filled & (clusters != clusters[first_rows[found.record_of_rows]]))
    if not left_apart:
        return ()
    rows = "1 row equals" if left_apart == 1 else f"{left_apart:,} rows equal"
    detail = (
        f"{rows} an earlier one, apart from any id, but chance explains that: these columns say too little to tell "
        "things apart. Such rows were not merged. A column with a name or a code would settle it."
    )
    return (MatchingWarning("equal_by_chance", detail),)


def _warn_of_events(found: RecordPairs) -> tuple[MatchingWarning, ...]:
    headings = [found.records.fields[position].headings[0] for position in found.estimate.event_fields]
    if not headings:
        return ()
    detail = (
        f"Many rows repeat others letter for letter, but differ in {', '.join(map(repr, headings))}. They were taken "
        "for distinct events, such as one customer's orders. To merge them all the same, ignore those columns."
    )
    return (MatchingWarning("rows_are_events", detail),)


def _warn_of_repeats(left_repeats: bool, right_repeats: bool) -> tuple[MatchingWarning, ...]:
    sides = [("first", "second")] * left_repeats + [("second", "first")] * right_repeats
    detail = "The {} table lists some things more than once, so a row of the {} may have several matches."
    return tuple(MatchingWarning("repeats_things", detail.format(*side)) for side in sides)


def _explainer(found: RecordPairs, right_start: int) -> Explain:
    def explain(left: Ids, right: Ids) -> list[list[ColumnEvidence]]:
        similarities, weights = found.explain(left, right + right_start)
        headings = [field.headings for field in found.records.fields]
        explained = []
        for pair_similarities, pair_weights in zip(similarities.T.tolist(), weights.T.tolist(), strict=True):
            evidence = [
                ColumnEvidence(*names, agreement_of(similarity), weight)
                for names, similarity, weight in zip(headings, pair_similarities, pair_weights, strict=True)
            ]
            explained.append(sorted(evidence, key=lambda column: -abs(column.weight)))
        return explained

    return explain


def _explain_nothing(left: Ids, right: Ids) -> list[list[ColumnEvidence]]:
    return [[] for _ in left]
