"""Fitting one group of new entities, and the new relations, by Adam on the training's loss with a Gaussian prior.

A question is *moving* if its anchor or link is new. Otherwise it is *still*: its scores for fixed entities never
change, so they are summed once, and each step scores only the new entities. That makes it cheap to let them compete, as
wrong answers, in thousands of old questions. A question is known here by the number of its adjacency list.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from relatrix_models.data.direction import direction_of, forward_link
from relatrix_models.data.graph import Adjacency, Floats, Ids, Triples, as_questions
from relatrix_models.embedding import Embedding, closeness, flat, multiply, squared_norms
from relatrix_models.embedding.devices import pick_precision
from relatrix_models.fitting.optimizer import Adam

MOST_RIVALS = 4096  # fixed entities in a softmax; of more, a sample stands for all

_MOST_NEW_FACTS = 20_000
_OLD_QUESTIONS = 2048  # sampled from those that no new fact answers
# Where only relations are new, there are few numbers to learn.
_FACTS_PER_NEW_LINK = 1000
_RIVALS_FOR_NEW_LINKS = 512

_BATCH_SIZE = 256
_STILL_BATCH_SIZE = 8 * _BATCH_SIZE
_EPOCHS = 6
_FEWEST_STEPS = 36
_TINY_SOFTMAX = 1 << 16  # scores; where steps cost next to nothing, more are taken
_STEPS_IF_TINY = 200
_LEARNING_RATE = 0.25
_ENTITY_L2_PENALTY = 0.05
_LINK_L2_PENALTY = 0.1


@dataclass(frozen=True, eq=False)
class Wave:
    entities: Ids  # to fit, sorted
    links: Ids  # to fit, sorted
    fixed: Ids  # the entities already in place, sorted
    facts: Triples  # among the fixed entities and the wave's
    old_fact_weight: float  # how many of the graph's facts each of those about fixed entities alone stands for
    dura_weight: float  # of that regulariser in the model's training
    spread: float  # the standard deviation of the old entities' weights, which is the prior's width


class _SoftmaxTerms(NamedTuple):
    """For each question, over some of its candidates."""

    log_sum: Tensor  # log Σ exp(score)
    true_sum: Tensor  # the sum of the true answers' scores


class _FreeRows:
    """Some rows of a table, each its start plus ``spread`` times its ``moves``. The moves are what is fitted."""

    def __init__(self, table: Floats, ids: Ids, spread: float) -> None:
        self._table = table
        self._ids = ids
        self._start = torch.tensor(table[ids])
        self._spread = spread
        self.moves = torch.zeros_like(self._start)
        self.values = self._start

    def update(self) -> None:
        """Compute ``values`` from the moves, and write them to the table."""
        self.values = self._start + self._spread * self.moves
        self._table[self._ids] = self.values.detach().numpy()

    def __getitem__(self, ids: Ids) -> Tensor:
        """Any rows of the table. The free ones carry gradients."""
        rows = torch.from_numpy(self._table[ids])
        free = np.flatnonzero(np.isin(ids, self._ids))
        if not len(free):
            return rows
        values = self.values.index_select(0, torch.tensor(self._ids.searchsorted(ids[free])))
        return rows.index_copy_(0, torch.tensor(free), values)


def fit_wave(embedding: Embedding, link_matrices: Floats, wave: Wave, rng: np.random.Generator) -> Iterator[float]:
    """Move the wave's rows of ``embedding.entities`` and of ``link_matrices`` in place. Yields the share done."""
    is_new = np.isin(wave.facts[:, ::2], wave.entities).any(axis=1) | np.isin(
        forward_link(wave.facts[:, 1]), wave.links
    )
    if not is_new.any():
        return
    torch.set_num_threads(1)  # a validation model is fitted beside this one
    most_new_facts = _MOST_NEW_FACTS if len(wave.entities) else _FACTS_PER_NEW_LINK * len(wave.links)
    new_facts = rng.permutation(wave.facts[is_new])[:most_new_facts]
    loss = _WaveLoss(embedding, link_matrices, wave, wave.facts[~is_new], new_facts, rng)

    moving_count = len(loss.moving)
    still_count = len(loss.still)
    steps_per_epoch = max(-(-moving_count // _BATCH_SIZE), -(-still_count // _STILL_BATCH_SIZE), 1)
    is_tiny = (moving_count + still_count) * len(wave.fixed) < _TINY_SOFTMAX
    epochs = max(_EPOCHS, (_STEPS_IF_TINY if is_tiny else _FEWEST_STEPS) // steps_per_epoch)
    moving_batches = _shuffle_batches(moving_count, epochs, steps_per_epoch, rng)
    still_batches = _shuffle_batches(still_count, epochs, steps_per_epoch, rng)

    optimizer = Adam([loss.entities.moves, loss.links.moves])
    for step, (moving_rows, still_rows) in enumerate(zip(moving_batches, still_batches, strict=True)):
        loss.entities.update()
        loss.links.update()
        torch.autograd.backward(steps_per_epoch * loss.of_batch(moving_rows, still_rows) + loss.penalty())
        fraction = step / len(moving_batches)
        optimizer.step(_LEARNING_RATE * (1 - fraction))
        yield fraction
    loss.entities.update()
    loss.links.update()


def _shuffle_batches(count: int, epochs: int, steps_per_epoch: int, rng: np.random.Generator) -> list[Ids]:
    return [batch for _ in range(epochs) for batch in np.array_split(rng.permutation(count), steps_per_epoch)]


class _WaveLoss:
    """The cross-entropy of a wave's questions, as a function of the moves of its ``entities`` and ``links``."""

    def __init__(
        self,
        embedding: Embedding,
        link_matrices: Floats,
        wave: Wave,
        old_facts: Triples,
        new_facts: Triples,
        rng: np.random.Generator,
    ) -> None:
        self._embedding = embedding
        self._link_matrices = link_matrices
        self._wave = wave
        self._rng = rng
        self._answers = Adjacency(np.concatenate([old_facts, new_facts]))
        self._answer_counts = torch.tensor(self._answers.list_sizes).float()
        self.moving, self.still, self._still_weights = self._choose_questions(new_facts)
        self.entities = _FreeRows(embedding.entities, wave.entities, wave.spread)
        self.links = _FreeRows(link_matrices, wave.links, float(np.delete(link_matrices, wave.links, axis=0).std()))

        score = "distance" if embedding.distance else None
        self._precision = pick_precision(torch.device("cpu"), score, embedding.entities[0].size)
        self._first_fixed = torch.from_numpy(embedding.entities[wave.fixed[:MOST_RIVALS]]).to(self._precision)
        batches = np.array_split(self.still, len(self.still) // _BATCH_SIZE + 1)
        terms = [torch.stack(self._against_fixed(batch, self._still_queries(batch))) for batch in batches]
        self._still_against_fixed = torch.cat(terms, dim=1)

        self._dura_weight = wave.dura_weight * embedding.scale if len(wave.entities) else 0
        ends = new_facts[:, ::2]
        new_ends = wave.entities.searchsorted(ends[np.isin(ends, wave.entities)])
        self._fact_counts = torch.tensor(np.bincount(new_ends, minlength=len(wave.entities))).float()

    def of_batch(self, moving_rows: Ids, still_rows: Ids) -> Tensor:
        """The summed loss of the questions at these positions in ``moving`` and in ``still``."""
        anchors, links = self._answers.questions
        moving = self.moving[moving_rows]
        queries = flat(multiply(self.links[links[moving]], self.entities[anchors[moving]]))
        loss = self._losses(moving, queries, self._against_fixed(moving, queries)).sum()
        still = self.still[still_rows]
        against_fixed = _SoftmaxTerms(*self._still_against_fixed[:, still_rows])
        loss += self._losses(still, self._still_queries(still), against_fixed) @ self._still_weights[still_rows]
        if self._dura_weight:
            loss += self._dura_weight * (self._answer_counts[moving] @ squared_norms(queries))
        return loss

    def penalty(self) -> Tensor:
        """The prior, and the part of DURA that reads no question."""
        penalty = _ENTITY_L2_PENALTY / 2 * self.entities.moves.square().sum()
        penalty += _LINK_L2_PENALTY / 2 * self.links.moves.square().sum()
        if self._dura_weight:
            penalty += self._dura_weight * (self._fact_counts @ squared_norms(flat(self.entities.values)))
        return penalty

    def _choose_questions(self, new_facts: Triples) -> tuple[Ids, Ids, Tensor]:
        """The moving questions, some still ones, and how many of the graph's each of the latter stands for."""
        anchors, links = self._answers.questions
        has_matrix = (direction_of(links) == 0) | (self._embedding.reverses is not None)
        has_new_answer = np.zeros(len(links), dtype=bool)
        has_new_answer[self._answers.find_lists(*as_questions(new_facts)[:2])] = True
        is_moving = np.isin(anchors, self._wave.entities) | np.isin(links, self._wave.links)
        newly_answered = np.flatnonzero(has_matrix & has_new_answer & ~is_moving)
        untouched = np.flatnonzero(has_matrix & ~has_new_answer)
        sampled = self._rng.permutation(untouched)[:_OLD_QUESTIONS]
        sampled_weight = self._wave.old_fact_weight * len(untouched) / max(len(sampled), 1)
        weights = torch.tensor(np.repeat([1, sampled_weight], [len(newly_answered), len(sampled)])).float()
        return np.flatnonzero(has_matrix & is_moving), np.concatenate([newly_answered, sampled]), weights

    def _still_queries(self, questions: Ids) -> Tensor:
        anchors, links = self._answers.questions
        products = multiply(self._link_matrices[links[questions]], self._embedding.entities[anchors[questions]])
        return torch.from_numpy(flat(products))

    def _losses(self, questions: Ids, queries: Tensor, against_fixed: _SoftmaxTerms) -> Tensor:
        """Each question's cross-entropy, summed over its true answers, among the fixed and the new entities."""
        against_new = self._terms(questions, queries, self._wave.entities, self.entities.values)
        log_sums = against_new.log_sum.logaddexp(against_fixed.log_sum)
        return self._answer_counts[questions] * log_sums - against_new.true_sum - against_fixed.true_sum

    def _against_fixed(self, questions: Ids, queries: Tensor) -> _SoftmaxTerms:
        """Over the fixed entities. Where they are many, their true answers and a sample stand for all."""
        fixed = self._wave.fixed
        most_rivals = MOST_RIVALS if len(self._wave.entities) else _RIVALS_FOR_NEW_LINKS
        if len(fixed) <= min(most_rivals, MOST_RIVALS):
            return self._terms(questions, queries, fixed, self._first_fixed)
        _, answers = self._answers.ends_in(questions)
        is_fixed = fixed.take(fixed.searchsorted(answers), mode="clip") == answers
        true_answers = np.unique(answers[is_fixed])
        rivals = np.union1d(true_answers, self._rng.choice(fixed, most_rivals // 2))
        sampled_weight = (len(fixed) - len(true_answers)) / max(len(rivals) - len(true_answers), 1)
        log_weights = np.log(np.where(np.isin(rivals, true_answers), 1, sampled_weight), dtype=np.float32)
        return self._terms(questions, queries, rivals, torch.from_numpy(self._embedding.entities[rivals]), log_weights)

    def _terms(
        self, questions: Ids, queries: Tensor, candidates: Ids, matrices: Tensor, log_weights: Floats | float = 0
    ) -> _SoftmaxTerms:
        """Over the sorted ``candidates``, which have these ``matrices``, and each stand for exp(log weight) of them."""
        embedding = self._embedding
        scores = closeness(queries.to(self._precision), flat(matrices).to(self._precision), embedding.distance).float()
        scores = scores * embedding.scale + torch.tensor(embedding.offsets[candidates])
        rows, answers = self._answers.ends_in(questions)
        is_candidate = np.isin(answers, candidates)
        rows = rows[is_candidate]
        true_scores = scores[rows, candidates.searchsorted(answers[is_candidate])]
        true_sum = torch.zeros(len(questions)).index_add(0, torch.tensor(rows), true_scores)
        return _SoftmaxTerms((scores + torch.tensor(log_weights)).logsumexp(dim=1), true_sum)
