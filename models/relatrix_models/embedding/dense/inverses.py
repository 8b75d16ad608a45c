"""Higher-order relations such as ``inverse``, which turn a relation round.

No product H·A can do that, so they are left out of the descent. Afterwards they are fitted to a relation's reverse.
"""

from dataclasses import replace

import numpy as np

from relatrix_models.data.graph import Graph, Mask, among
from relatrix_models.embedding.definitions import fit_definitions, relations_in
from relatrix_models.embedding.mre import Embedding

_MAJORITY = 2 / 3


def inverting(graph: Graph) -> Mask:
    """(relations,): those that mostly join relations which hold each other's facts backwards.

    As in ``definitions``, one that joins no two relations with facts is taken for ``inverse``.
    """
    found = np.zeros(graph.relations, dtype=bool)
    for relation in np.flatnonzero(graph.slots.all(axis=1)):
        pairs = graph.higher_order[graph.higher_order[:, 1] == relation, ::2]
        votes = []
        for one, other in pairs[graph.relation_sizes[pairs].all(axis=1)]:
            ones, others = (graph.ordinary[graph.ordinary[:, 1] == side] * (1, 0, 1) for side in (one, other))
            votes.append(among(ones[:, ::-1], others).sum() >= max(among(ones, others).sum(), 1))
        found[relation] = len(pairs) and sum(votes) >= _MAJORITY * len(votes)
    return found


def completed(embedding: Embedding, graph: Graph, inverses: Mask) -> Embedding:
    """What the descent learned from the other facts, with the ``inverses`` and the relations that only they define."""
    if embedding.reverses is None:
        return embedding
    factless = graph.relation_sizes == 0
    # No fact trained these reverses. As zeros they give way to the forward matrix.
    embedding = replace(embedding, reverses=np.where(factless[:, None, None, None], np.float32(0), embedding.reverses))
    defined = relations_in(graph, graph.facts[inverses[graph.facts[:, 1]]]) & factless & ~graph.slots.any(axis=1)
    return fit_definitions(embedding, graph, inverses | defined)
