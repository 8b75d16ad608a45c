"""Equality: which rows, names or terms stand for one thing. Nothing here needs labelled pairs or PyTorch."""

from typing import TYPE_CHECKING

from relatrix_models.lazy import load_on_demand
from relatrix_models.matching.merged_records import MergedRecords, merge_clusters
from relatrix_models.matching.results import (
    Agreement,
    ColumnEvidence,
    Deduplication,
    MatchingWarning,
    RowPairs,
    TableMatches,
    agreement_of,
)
from relatrix_models.matching.tables import deduplicate, match_tables

if TYPE_CHECKING:  # the search of a stored graph, which a job on a file does not need
    from relatrix_models.matching.clusters import cluster, connected_components, mean_probabilities
    from relatrix_models.matching.decisions import UNDECIDED, Decisions, most_instructive
    from relatrix_models.matching.duplicate_pairs import Links, RecordTable, find_duplicates
    from relatrix_models.matching.fit import fit_duplicates
    from relatrix_models.matching.network import Duplicates
    from relatrix_models.matching.record_pairs import RecordPairs
    from relatrix_models.matching.rivals import Sources, are_best_matches, pair_keys
    from relatrix_models.matching.traits import Traits
else:
    __getattr__ = load_on_demand(
        __name__,
        {
            "clusters": ["cluster", "connected_components", "mean_probabilities"],
            "decisions": ["UNDECIDED", "Decisions", "most_instructive"],
            "duplicate_pairs": ["Links", "RecordTable", "find_duplicates"],
            "fit": ["fit_duplicates"],
            "network": ["Duplicates"],
            "record_pairs": ["RecordPairs"],
            "rivals": ["Sources", "are_best_matches", "pair_keys"],
            "traits": ["Traits"],
        },
    )

__all__ = [
    "UNDECIDED",
    "Agreement",
    "ColumnEvidence",
    "Decisions",
    "Deduplication",
    "Duplicates",
    "Links",
    "MatchingWarning",
    "MergedRecords",
    "RecordPairs",
    "RecordTable",
    "RowPairs",
    "Sources",
    "TableMatches",
    "Traits",
    "agreement_of",
    "are_best_matches",
    "cluster",
    "connected_components",
    "deduplicate",
    "find_duplicates",
    "fit_duplicates",
    "match_tables",
    "mean_probabilities",
    "merge_clusters",
    "most_instructive",
    "pair_keys",
]
