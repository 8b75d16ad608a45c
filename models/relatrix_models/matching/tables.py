"""Duplicates within one table, and matches between two."""

import unicodedata

import numpy as np

from relatrix_models.data.graph import Doubles, Ids, unpack
from relatrix_models.data.table import Column, Table
from relatrix_models.fitting.control import Control
from relatrix_models.matching.clusters import cluster
from relatrix_models.matching.decisions import Decisions
from relatrix_models.matching.records.fields import MISSING, Values
from relatrix_models.matching.records.search import Matched, match_records
from relatrix_models.matching.results import ColumnEvidence, Deduplication, Explain, RowPairs, TableMatches
from relatrix_models.matching.rivals import pair_keys

_WORTH_CHECKING = 0.1


def deduplicate(table: Table, *, min_probability: float = 0.5, control: Control | None = None) -> Deduplication:
    """Group the rows that stand for one thing. The key says nothing, unless it reads as words."""
    columns = [column for column in table.columns if column.name != table.key]
    values = [_values(table, column, 0, len(table)) for column in columns]
    decisions = Decisions.of(len(table), np.empty((0, 3), dtype=np.int64))
    matched = match_records(values, None, decisions, control or Control()) if values and len(table) else None
    keys = matched.compared.keys if matched else np.empty(0, dtype=np.int64)
    chances = matched.chances if matched else np.empty(0)
    clusters = cluster(decisions.groups, decisions.apart, keys, chances, min_probability, False)
    _, first_rows, clusters = np.unique(clusters, return_index=True, return_inverse=True)
    clusters = np.argsort(np.argsort(first_rows))[clusters]
    left, right = unpack(keys)
    within = clusters[left] == clusters[right]
    totals = np.bincount(clusters[left[within]], chances[within], len(first_rows))
    counts = np.bincount(clusters[left[within]], minlength=len(first_rows))
    means = np.where(counts > 0, totals / np.maximum(counts, 1), np.nan)
    unsure = ~within & (chances >= _WORTH_CHECKING)
    to_check = _ordered(left[unsure], right[unsure], chances[unsure])
    return Deduplication(clusters, means, to_check, (), _explainer(matched, columns, 0))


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
    count = len(left) + len(right)
    left_columns = [column for column in left.columns if column.name != left.key]
    right_columns = [column for column in right.columns if column.name != right.key]
    values = [_values(left, column, 0, count) for column in left_columns]
    values += [_values(right, column, len(left), count) for column in right_columns]
    decisions = Decisions.of(count, np.empty((0, 3), dtype=np.int64))
    matched = None
    if values and len(left) and len(right):
        matched = match_records(values, np.arange(count) >= len(left), decisions, control or Control())
    ones, others = unpack(matched.compared.keys if matched else np.empty(0, dtype=np.int64))
    chances = matched.chances if matched else np.empty(0)
    sure = chances >= min_probability
    unsure = ~sure & (chances >= _WORTH_CHECKING)
    return TableMatches(
        matches=_ordered(ones[sure], others[sure] - len(left), chances[sure]),
        to_check=_ordered(ones[unsure], others[unsure] - len(left), chances[unsure]),
        left_repeats=False,
        right_repeats=False,
        warnings=(),
        explain=_explainer(matched, left_columns + right_columns, len(left)),
    )


def _ordered(left: Ids, right: Ids, chances: Doubles) -> RowPairs:
    order = np.argsort(-chances, kind="stable")
    return RowPairs(left[order], right[order], chances[order])


def _values(table: Table, column: Column, start: int, count: int) -> Values:
    codes = np.full(count, MISSING)
    rows = np.flatnonzero(~column.is_blank)
    distinct, codes[start + rows] = np.unique(column.values[rows], return_inverse=True)
    if column.kind in ("number", "date"):
        return Values(codes, [f"{value:.15g}" for value in distinct], distinct)
    texts = [unicodedata.normalize("NFKC", column.levels[int(level)]).casefold() for level in distinct]
    return Values(codes, texts, is_label=column.name == table.label)


def _explainer(matched: Matched | None, columns: list[Column], right_start: int) -> Explain:
    def explain(left: Ids, right: Ids) -> list[list[ColumnEvidence]]:
        found: list[list[ColumnEvidence]] = [[] for _ in left]
        if matched is None:
            return found
        for evidence, key in zip(found, pair_keys(left, right + right_start), strict=True):
            for pair in np.flatnonzero(matched.compared.keys == key):
                weights = matched.parts(np.array([pair]))[:, 0]
                likenesses = matched.compared.likeness[:, pair]
                for field, weight, likeness in zip(matched.weights.fields, weights, likenesses, strict=True):
                    names = [columns[source].name for source in field.sources]
                    if not np.isnan(likeness):
                        evidence.append(
                            ColumnEvidence(names[0], names[1], "similar" if likeness > 0.4 else "different", weight)
                        )
        return found

    return explain
