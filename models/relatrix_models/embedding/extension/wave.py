"""Fitting one group of new entities, and the new relations, by Adam on the softmax loss with a Gaussian prior.

A question *moves* if its anchor or link is new. Otherwise it is *still*: its scores for fixed entities never change,
so they are summed once, and each step scores only the new entities. That makes it cheap to let them compete, as wrong
answers, in thousands of old questions.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from relatrix_models.comparators.adam import Adam
from relatrix_models.data.graph import Answers, Floats, Ids, Triples, as_questions
from relatrix_models.embedding.extension.objective import Batch, Tables, gradients

RIVALS = 4096  # fixed entities in a softmax; of more, a sample stands for all
_MOST_FACTS, _OLD_QUESTIONS = 20_000, 16_384
_BATCH, _EPOCHS, _FEWEST_STEPS = 256, 6, 36
_TINY_SOFTMAX, _TINY_STEPS = 1 << 16, 200  # where steps cost next to nothing, more are taken
_RATE, _ENTITY_PRIOR, _LINK_PRIOR = 0.25, 0.2, 0.1


@dataclass(frozen=True, eq=False)
class Wave:
    entities: Ids  # sorted
    links: Ids  # sorted
    fixed: Ids  # the entities already in place
    facts: Triples  # all those among the fixed and the wave's entities
    both_ways: bool  # whether the model has reverse matrices

    def questions(self, facts: Triples) -> Ids:
        anchors, links, _ = as_questions(facts)
        # On millions of keys, sorting is many times faster than the hashing of ``np.unique``.
        keys = np.sort((anchors << 32 | links)[: None if self.both_ways else len(facts)])
        return keys[np.diff(keys, prepend=-1) > 0]


def fit_wave(tables: Tables, wave: Wave, spread: Floats, rng: np.random.Generator) -> Iterator[float]:
    """Move the wave's matrices in place, giving the share done after each step.

    An entity is its start plus a row of unit Gaussians times ``spread``, and that row is what is fitted.
    """
    is_new = np.isin(wave.facts[:, ::2], wave.entities).any(axis=1) | np.isin(2 * wave.facts[:, 1], wave.links)
    if not is_new.any():
        return
    old, new = wave.facts[~is_new], rng.permutation(wave.facts[is_new])[:_MOST_FACTS]
    answers = Answers(np.concatenate([old, new]))
    flat = tables.entities.reshape(len(tables.entities), len(spread))
    entity_start, link_start = flat[wave.entities], tables.links[wave.links]
    link_spread = float(np.delete(tables.links, wave.links, axis=0).std())
    entity_moves, link_moves = np.zeros_like(entity_start), np.zeros_like(link_start)
    adam = Adam([entity_moves, link_moves])
    for done, moving, still in _steps(tables, wave, old, new, answers, rng):
        for_entities, for_links = gradients(tables, moving, answers, wave.entities, wave.links)
        for_entities += gradients(tables, still, answers, wave.entities, wave.links)[0]
        slopes = (
            for_entities @ spread.T + _ENTITY_PRIOR * entity_moves,
            for_links * link_spread + _LINK_PRIOR * link_moves,
        )
        adam.step(slopes, _RATE * (1 - done))
        flat[wave.entities] = entity_start + entity_moves @ spread
        tables.links[wave.links] = link_start + link_moves * link_spread
        yield done


def _steps(
    tables: Tables, wave: Wave, old: Triples, new: Triples, answers: Answers, rng: np.random.Generator
) -> Iterator[tuple[float, Batch, Batch]]:
    """For each step: the share done, and a batch of moving and of still questions, each weighted to stand for all."""
    touched = wave.questions(new)
    moves = np.isin(touched >> 32, wave.entities) | np.isin(touched & 0xFFFFFFFF, wave.links)
    others = np.setdiff1d(wave.questions(old), touched, assume_unique=True)
    sampled = rng.permutation(others)[: _OLD_QUESTIONS if len(wave.entities) else 0]
    moving, still = touched[moves], np.concatenate([touched[~moves], sampled])
    weights = np.repeat([1, len(others) / max(len(sampled), 1)], [len(touched) - len(moving), len(sampled)])
    parts = np.array_split(still, len(still) // _BATCH + 1)
    rest = np.concatenate([_log_total(tables, part, *_rivals(part, answers, wave.fixed, rng)) for part in parts])

    per_epoch = max(-(-len(moving) // _BATCH), -(-len(still) // (8 * _BATCH)), 1)
    tiny = (len(moving) + len(still)) * len(wave.fixed) < _TINY_SOFTMAX
    epochs = max(_EPOCHS, (_TINY_STEPS if tiny else _FEWEST_STEPS) // per_epoch)
    for epoch in range(epochs):
        shuffled = (np.array_split(rng.permutation(each), per_epoch) for each in (moving, np.arange(len(still))))
        for step, (keys, part) in enumerate(zip(*shuffled, strict=True)):
            rivals, log_counts = _rivals(keys, answers, wave.fixed, rng)
            columns, log_counts = np.concatenate([wave.entities, rivals]), np.pad(log_counts, (len(wave.entities), 0))
            yield (
                (epoch + step / per_epoch) / epochs,
                _batch(keys, per_epoch, columns, log_counts, -np.inf),
                _batch(still[part], weights[part] * per_epoch, wave.entities, 0, rest[part]),
            )


def _batch(keys: Ids, weights: ArrayLike, columns: Ids, log_counts: ArrayLike, rest: ArrayLike) -> Batch:
    def filled(count: int, values: ArrayLike) -> Floats:
        return np.full(count, values, dtype=np.float32)

    anchors, links = keys >> 32, keys & 0xFFFFFFFF
    return Batch(
        anchors, links, filled(len(keys), weights), columns, filled(len(columns), log_counts), filled(len(keys), rest)
    )


def _rivals(keys: Ids, answers: Answers, fixed: Ids, rng: np.random.Generator) -> tuple[Ids, Floats]:
    """The fixed candidates for some questions, and the log of how many each stands for."""
    if len(fixed) <= RIVALS:
        return fixed, np.zeros(len(fixed), dtype=np.float32)
    true = np.unique(answers.to_each(keys >> 32, keys & 0xFFFFFFFF)[1])
    true = true[fixed[fixed.searchsorted(true).clip(max=len(fixed) - 1)] == true]
    drawn = np.setdiff1d(rng.choice(fixed, RIVALS // 2), true)
    counts = np.repeat([1, (len(fixed) - len(true)) / max(len(drawn), 1)], [len(true), len(drawn)])
    return np.concatenate([true, drawn]), np.log(counts, dtype=np.float32)


def _log_total(tables: Tables, keys: Ids, rivals: Ids, log_counts: Floats) -> Floats:
    """log Σ exp(score) over the fixed candidates."""
    candidates, extra = tables.candidates(rivals)
    scores = tables.queries(keys >> 32, keys & 0xFFFFFFFF) @ candidates.T
    scores += extra + log_counts
    top = scores.max(axis=1, initial=-1e30)
    scores -= top[:, None]
    total: Floats = top + np.log(np.exp(scores, out=scores).sum(axis=1) + 1e-30)
    return total
