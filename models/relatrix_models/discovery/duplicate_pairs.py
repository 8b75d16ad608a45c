"""Pairs of names that stand for one entity."""

from collections.abc import Callable

import numpy as np

from relatrix_models.control import Control, Progress
from relatrix_models.data.graph import Floats, Graph, Ids, unpack
from relatrix_models.matching.network import candidate_pairs
from relatrix_models.model import Model

_MOST_ENTITIES, _TELLING_TRAITS = 20_000, 8


def duplicates(model: Model, graph: Graph, limit: int, relation: int | None, control: Control) -> tuple[Ids, Floats]:
    """(pairs, 2) and their probabilities. With ``relation``, one of each pair is in a fact of that relation."""

    def stage(name: str, start: float, end: float) -> Callable[[float], None]:
        return lambda done: control.part(start, end).report(Progress(done, name))

    described = model.traits.describe(entities_in(graph, relation), report=stage("pairing entities", 0, 0.2))
    if len(described.entities) > _MOST_ENTITIES:
        # A close peer means little to an entity with hardly any facts.
        promise = described.cosines[:, 0] * np.minimum(model.traits.sizes[described.entities], _TELLING_TRAITS)
        described = described[np.argsort(-promise, kind="stable")[:_MOST_ENTITIES]]
    keys = candidate_pairs(described)
    pairs = np.column_stack(unpack(keys))
    pairs = pairs[np.isin(pairs, entities_in(graph, None)).all(axis=1)]
    chances = model.duplicates.probabilities(model.traits, pairs[:, 0], pairs[:, 1], stage("judging pairs", 0.2, 1))
    best = np.argsort(-chances, kind="stable")[:limit]
    return pairs[best], chances[best]


def entities_in(graph: Graph, relation: int | None) -> Ids:
    """The entities that have a fact, of this relation if one is given."""
    facts = graph.facts if relation is None else graph.facts[graph.facts[:, 1] == relation]
    return np.unique(facts[:, ::2][~graph.slots[facts[:, 1]]])
