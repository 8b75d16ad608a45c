"""Fitting new entities and relations among old ones that do not move.

A new entity with a handful of facts could fit them in countless ways. So it starts among the old entities that
share its facts, and a Gaussian prior as wide as the old entities' spread keeps it near them.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from relatrix_models.data.attributes import NO_TYPE, Attributes
from relatrix_models.data.graph import Doubles, Floats, Graph, Ids, Mask, Triples, as_questions, pack, spans
from relatrix_models.data.mapped import amended
from relatrix_models.embedding.mre import Embedding, flat

_WAVE = 512  # new entities fitted together
_LINK_WORTH, _NOISE = 0.05, 0.02
_FOR_SPREAD, _FOR_LIKENESS = 4096, 20_000  # old entities sampled
_BANDS = 8  # numbers and dates are alike if they fall between the same quantiles
_NEARLY_AS_LIKE = 0.8
_MANY_FACTS, _SAMPLED_FACTS, _PEERS = 50_000, 16_384, 64


def bearing_on(graph: Graph, free: Mask, rng: np.random.Generator) -> tuple[Triples, float]:
    """The facts to fit some entities to, and how many of the graph's each of those about other entities stands for.

    Of a large graph: their own, some of those that have the same answers, and a sample of the rest.
    """
    facts, index, entities = graph.ordinary, graph.neighbours, np.flatnonzero(free)
    if len(facts) < _MANY_FACTS + _PEERS * graph.degrees[entities].sum():
        return facts, 1
    rows, links, edges = index.edges_from(entities)
    ends = index.edge_ends[edges]
    fans = index.find_lists(ends, links ^ 1)
    shared, edges = spans(index.list_starts[fans], np.minimum(index.list_sizes[fans], _PEERS))
    links, ends = np.append(links, links[shared]), np.append(ends, ends[shared])
    near = np.column_stack([np.append(entities[rows], index.edge_ends[edges]), links >> 1, ends])
    near = np.where(links[:, None] & 1, near[:, ::-1], near)
    some = np.unique(np.concatenate([near, facts[rng.integers(len(facts), size=_SAMPLED_FACTS)]]), axis=0)
    return some, len(facts) / len(some)


def fit_newcomers(
    embedding: Embedding,
    facts: Triples,
    free: Mask,
    new_relations: Ids,
    rng: np.random.Generator,
    report: Callable[[float], None],
    attributes: Attributes | None = None,
    stands_for: float = 1,
    dura: float = 0,
) -> Embedding:
    """Fit the ``free`` entities afresh, and ``new_relations``, to ordinary ``facts``; see ``bearing_on``.

    A free entity with no fact is put among the others that are most like it in type and ``attributes``.
    """
    from relatrix_models.links.extension.wave import Wave, fit_wave  # which loads PyTorch

    both_ways = embedding.reverses is not None
    model = replace(embedding, entities=amended(embedding.entities, len(free), np.flatnonzero(free)))
    links = np.stack([model.relations, model.relations if model.reverses is None else model.reverses], axis=1)
    links = links.reshape(-1, *links.shape[2:])
    free_links = (2 * new_relations[:, None] + np.arange(1 + both_ways)).reshape(-1)
    placed, linked = ~free, np.bincount(facts[:, ::2].ravel(), minlength=len(free)) > 0
    old = rng.permutation(np.flatnonzero(placed))
    # Having no facts is no evidence against an entity, so one that its attributes place is left there.
    described = _start_among_alike(flat(model.entities), free & ~linked, old[linked[old]], attributes or Attributes())
    waves, sample = _waves(facts, placed | described), flat(model.entities[old[:_FOR_SPREAD]])
    spread = float(np.sqrt(sample.var(axis=0).mean() + 1e-8)) if len(sample) > 1 else 1.0
    if not len(waves[0]):  # no other fact bears on a relation
        facts = facts[np.isin(facts[:, 1], new_relations)]
    for number, entities in enumerate(waves):
        fixed = np.flatnonzero(placed)
        placed[entities] = True
        wave = Wave(entities, free_links, fixed, facts[placed[facts[:, 0]] & placed[facts[:, 2]]], stands_for, dura)
        if len(entities):
            # A little noise parts entities that would otherwise start, and so stay, alike.
            noise = _NOISE * spread * rng.standard_normal((len(entities), sample.shape[1]), dtype=np.float32)
            flat(model.entities)[entities] = _mean_of_peers(flat(model.entities), entities, wave.facts) + noise
        for done in fit_wave(model, links, wave, spread, rng):
            report((number + done) / len(waves))
    return replace(model, relations=links[0::2].copy(), reverses=links[1::2].copy() if both_ways else None)


def _waves(facts: Triples, old: Mask) -> list[Ids]:
    """The new entities in groups, those fewest links away from an old one first."""
    new = np.flatnonzero(~old)
    if len(new) > _WAVE:
        # All the old entities count as one node, numbered 0.
        ends = (np.cumsum(~old) * ~old)[facts[:, ::2]]
        ends = ends[ends.any(axis=1)]
        edges = sparse.csr_array((np.ones(len(ends)), tuple(ends.T)), shape=(len(new) + 1,) * 2)
        new = new[np.argsort(sparse.csgraph.dijkstra(edges, False, 0, unweighted=True)[1:], kind="stable")]
    return [np.sort(wave) for wave in np.array_split(new, max(-(-len(new) // _WAVE), 1))]


def _mean_of_peers(rows: Floats, entities: Ids, facts: Triples) -> Floats:
    """For each of ``entities``, the mean of the others that have its facts or, failing that, its links."""
    anchors, links, answers = as_questions(facts)
    own, count = np.isin(anchors, entities), len(entities)
    total, weight = np.zeros((count, rows.shape[1]), dtype=np.float32), np.full(count, 1e-9, dtype=np.float32)
    for traits, worth in ((pack(links, answers), 1.0), (links, _LINK_WORTH)):
        wanted, columns = np.unique(traits[own], return_inverse=True)
        shared = ~own & np.isin(traits, wanted)
        held = wanted.searchsorted(traits[shared])
        peers = np.bincount(held, minlength=len(wanted))
        means = _table(1 / peers[held], held, anchors[shared], (len(wanted), len(rows))) @ rows
        mine = _table(worth * (peers[columns] > 0), entities.searchsorted(anchors[own]), columns, (count, len(wanted)))
        total += mine @ means
        weight += mine.sum(axis=1)
    return total / weight[:, None]


def _start_among_alike(rows: Floats, new: Mask, old: Ids, attributes: Attributes) -> Mask:
    """Put each new entity at the mean of the old ones that share its rarest values. Gives those that share any."""
    typed, found = np.flatnonzero(attributes.types != NO_TYPE), np.zeros_like(new)
    if not new.any() or not (len(typed) or attributes.columns):
        return found
    owners, values = [typed], [attributes.types[typed]]
    for number, column in enumerate(attributes.columns, start=1):
        value = column.values if column.levels else _bands(column.values)
        owners.append(column.entities)
        values.append(pack(np.full(len(value), number), value.astype(np.int64)))
    _, traits, holders = np.unique(np.concatenate(values), return_inverse=True, return_counts=True)
    table = _table(
        np.sqrt(np.log1p(len(rows) / holders))[traits], np.concatenate(owners), traits, (len(rows), len(holders))
    )
    old = old[:_FOR_LIKENESS]
    for part in np.array_split(np.flatnonzero(new), new.sum() // _WAVE + 1):
        likeness = (table[part] @ table[old].T).toarray()
        alike = likeness > _NEARLY_AS_LIKE * likeness.max(axis=1, keepdims=True, initial=0)
        found[part] = shares = alike.any(axis=1)
        rows[part[shares]] = alike[shares] @ rows[old] / alike[shares].sum(axis=1, keepdims=True)
    return found


def _bands(values: Doubles) -> Ids:
    return np.sort(values).searchsorted(values) * _BANDS // max(len(values), 1)


def _table(values: NDArray[np.floating], rows: Ids, columns: Ids, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((values.astype(np.float32), (rows, columns)), shape=shape)
