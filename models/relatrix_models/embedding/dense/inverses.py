"""Higher-order relations such as ``inverse``, which turn a relation round.

No product H·A can do that, so gradient descent leaves them out. Afterwards they are fitted to the reverse matrices.
"""

from dataclasses import replace

import numpy as np

from relatrix_models.data.graph import Graph, Mask, Triples, among
from relatrix_models.embedding.definitions import fit_definitions
from relatrix_models.embedding.mre import Embedding

_MAJORITY = 2 / 3  # of a relation's facts; an analogy that joins a few inverse pairs by chance stays below it


def find_inverting(graph: Graph) -> Mask:
    """(relations,): those that mostly join two relations which hold each other's facts backwards.

    One that joins no two relations with facts is taken for ``inverse``, the usual one in published graphs.
    """
    inverting = np.zeros(graph.relations, dtype=bool)
    for relation in np.flatnonzero(graph.slots.all(axis=1)):
        pairs = graph.higher_order[graph.higher_order[:, 1] == relation, ::2]
        pairs_with_facts = pairs[graph.relation_sizes[pairs].all(axis=1)]
        inverse_pairs = sum(_are_inverses(graph, first, second) for first, second in pairs_with_facts)
        inverting[relation] = len(pairs) > 0 and inverse_pairs >= _MAJORITY * len(pairs_with_facts)
    return inverting


def _are_inverses(graph: Graph, first: int, second: int) -> bool:
    """Whether two relations share a pair of entities backwards, and at least as many backwards as forwards."""
    first_pairs = _entity_pairs(graph, first)
    second_pairs = _entity_pairs(graph, second)
    shared_backwards = among(first_pairs[:, ::-1], second_pairs).sum()
    shared_forwards = among(first_pairs, second_pairs).sum()
    return bool(shared_backwards >= max(shared_forwards, 1))


def _entity_pairs(graph: Graph, relation: int) -> Triples:
    """A relation's facts with 0 for the relation, so that they can be compared with another's."""
    pairs: Triples = graph.ordinary[graph.ordinary[:, 1] == relation]
    pairs[:, 1] = 0
    return pairs


def without_relations(graph: Graph, relations: Mask) -> Graph:
    """The graph without the facts of these relations."""
    return graph.with_facts(graph.facts[~relations[graph.facts[:, 1]]])


def fit_inverses(embedding: Embedding, graph: Graph, inverting: Mask) -> Embedding:
    """Complete an embedding that was trained without the ``inverting`` relations.

    Those are fitted, and so are the ordinary relations that have no facts and that one of them defines.
    """
    if embedding.reverses is None:
        return embedding
    has_no_facts = graph.relation_sizes == 0
    # No fact trained these reverses. As zeros they give way to the forward matrix.
    reverses = np.where(has_no_facts[:, None, None, None], np.float32(0), embedding.reverses)

    inverting_facts = graph.facts[inverting[graph.facts[:, 1]]]
    is_named = np.isin(np.arange(graph.relations), inverting_facts[:, ::2])
    is_ordinary = ~graph.slots.any(axis=1)
    defined = is_named & is_ordinary & has_no_facts
    return fit_definitions(replace(embedding, reverses=reverses), graph, inverting | defined)
