"""One record for each cluster of rows, with each column's best supported value."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from relatrix_models.data.graph import Doubles, Ids, Mask
from relatrix_models.data.table import Column, Table
from relatrix_models.matching.normalising import normalise

_BLANK = -1


@dataclass(frozen=True, eq=False)
class MergedRecords:
    """Columns are in the order of the table's."""

    table: Table  # a row for each cluster, with no foreign keys
    source_rows: Ids  # (clusters, columns): the row that each cell was taken from; a blank cell's is the first row
    agrees: NDArray[np.bool_]  # (rows, columns): whether the row has its cluster's value, but for case and punctuation


def merge_clusters(table: Table, clusters: Ids) -> MergedRecords:
    """``clusters`` has each row's cluster, numbered from 0 with none left out.

    A cell gets the value that most of the cluster's rows have, in its commonest spelling, so any value beats a blank.
    Between values with equal support, the row that agrees most with its cluster in the other columns decides. Then a
    text that the table has elsewhere beats one that it has not, as `London` beats `Lodnon`, and then the longer one.
    The key is that of the cluster's first row.
    """
    values = [_value_ids(column) for column in table.columns]
    supports = [_support(clusters, value_ids) for value_ids in values]
    reliability = np.sum(supports, axis=0)
    first_rows = np.unique(clusters, return_index=True)[1]

    source_rows = np.empty((len(first_rows), len(table.columns)), dtype=np.int64)
    agrees = np.empty((len(table), len(table.columns)), dtype=bool)
    for position, column in enumerate(table.columns):
        value_ids = values[position]
        support = supports[position]
        chosen = first_rows
        if column.name != table.key:
            spelling_support = _support(clusters, _ids_of(column.values))
            preferences = [support, spelling_support, reliability - support, *_text_merits(column, value_ids, support)]
            chosen = _best_rows(clusters, preferences)
            chosen = np.where(support[chosen] > 0, chosen, _first_written_rows(column, clusters))
        source_rows[:, position] = chosen
        agrees[:, position] = (value_ids == value_ids[chosen][clusters]) & (value_ids != _BLANK)

    columns = tuple(column.take(source_rows[:, position]) for position, column in enumerate(table.columns))
    return MergedRecords(replace(table, columns=columns, foreign_keys=()), source_rows, agrees)


def _ids_of(values: Doubles) -> Ids:
    """Equal values share an id."""
    return np.where(np.isnan(values), _BLANK, np.unique(values, return_inverse=True)[1])


def _value_ids(column: Column) -> Ids:
    """Equal values share an id, and so do texts that differ only in case, accents or punctuation."""
    if not column.levels:
        return _ids_of(column.values)
    ids: dict[str, int] = {}
    level_ids = [ids.setdefault(normalise(level) or level, len(ids)) for level in column.levels]
    return np.array([*level_ids, _BLANK])[np.nan_to_num(column.values, nan=_BLANK).astype(np.int64)]


def _support(clusters: Ids, value_ids: Ids) -> Ids:
    """For each row, how many rows of its cluster have its value. A blank has no support."""
    votes = clusters * (value_ids.max(initial=0) + 2) + value_ids
    _, vote_ids, counts = np.unique(votes, return_inverse=True, return_counts=True)
    return np.where(value_ids == _BLANK, 0, counts[vote_ids])


def _text_merits(column: Column, value_ids: Ids, support: Ids) -> list[Ids | Mask]:
    """For each row: whether other clusters have its text too, and its length. Numbers have no such merits."""
    if not column.levels:
        return []
    occurrences = np.bincount(value_ids + 1)[value_ids + 1]
    lengths = pc.utf8_length(pc.utf8_trim_whitespace(column.texts)).fill_null(0).to_numpy()
    return [occurrences > support, lengths]


def _first_written_rows(column: Column, clusters: Ids) -> Ids:
    """Each cluster's first row in which anything was typed, such as `N/A`, or else its first row."""
    return _best_rows(clusters, [pc.is_valid(column.texts).to_numpy(zero_copy_only=False)])


def _best_rows(clusters: Ids, preferences: list[Ids | Mask]) -> Ids:
    """Each cluster's row with the highest first preference. Later ones break ties, and then the earlier row wins."""
    descending = [-preference.astype(np.int64) for preference in reversed(preferences)]
    order = np.lexsort([*descending, clusters])
    return order[np.unique(clusters[order], return_index=True)[1]]
