"""Statements whose truth is known, but which their ranker never learned: what checking a statement is fitted on."""

from dataclasses import dataclass

import numpy as np

from relatrix_models.data.direction import backward_link, both_links, forward_link
from relatrix_models.data.graph import Floats, Graph, Ids, Triples, among, as_questions, distinct, pack, unpack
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

_NONSENSE_SHARE = 0.15  # of the corrupted statements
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


def corrupt(graph: Graph, facts: Triples, rng: np.random.Generator) -> Triples:
    """Negative samples: each fact with one end replaced by a name that its relation has at that end.

    Half of the names are drawn by how often they stand there, and the others evenly. A few facts get any name at all,
    at one end or both, so that nonsense is known to be false too. Those that the graph has are dropped.
    """
    rows = np.arange(len(facts))
    replaces_object = rng.integers(2, size=len(facts))
    draws = rng.random(len(facts))
    links = np.where(replaces_object, backward_link(facts[:, 1]), forward_link(facts[:, 1]))
    all_anchors, all_links, _ = as_questions(graph.facts)
    uses = np.sort(pack(all_links, all_anchors))
    by_frequency = _draw_anchors(uses, links, rng)
    evenly = _draw_anchors(distinct(uses), links, rng)
    any_names = rng.integers(np.where(graph.slots[facts[:, 1]], graph.relations, graph.entities))

    replacements = np.where(draws > 0.5, by_frequency, evenly)
    replacements = np.where(draws < _NONSENSE_SHARE, any_names[rows, replaces_object], replacements)
    corrupted = facts.copy()
    corrupted[rows, np.where(replaces_object, 2, 0)] = replacements
    loses_both_ends = draws < _NONSENSE_SHARE / 2
    corrupted[loses_both_ends, ::2] = any_names[loses_both_ends]
    return corrupted[~among(corrupted, graph.facts)]


def _draw_anchors(sorted_uses: Ids, links: Ids, rng: np.random.Generator) -> Ids:
    """For each link, the anchor of a random one of its ``sorted_uses``, which are links and anchors, packed."""
    firsts = sorted_uses.searchsorted(pack(links, np.zeros_like(links)))
    ends = sorted_uses.searchsorted(pack(links + 1, np.zeros_like(links)))
    return unpack(sorted_uses[rng.integers(firsts, ends)])[1]
