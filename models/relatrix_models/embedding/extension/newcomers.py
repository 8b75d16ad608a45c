"""Fitting new entities and relations among old ones that do not move.

A new entity with a handful of facts could fit them in countless ways. So it starts among the old entities that
share its facts, and a Gaussian prior with the old entities' covariance keeps it to the directions that they use.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from relatrix_models.data.graph import Floats, Ids, Mask, Triples, as_questions
from relatrix_models.embedding.extension.objective import Tables
from relatrix_models.embedding.extension.wave import RIVALS, Wave, fit_wave
from relatrix_models.embedding.mre import Embedding

_WAVE = 512  # new entities fitted together
_SHRINKAGE = 0.1  # of the covariance towards the identity, so that no direction is ruled out
_LINK_WORTH, _NOISE = 0.05, 0.02


def fit_newcomers(
    embedding: Embedding,
    facts: Triples,
    free: Mask,
    new_relations: Ids,
    rng: np.random.Generator,
    report: Callable[[float], None],
) -> Embedding:
    """Fit the ``free`` entities afresh, and ``new_relations``, to the whole graph's ordinary ``facts``."""
    both_ways = embedding.reverses is not None
    links = np.stack(
        [embedding.relations, embedding.relations if embedding.reverses is None else embedding.reverses], 1
    )
    links = links.reshape(-1, *links.shape[2:])
    tables = Tables(embedding.entities.copy(), links, embedding.offsets, embedding.distance, embedding.scale)
    placed = ~free
    spread = _spread(tables.entities[rng.permutation(np.flatnonzero(placed))[:RIVALS]])
    waves = _waves(facts, placed)
    free_links = (2 * new_relations[:, None] + np.arange(1 + both_ways)).reshape(-1)
    for number, entities in enumerate(waves):
        fixed = np.flatnonzero(placed)
        placed[entities] = True
        wave = Wave(entities, free_links, fixed, facts[placed[facts[:, 0]] & placed[facts[:, 2]]], both_ways)
        _start_among_peers(tables, wave, spread, rng)
        for done in fit_wave(tables, wave, spread, rng):
            report((number + done) / len(waves))
    return replace(
        embedding,
        entities=tables.entities,
        relations=links[0::2].copy(),
        reverses=links[1::2].copy() if both_ways else None,
    )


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


def _spread(entities: Floats) -> Floats:
    """(width, width): turns a row of unit Gaussians into a deviation like those of the old entities."""
    width = int(np.prod(entities.shape[1:]))
    if len(entities) < 2:
        return np.eye(width, dtype=np.float32)
    sample = entities.reshape(-1, width)
    sample = sample - sample.mean(axis=0)
    covariance = (sample.T @ sample / len(sample)).astype(np.float64)
    covariance += (_SHRINKAGE * covariance.diagonal().mean() + 1e-8) * np.eye(width)
    return np.linalg.cholesky(covariance).T.astype(np.float32, order="C")


def _start_among_peers(tables: Tables, wave: Wave, spread: Floats, rng: np.random.Generator) -> None:
    """Put each new entity at the mean of the fixed ones that have its facts or, failing that, its links."""
    anchors, links, answers = as_questions(wave.facts)
    own, count = np.isin(anchors, wave.entities), len(wave.entities)
    flat = tables.entities.reshape(len(tables.entities), len(spread))
    total, weight = np.zeros((count, len(spread)), dtype=np.float32), np.full(count, 1e-9, dtype=np.float32)
    for traits, worth in ((links << 32 | answers, 1.0), (links, _LINK_WORTH)):
        wanted, columns = np.unique(traits[own], return_inverse=True)
        shared = ~own & np.isin(traits, wanted)
        rows = wanted.searchsorted(traits[shared])
        peers = np.bincount(rows, minlength=len(wanted))
        means = _table(1 / peers[rows], rows, anchors[shared], (len(wanted), len(flat))) @ flat
        mine = _table(
            worth * (peers[columns] > 0), wave.entities.searchsorted(anchors[own]), columns, (count, len(wanted))
        )
        total += mine @ means
        weight += mine.sum(axis=1)
    # A little noise parts entities that would otherwise start, and so stay, alike.
    flat[wave.entities] = total / weight[:, None] + _NOISE * rng.standard_normal(total.shape, dtype=np.float32) @ spread


def _table(values: NDArray[np.floating], rows: Ids, columns: Ids, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((values.astype(np.float32), (rows, columns)), shape=shape)
