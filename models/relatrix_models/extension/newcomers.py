"""Fitting new entities and relations among old ones that do not move.

A new entity with a handful of facts could fit them in countless ways. So it starts among the old entities that
share its facts, and a Gaussian prior with the old entities' covariance keeps it to the directions that they use.
It also competes, as a wrong answer, in the old questions: otherwise it would crowd out their answers.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from relatrix_models.comparators.adam import Adam
from relatrix_models.extension.objective import Batch, Tables, gradients
from relatrix_models.graph import Answers, Floats, Ids, Mask, Triples, as_questions
from relatrix_models.mre import Embedding

_WAVE = 512  # new entities fitted together
_FACTS_PER_WAVE = 20_000
_RIVALS = 4096  # fixed entities in a softmax; more are sampled
_OLD_QUESTIONS = 16_384
_BATCH, _EPOCHS, _FEWEST_STEPS = 256, 12, 60
_TINY_SOFTMAX, _TINY_STEPS = 1 << 15, 200  # where steps cost next to nothing, more are taken
_RATE, _PRIOR, _LINK_PRIOR, _SHRINKAGE = 0.2, 0.5, 0.1, 0.1


def fit_newcomers(
    embedding: Embedding,
    facts: Triples,
    old_entities: int,
    new_relations: Ids,
    rng: np.random.Generator,
    report: Callable[[float], None],
) -> Embedding:
    """Fit the entities from ``old_entities`` on, and ``new_relations``, to the whole graph's ordinary ``facts``."""
    both_ways = embedding.reverses is not None
    links = np.stack(
        [embedding.relations, embedding.relations if embedding.reverses is None else embedding.reverses], 1
    )
    links = links.reshape(-1, *links.shape[2:])
    tables = Tables(embedding.entities.copy(), links, embedding.offsets, embedding.distance, embedding.scale)
    placed = np.arange(len(tables.entities)) < old_entities
    spread = _spread(tables.entities[:old_entities], rng)
    waves = _waves(facts, placed)
    for number, wave in enumerate(waves):
        fixed = np.flatnonzero(placed)
        placed[wave] = True
        usable = facts[placed[facts[:, 0]] & placed[facts[:, 2]]]
        _start_among_peers(tables, usable, wave, fixed, spread, rng)
        free_links = (2 * new_relations[:, None] + np.arange(1 + both_ways)).reshape(-1)
        for done in _fit_wave(tables, usable, wave, free_links, fixed, spread, both_ways, rng):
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
        ends = np.maximum(facts[:, ::2] - new[0] + 1, 0)
        ends = ends[ends.any(axis=1)]
        edges = sparse.csr_array((np.ones(len(ends)), tuple(ends.T)), shape=(len(new) + 1,) * 2)
        new = new[np.argsort(sparse.csgraph.dijkstra(edges, False, 0, unweighted=True)[1:], kind="stable")]
    return [np.sort(wave) for wave in np.array_split(new, max(-(-len(new) // _WAVE), 1))]


def _spread(entities: Floats, rng: np.random.Generator) -> Floats:
    """(width, width): turns a row of unit Gaussians into a deviation like those of the old entities."""
    width = int(np.prod(entities.shape[1:]))
    if len(entities) < 2:
        return np.eye(width, dtype=np.float32)
    sample = entities[rng.permutation(len(entities))[:_RIVALS]].reshape(-1, width)
    sample = sample - sample.mean(axis=0)
    covariance = (sample.T @ sample / len(sample)).astype(np.float64)
    covariance += (_SHRINKAGE * covariance.diagonal().mean() + 1e-8) * np.eye(width)
    return np.linalg.cholesky(covariance).T.astype(np.float32, order="C")


def _start_among_peers(
    tables: Tables, facts: Triples, wave: Ids, fixed: Ids, spread: Floats, rng: np.random.Generator
) -> None:
    """Put each new entity at the mean of the fixed ones that have its facts or, failing that, its links."""
    anchors, links, answers = as_questions(facts)
    own, peer = np.isin(anchors, wave), np.isin(anchors, fixed)
    flat = tables.entities.reshape(len(tables.entities), len(spread))
    total, weight = np.zeros((len(wave), len(spread)), dtype=np.float32), np.full(len(wave), 1e-9, dtype=np.float32)
    for traits, worth in ((links << 32 | answers, 1.0), (links, 0.05)):
        wanted, columns = np.unique(traits[own], return_inverse=True)
        shared = peer & np.isin(traits, wanted)
        rows = wanted.searchsorted(traits[shared])
        peers = np.bincount(rows, minlength=len(wanted))
        means = _table(1 / peers[rows], rows, anchors[shared], (len(wanted), len(flat))) @ flat
        shape = (len(wave), len(wanted))
        mine = _table(worth * (peers[columns] > 0), wave.searchsorted(anchors[own]), columns, shape)
        total += mine @ means
        weight += mine.sum(axis=1)
    # A little noise parts entities that would otherwise start, and so stay, alike.
    flat[wave] = total / weight[:, None] + 0.02 * rng.standard_normal(total.shape, dtype=np.float32) @ spread


def _table(values: Floats, rows: Ids, columns: Ids, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((values.astype(np.float32), (rows, columns)), shape=shape)


def _fit_wave(
    tables: Tables,
    facts: Triples,
    wave: Ids,
    free_links: Ids,
    fixed: Ids,
    spread: Floats,
    both_ways: bool,
    rng: np.random.Generator,
) -> Iterator[float]:
    """Run Adam on the wave and the free links, giving the share done after each step."""
    is_new = np.isin(facts[:, ::2], wave).any(axis=1) | np.isin(2 * facts[:, 1], free_links)
    if not is_new.any():
        return
    new = rng.permutation(facts[is_new])[:_FACTS_PER_WAVE]
    answers = Answers(np.concatenate([facts[~is_new], new]))
    touched, others = _questions(new, both_ways), _questions(facts[~is_new], both_ways)
    moves = np.isin(touched >> 32, wave) | np.isin(touched & 0xFFFFFFFF, free_links)
    others = np.setdiff1d(others, touched, assume_unique=True)
    sampled = rng.permutation(others)[: _OLD_QUESTIONS if len(wave) else 0]
    moving, still = touched[moves], np.concatenate([touched[~moves], sampled])
    still_weights = np.repeat([1, len(others) / max(len(sampled), 1)], [(~moves).sum(), len(sampled)])
    rest = np.concatenate(
        [_log_total(tables, part, answers, fixed, rng) for part in np.array_split(still, len(still) // _BATCH + 1)]
    )

    flat = tables.entities.reshape(len(tables.entities), len(spread))
    entity_start, link_start = flat[wave], tables.links[free_links]
    link_spread = float(np.delete(tables.links, free_links, axis=0).std())
    entity_moves, link_moves = np.zeros_like(entity_start), np.zeros_like(link_start)
    adam = Adam([entity_moves, link_moves])
    per_epoch = max(-(-len(moving) // _BATCH), 1)
    steps = max(
        _EPOCHS * per_epoch,
        _TINY_STEPS if len(still) + len(moving) * len(fixed) < _TINY_SOFTMAX and len(still) < 1000 else _FEWEST_STEPS,
    )
    for step in range(steps):
        if step % per_epoch == 0:
            moving_parts = np.array_split(rng.permutation(moving), per_epoch)
            still_parts = np.array_split(rng.permutation(len(still)), per_epoch)
        keys, part = moving_parts[step % per_epoch], still_parts[step % per_epoch]
        rivals, log_counts = _rivals(keys, answers, fixed, rng)
        batches = (
            _batch(keys, np.full(len(keys), per_epoch), np.concatenate([wave, rivals]), log_counts, -np.inf),
            _batch(still[part], still_weights[part] * per_epoch, wave, log_counts[:0], rest[part]),
        )
        for_entities, for_links = map(
            sum, zip(*(gradients(tables, batch, answers, wave, free_links) for batch in batches), strict=True)
        )
        adam.step(
            [for_entities @ spread.T + _PRIOR * entity_moves, for_links * link_spread + _LINK_PRIOR * link_moves],
            _RATE * (1 - step / steps),
        )
        flat[wave] = entity_start + entity_moves @ spread
        tables.links[free_links] = link_start + link_moves * link_spread
        yield (step + 1) / steps


def _questions(facts: Triples, both_ways: bool) -> Ids:
    anchors, links, _ = as_questions(facts)
    return np.unique((anchors << 32 | links)[: None if both_ways else len(facts)])


def _batch(keys: Ids, weights: Floats, columns: Ids, log_counts: Floats, rest: Floats | float) -> Batch:
    """``log_counts`` is for the last of the columns; the others stand for themselves."""
    log_counts = np.pad(log_counts, (len(columns) - len(log_counts), 0))
    rests = np.full(len(keys), rest, dtype=np.float32)
    return Batch(keys >> 32, keys & 0xFFFFFFFF, weights.astype(np.float32), columns, log_counts, rests)


def _rivals(keys: Ids, answers: Answers, fixed: Ids, rng: np.random.Generator) -> tuple[Ids, Floats]:
    """The fixed candidates for some questions, and the log of how many each stands for."""
    if len(fixed) <= _RIVALS:
        return fixed, np.zeros(len(fixed), dtype=np.float32)
    true = np.intersect1d(answers.to_each(keys >> 32, keys & 0xFFFFFFFF)[1], fixed)
    drawn = np.setdiff1d(rng.choice(fixed, _RIVALS // 2), true)
    counts = np.repeat([1, (len(fixed) - len(true)) / max(len(drawn), 1)], [len(true), len(drawn)])
    return np.concatenate([true, drawn]), np.log(counts, dtype=np.float32)


def _log_total(tables: Tables, keys: Ids, answers: Answers, fixed: Ids, rng: np.random.Generator) -> Floats:
    """log Σ exp(score) over the fixed candidates, which for a fixed question never changes."""
    rivals, log_counts = _rivals(keys, answers, fixed, rng)
    candidates, extra = tables.candidates(rivals)
    scores = tables.queries(keys >> 32, keys & 0xFFFFFFFF) @ candidates.T + (extra + log_counts)
    top = scores.max(axis=1, initial=-1e30)
    total: Floats = top + np.log(np.exp(scores - top[:, None]).sum(axis=1) + 1e-30)
    return total
