"""Equality: which rows, names or terms stand for one thing. Nothing here needs labelled pairs or PyTorch."""

from relatrix_models.matching.merged_records import MergedRecords, merge_clusters
from relatrix_models.matching.results import ColumnEvidence, Deduplication, MatchingWarning, RowPairs, TableMatches
from relatrix_models.matching.tables import deduplicate, match_tables

__all__ = [
    "ColumnEvidence",
    "Deduplication",
    "MatchingWarning",
    "MergedRecords",
    "RowPairs",
    "TableMatches",
    "deduplicate",
    "match_tables",
    "merge_clusters",
]
