"""Fitting new entities and relations among old ones that do not move.

A new entity with a handful of facts could fit them in countless ways. So it starts among the old entities that
share its facts, and a Gaussian prior as wide as the old entities' spread keeps it near them.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from relatrix_models.data.attributes import Attributes
from relatrix_models.data.direction import both_links, forward_link, reverse_link
from relatrix_models.data.graph import Graph, Ids, Mask, Triples, as_facts
from relatrix_models.data.mapped import amended
from relatrix_models.embedding import Embedding, flat
from relatrix_models.fitting.control import Control, Progress
from relatrix_models.links.extension.starting_points import mean_of_peers, place_by_attributes
from relatrix_models.links.extension.wave import Wave, fit_wave

_WAVE_SIZE = 512  # new entities fitted together
_START_NOISE = 0.02  # as a share of the spread
_SAMPLED_FOR_SPREAD = 4096  # old entities
_MANY_FACTS = 50_000
_SAMPLED_FACTS = 16_384
_PEERS_PER_FACT = 64


class FactSample(NamedTuple):
    """Ordinary facts to fit new names to."""

    facts: Triples
    old_fact_weight: float = 1  # how many of the graph's facts each of those about old names alone stands for


def sample_facts(graph: Graph, is_free: Mask, rng: np.random.Generator) -> FactSample:
    """The facts to fit some entities to: all those of a small graph.

    Of a large graph: their own, some of the facts that have the same answers, and a sample of the rest.
    """
    facts = graph.ordinary
    adjacency = graph.neighbours
    entities = np.flatnonzero(is_free)
    if len(facts) < _MANY_FACTS + _PEERS_PER_FACT * graph.degrees[entities].sum():
        return FactSample(facts)
    rows, links, edges = adjacency.edges_from(entities)
    answers = adjacency.edge_ends[edges]
    own_facts = as_facts(entities[rows], links, answers)
    shared, peers = adjacency.ends_in(adjacency.find_lists(answers, reverse_link(links)), _PEERS_PER_FACT)
    peer_facts = as_facts(peers, links[shared], answers[shared])
    random_facts = facts[rng.integers(len(facts), size=_SAMPLED_FACTS)]
    sample = np.unique(np.concatenate([own_facts, peer_facts, random_facts]), axis=0)
    return FactSample(sample, len(facts) / len(sample))


def fit_newcomers(
    embedding: Embedding,
    sample: FactSample,
    is_free: Mask,
    new_relations: Ids,
    rng: np.random.Generator,
    control: Control,
    attributes: Attributes | None = None,
    dura_weight: float = 0,
) -> Embedding:
    """A copy of the embedding in which only the free entities and ``new_relations`` have been fitted afresh.

    A free entity with no fact is put among the others that are most like it in type and ``attributes``.
    ``dura_weight`` is that of the DURA regulariser in the embedding's training.
    """
    has_reverses = embedding.reverses is not None
    embedding = replace(embedding, entities=amended(embedding.entities, len(is_free), np.flatnonzero(is_free)))
    vectors = flat(embedding.entities)  # a view
    reverses = embedding.relations if embedding.reverses is None else embedding.reverses
    link_matrices = np.stack([embedding.relations, reverses], axis=1).reshape(-1, *reverses.shape[1:])
    free_links = both_links(new_relations).ravel() if has_reverses else forward_link(new_relations)

    facts = sample.facts
    is_placed = ~is_free
    has_facts = np.bincount(facts[:, ::2].ravel(), minlength=len(is_free)) > 0
    old = rng.permutation(np.flatnonzero(is_placed))
    # Having no facts is no evidence against an entity, so one that its attributes place is left there.
    by_attributes = place_by_attributes(vectors, is_free & ~has_facts, old[has_facts[old]], attributes or Attributes())
    waves = _order_waves(facts, is_placed | by_attributes)
    spread = float(np.sqrt(vectors[old[:_SAMPLED_FOR_SPREAD]].var(axis=0).mean() + 1e-8)) if len(old) > 1 else 1.0
    if not len(waves[0]):  # only relations are new, and no other fact bears on them
        facts = facts[np.isin(facts[:, 1], new_relations)]

    for done, entities in enumerate(waves):
        fixed = np.flatnonzero(is_placed)
        is_placed[entities] = True
        wave_facts = facts[is_placed[facts[:, 0]] & is_placed[facts[:, 2]]]
        if len(entities):
            # A little noise parts entities that would otherwise start, and so stay, alike.
            noise = _START_NOISE * spread * rng.standard_normal((len(entities), vectors.shape[1]), dtype=np.float32)
            vectors[entities] = mean_of_peers(vectors, entities, wave_facts) + noise
        wave = Wave(entities, free_links, fixed, wave_facts, sample.old_fact_weight, dura_weight, spread)
        for fraction in fit_wave(embedding, link_matrices, wave, rng):
            control.report(Progress((done + fraction) / len(waves), "fitting new names"))
    reverses_or_none = link_matrices[1::2].copy() if has_reverses else None
    return replace(embedding, relations=link_matrices[0::2].copy(), reverses=reverses_or_none)


def _order_waves(facts: Triples, is_old: Mask) -> list[Ids]:
    """The other entities in sorted groups, those fewest links away from an old one first. There is always a group."""
    new = np.flatnonzero(~is_old)
    if len(new) > _WAVE_SIZE:
        node_of_entity = np.cumsum(~is_old) * ~is_old  # all the old entities are one node, numbered 0
        edges = node_of_entity[facts[:, ::2]]
        edges = edges[edges.any(axis=1)]
        adjacency = sparse.csr_array((np.ones(len(edges)), tuple(edges.T)), shape=(len(new) + 1, len(new) + 1))
        distances = sparse.csgraph.dijkstra(adjacency, directed=False, indices=0, unweighted=True)[1:]
        new = new[np.argsort(distances, kind="stable")]
    wave_count = max(-(-len(new) // _WAVE_SIZE), 1)
    return [np.sort(wave) for wave in np.array_split(new, wave_count)]
