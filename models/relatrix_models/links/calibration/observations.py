"""Statements whose truth is known but which the scorer never learned: what checking is fitted on."""

from dataclasses import dataclass

import numpy as np

from relatrix_models.data.graph import Floats, Graph, Ids, Triples, among, as_questions, pack, unpack
from relatrix_models.data.rows import Rows
from relatrix_models.links.calibration import answers
from relatrix_models.links.calibration.features import matrix_scores, statement_features, statement_groups
from relatrix_models.links.ranker import Ranker

HELD_OUT, SAMPLED, STORED_FALSE = range(3)
FEATURES = (*answers.FEATURES, "matrix_score", "typical_answers")  # of each direction

_UNTYPED_SHARE = 0.15

# Stored false statements displace the sampled ones as they grow in number, but never wholly: some sampled ones
# must stay to show that a relation with hardly a false statement can still be false.
_MOST_TRUST = 0.93
_HALF_TRUST_AT = 50


@dataclass(frozen=True, eq=False)
class Observations(Rows):
    features: Floats  # (statements, 2 × features)
    relations: Ids
    groups: Ids
    sources: Ids  # HELD_OUT, SAMPLED or STORED_FALSE

    def balance(self) -> Floats:
        """Weights under which each group's false statements weigh as much as its true ones.

        Every relation keeps some false weight, and one with no true statement to set against them gets none.
        """
        weights = np.ones(len(self.sources), dtype=np.float32)
        for group in np.unique(self.groups):
            relations, sources = self.relations[self.groups == group], self.sources[self.groups == group]
            counts = np.zeros((3, relations.max() + 1))
            np.add.at(counts, (sources, relations), 1)
            true, sampled, false = counts[HELD_OUT], counts[SAMPLED], counts[STORED_FALSE] * (counts[HELD_OUT] > 0)
            displaced = true * (false > 0) * _MOST_TRUST * false.sum() / (false.sum() + _HALF_TRUST_AT)
            each = np.ones_like(counts)
            each[SAMPLED] = (true - displaced) / np.maximum(sampled, 1)
            each[STORED_FALSE] = (false > 0) * displaced.sum() / max(false.sum(), 1)
            weights[self.groups == group] = each[sources, relations]
        return weights


def describe(ranker: Ranker, facts: Triples) -> Floats:
    """(facts, 2 × features). The direction with fewer answers comes first, whichever way the relation was written."""
    typical = np.log(ranker.known.profile.typical[2 * facts[:, 1:2] + (0, 1)])
    features = np.dstack([statement_features(ranker, facts), matrix_scores(ranker.known, facts), typical])
    backwards = typical[:, 1] < typical[:, 0]
    features[backwards] = features[backwards, ::-1]
    return features.reshape(len(facts), 2 * len(FEATURES))


def observe(ranker: Ranker, statements: dict[int, Triples]) -> Observations:
    """``statements`` are by source."""
    facts = np.concatenate(list(statements.values()))
    sources = np.repeat(list(statements), [len(some) for some in statements.values()])
    return Observations(describe(ranker, facts), facts[:, 1], statement_groups(ranker.known, facts), sources)


def corrupt(graph: Graph, facts: Triples, rng: np.random.Generator) -> Triples:
    """Each fact with one end replaced by a name seen in that slot, half of the time by how often it is seen there.

    A few get any names at all, so that nonsense is known to be false too. Those that are stored are dropped.
    """
    anchors, links, _ = as_questions(graph.facts)
    ends, rows, draws = rng.integers(2, size=len(facts)), np.arange(len(facts)), rng.random(len(facts))
    slots = 2 * facts[:, 1] + ends
    uses = np.sort(pack(links, anchors))
    often, evenly = (
        unpack(
            keys[rng.integers(keys.searchsorted(pack(slots, 0 * slots)), keys.searchsorted(pack(slots + 1, 0 * slots)))]
        )[1]
        for keys in (uses, uses[np.diff(uses, prepend=-1) > 0])
    )
    anything = rng.integers(np.where(graph.slots[facts[:, 1]], graph.relations, graph.entities))
    changed = facts.copy()
    changed[rows, 2 * ends] = np.where(
        draws < _UNTYPED_SHARE, anything[rows, ends], np.where(draws > 0.5, often, evenly)
    )
    changed[draws < _UNTYPED_SHARE / 2, ::2] = anything[draws < _UNTYPED_SHARE / 2]
    return changed[~among(changed, graph.facts)]
