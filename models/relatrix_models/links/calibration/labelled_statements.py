"""Statements whose truth is known, but which their ranker never learned: what checking a statement is fitted on."""

from dataclasses import dataclass

import numpy as np

from relatrix_models.data.direction import both_links
from relatrix_models.data.graph import Floats, Ids, Triples
from relatrix_models.data.rows import Rows
from relatrix_models.links.calibration.features import (
    ANSWER_FEATURES,
    answer_features,
    matrix_scores,
    statement_regimes,
)
from relatrix_models.links.ranker import Ranker

# A statement's *source*.
HELD_OUT = 0  # a true fact
CORRUPTED = 1  # a true fact with an end replaced, which is taken to be false
STORED_FALSE = 2
SOURCES = (HELD_OUT, CORRUPTED, STORED_FALSE)

DIRECTION_FEATURES = (*ANSWER_FEATURES, "matrix_score", "typical_answers")

# Stored false statements displace the corrupted ones as they grow in number, but never wholly: some corrupted ones
# must stay to show that a relation with hardly a false statement can still be false.
_MOST_DISPLACED = 0.93
_HALF_DISPLACED_AT = 50  # stored false statements


@dataclass(frozen=True, eq=False)
class LabelledStatements(Rows):
    features: Floats  # from ``statement_features``
    relations: Ids
    regimes: Ids
    sources: Ids

    @classmethod
    def of(cls, ranker: Ranker, facts: Triples, source: int) -> "LabelledStatements":
        regimes = statement_regimes(ranker.context, facts)
        return cls(statement_features(ranker, facts), facts[:, 1], regimes, np.full(len(facts), source))

    def __len__(self) -> int:
        return len(self.sources)

    def balanced_weights(self) -> Floats:
        """Sample weights under which each regime's false statements weigh as much as its true ones.

        Every relation keeps some false weight, and one with no true statement to set against them gets none.
        """
        weights = np.ones(len(self), dtype=np.float32)
        for regime in np.unique(self.regimes):
            own = self.regimes == regime
            weights[own] = _balance(self.relations[own], self.sources[own])
        return weights


def _balance(relations: Ids, sources: Ids) -> Floats:
    counts = np.zeros((len(SOURCES), relations.max() + 1))
    np.add.at(counts, (sources, relations), 1)
    true_counts = counts[HELD_OUT]
    false_counts = counts[STORED_FALSE] * (true_counts > 0)
    displaced_share = _MOST_DISPLACED * false_counts.sum() / (false_counts.sum() + _HALF_DISPLACED_AT)
    displaced = true_counts * (false_counts > 0) * displaced_share
    weights = np.ones(counts.shape, dtype=np.float32)
    weights[CORRUPTED] = (true_counts - displaced) / np.maximum(counts[CORRUPTED], 1)
    weights[STORED_FALSE] = (false_counts > 0) * displaced.sum() / max(false_counts.sum(), 1)
    return weights[sources, relations]


def statement_features(ranker: Ranker, facts: Triples) -> Floats:
    """(facts, 2 × ``DIRECTION_FEATURES``). The direction with fewer answers comes first, however it was written."""
    log_typical = np.log(ranker.context.statistics.answer_counts.typical[both_links(facts[:, 1])])
    features = np.dstack([answer_features(ranker, facts), matrix_scores(ranker.context, facts), log_typical])
    is_swapped = log_typical[:, 1] < log_typical[:, 0]
    features[is_swapped] = features[is_swapped, ::-1]
    return features.reshape(len(facts), 2 * len(DIRECTION_FEATURES))
