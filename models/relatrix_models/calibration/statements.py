"""The chance that a submitted statement is true, where half of those submitted are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from relatrix_models.calibration import answers
from relatrix_models.calibration.features import DEFINED, groups, statement_features
from relatrix_models.calibration.logistic import Examples, Prior, fit_by_group
from relatrix_models.calibration.profile import Profile
from relatrix_models.calibration.reliability import reliability
from relatrix_models.graph import Floats, Graph, Ids, Triples, among, as_questions
from relatrix_models.ranker import Ranker, Trial

HELD_OUT, SAMPLED, STORED_FALSE = range(3)

# The mean of the two directions as ranked answers, raised because a statement is true far more often than those are.
_WEIGHTS = np.tile(answers.PRIOR.weights / 2, 2)
_WEIGHTS[answers.PRIOR.constant] += 1.5
PRIOR = Prior(_WEIGHTS, np.tile(answers.PRIOR.rising, 2), answers.PRIOR.constant, strength=1.0)

# Stored false statements displace the sampled ones as they grow in number, but never wholly: some sampled ones
# must stay to show that a relation with hardly a false statement can still be false.
_MOST_TRUST = 0.93
_HALF_TRUST_AT = 50
_UNTYPED_SHARE = 0.15
_LEAST_SAMPLED = 600
_FOLDS = 3


@dataclass(frozen=True, eq=False)
class Evidence:
    """Statements that the scorer had not learned. A model keeps them, to refit when more false ones are stored."""

    features: Floats  # (statements, features)
    relations: Ids
    groups: Ids
    sources: Ids  # HELD_OUT, SAMPLED or STORED_FALSE

    def __getitem__(self, chosen: Any) -> "Evidence":
        return Evidence(self.features[chosen], self.relations[chosen], self.groups[chosen], self.sources[chosen])

    @classmethod
    def join(cls, parts: Sequence["Evidence"]) -> "Evidence":
        none = np.empty(0, dtype=np.int64)
        return cls(
            np.concatenate([np.empty((0, len(_WEIGHTS)), dtype=np.float32), *(part.features for part in parts)]),
            np.concatenate([none, *(part.relations for part in parts)]),
            np.concatenate([none, *(part.groups for part in parts)]),
            np.concatenate([none, *(part.sources for part in parts)]),
        )


def describe(ranker: Ranker, profile: Profile, facts: Triples) -> Floats:
    """(facts, features). The direction with fewer answers comes first, whichever way the relation was written."""
    features = statement_features(ranker, profile, facts)
    backwards = profile.typical[2 * facts[:, 1] + 1] < profile.typical[2 * facts[:, 1]]
    features[backwards] = features[backwards, ::-1]
    return features.reshape(len(facts), len(_WEIGHTS))


def observe(ranker: Ranker, profile: Profile, facts: Triples, sources: Ids) -> Evidence:
    link_groups = groups(ranker.graph, profile)
    return Evidence(describe(ranker, profile, facts), facts[:, 1], link_groups[2 * facts[:, 1]], sources)


def gather(graph: Graph, trials: Sequence[tuple[Trial, Profile]], rng: np.random.Generator) -> Evidence:
    """Each trial's held-out facts, and false statements made from them."""
    parts = []
    for trial, profile in trials:
        true = trial.held_out
        copies = max(_LEAST_SAMPLED // (len(trials) * len(true)), 1)
        false = corrupt(graph, np.tile(true, (copies, 1)), rng)
        sources = np.repeat([HELD_OUT, SAMPLED], [len(true), len(false)])
        parts.append(observe(trial.ranker, profile, np.concatenate([true, false]), sources))
    return Evidence.join(parts)


def corrupt(graph: Graph, facts: Triples, rng: np.random.Generator) -> Triples:
    """Each fact with one end replaced by a name seen in that slot, half of the time by how often it is seen there.

    A few get any names at all, so that nonsense is known to be false too. Those that are stored are dropped.
    """
    anchors, links, _ = as_questions(graph.facts)
    ends, rows, draws = rng.integers(2, size=len(facts)), np.arange(len(facts)), rng.random(len(facts))
    slots = 2 * facts[:, 1] + ends
    uses = np.sort(links << 32 | anchors)
    often, evenly = (
        keys[rng.integers(keys.searchsorted(slots << 32), keys.searchsorted((slots + 1) << 32))] & 0xFFFFFFFF
        for keys in (uses, uses[np.diff(uses, prepend=-1) > 0])
    )
    anything = rng.integers(np.where(graph.slots[facts[:, 1]], graph.relations, graph.entities))
    changed = facts.copy()
    changed[rows, 2 * ends] = np.where(
        draws < _UNTYPED_SHARE, anything[rows, ends], np.where(draws > 0.5, often, evenly)
    )
    changed[draws < _UNTYPED_SHARE / 2, ::2] = anything[draws < _UNTYPED_SHARE / 2]
    return changed[~among(changed, graph.facts)]


def fit_statements(evidence: Evidence, relations: int) -> tuple[Floats, Floats, dict[str, Any]]:
    """Weights (groups, features), a bias for each relation, and the reliability table."""
    true = evidence.sources == HELD_OUT
    balance = np.empty(len(true), dtype=np.float32)
    for group in np.unique(evidence.groups):
        balance[evidence.groups == group] = _balance(evidence[evidence.groups == group], relations)
    examples = Examples(evidence.features, evidence.relations, true, balance)
    weights, biases, chances = fit_by_group(examples, evidence.groups, np.arange(len(true)) % _FOLDS, PRIOR, relations)
    counted = (balance > 0) & (evidence.groups != DEFINED)
    table = reliability(chances[counted], true[counted], balance[counted])
    right = (chances >= 0.5) == true
    table["accuracy"] = float(np.average(right[counted], weights=balance[counted])) if counted.any() else None
    table["false_statements"] = int(np.count_nonzero(evidence.sources == STORED_FALSE))
    return weights, biases, table


def _balance(evidence: Evidence, relations: int) -> Floats:
    """Weights under which the false statements weigh as much as the true ones, and every relation has some."""
    true, sampled, false = (
        np.bincount(evidence.relations[evidence.sources == source], minlength=relations)
        for source in (HELD_OUT, SAMPLED, STORED_FALSE)
    )
    displaced = true * (false > 0) * _MOST_TRUST * false.sum() / (false.sum() + _HALF_TRUST_AT)
    weights = np.ones((3, relations), dtype=np.float32)
    weights[SAMPLED] = (true - displaced) / np.maximum(sampled, 1)
    weights[STORED_FALSE] = displaced.sum() / max(false.sum(), 1)
    return weights[evidence.sources, evidence.relations]
