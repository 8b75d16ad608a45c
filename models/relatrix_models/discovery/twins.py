"""Pairs of names that stand for one entity."""

import numpy as np

from relatrix_models.control import Control, Progress
from relatrix_models.graph import Floats, Graph, Ids
from relatrix_models.model import Model

_PAIRS_AT_ONCE = 50_000


def duplicates(model: Model, graph: Graph, limit: int, relation: int | None, control: Control) -> tuple[Ids, Floats]:
    """(pairs, 2) and their probabilities. With ``relation``, one of each pair is in a fact of that relation."""
    present = entities_in(graph, None)
    pairs = model.traits.similar_pairs(
        entities_in(graph, relation), lambda done: control.report(Progress(0.5 * done, "pairing similar entities"))
    )
    pairs = pairs[np.isin(pairs, present).all(axis=1)]
    chances = np.empty(len(pairs), dtype=np.float32)
    for first in range(0, len(pairs), _PAIRS_AT_ONCE):
        control.report(Progress(0.5 + 0.5 * first / len(pairs), "judging pairs"))
        part = slice(first, first + _PAIRS_AT_ONCE)
        chances[part] = model.same_entity(pairs[part, 0], pairs[part, 1])
    best = np.argsort(-chances, kind="stable")[:limit]
    return pairs[best], chances[best]


def entities_in(graph: Graph, relation: int | None) -> Ids:
    """The entities that have a fact, of this relation if one is given."""
    facts = graph.facts if relation is None else graph.facts[graph.facts[:, 1] == relation]
    return np.unique(facts[:, ::2][~graph.slots[facts[:, 1]]])
