"""Facts grouped by question, and shuffled into minibatches.

A *row* is one question with up to ``ANSWERS_A_ROW`` of its answers. It is scored once and counts once for each of
them, which gives the same loss as scoring every fact, for a fraction of the arithmetic.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from relatrix_models.data.graph import Adjacency, Floats, Graph, Ids, spans
from relatrix_models.embedding.blocks.schedule import ANSWERS_A_ROW, Recipe, rows_for

_CANDIDATE_MULTIPLE = 128  # PyTorch compiles a bfloat16 product anew for each shape, so the shapes are kept few

# Streams of random numbers.
_SHUFFLING = 0
_SAMPLING = 1


@dataclass(frozen=True, eq=False)
class Minibatch:
    """Some rows. Anchors and answers are positions in ``candidates``, or entity ids where all entities compete."""

    anchors: Ids  # (rows,)
    links: Ids  # (rows,)
    answer_counts: Ids  # (rows,)
    answers: Ids  # of every row, one row after another
    answer_rows: Ids  # (answers,): the row that each belongs to
    false_rows: Ids  # those whose statement is stored as false; such a row has one answer
    sampled_answers: Ids  # (rows,): one answer of each, at random
    dropout_offset: float = 0.0  # in [0, 1): where the batch's dropout mask starts
    candidates: Ids | None = None
    # The logQ correction of a sampled softmax: −log of each candidate's probability of being in a batch.
    corrections: Floats | None = None


class Batches:
    """An endless series in which any batch can be made from its number alone, so a run can resume anywhere."""

    def __init__(self, graph: Graph, recipe: Recipe, seed: int) -> None:
        self._entities = graph.entities
        self._negatives = recipe.negatives
        self._seed = seed

        # Shuffling the facts first gives each member its own division of a question's answers into rows.
        true = Adjacency(graph.ordinary[np.random.default_rng(seed).permutation(len(graph.ordinary))])
        false = Adjacency(graph.false_facts[~graph.is_higher_order(graph.false_facts)])
        true_rows = _as_rows(true, ANSWERS_A_ROW, first_answer=0)
        false_rows = _as_rows(false, 1, first_answer=len(true.edge_ends))
        self._rows = np.concatenate([true_rows, false_rows])
        self._first_false_row = len(true_rows)
        self._answers = np.concatenate([true.edge_ends, false.edge_ends], dtype=np.int32)
        self.per_epoch = max(math.ceil(len(self._rows) / recipe.batch_size), 1)
        self._shuffled_epoch = -1
        self._corrections = self._sampling_corrections()

    def __getitem__(self, step: int) -> Minibatch:
        epoch, number = divmod(step, self.per_epoch)
        if epoch != self._shuffled_epoch:
            self._order = np.random.default_rng([self._seed, _SHUFFLING, epoch]).permutation(len(self._rows))
            self._shuffled_epoch = epoch
        rows = self._order[number :: self.per_epoch]
        anchors, links, starts, counts = self._rows[rows].T.astype(np.int64, order="C")
        answer_rows, positions = spans(starts, counts)
        answers = self._answers[positions].astype(np.int64)

        rng = np.random.default_rng([self._seed, _SAMPLING, step])
        sampled = counts.cumsum() - 1 - rng.integers(counts)
        false_rows = np.flatnonzero(rows >= self._first_false_row)
        batch = Minibatch(anchors, links, counts, answers, answer_rows, false_rows, answers[sampled])
        if self._negatives:
            batch = self._with_sampled_candidates(batch, rng)
        return replace(batch, dropout_offset=rng.random())

    def _with_sampled_candidates(self, batch: Minibatch, rng: np.random.Generator) -> Minibatch:
        """The batch's own entities are the negatives that matter most, being drawn by frequency, and come free."""
        own, positions = np.unique(np.concatenate([batch.anchors, batch.answers]), return_inverse=True)
        others = rng.choice(self._entities, self._negatives + _CANDIDATE_MULTIPLE, replace=False)
        candidates = np.concatenate([own, others[~np.isin(others, own, kind="table")]])
        rounded_count = len(candidates) - len(candidates) % _CANDIDATE_MULTIPLE
        candidates = candidates[: max(rounded_count, len(own))]
        return replace(
            batch,
            anchors=positions[: len(batch.anchors)],
            answers=positions[len(batch.anchors) :],
            sampled_answers=own.searchsorted(batch.sampled_answers),
            candidates=candidates,
            corrections=self._corrections[candidates],
        )

    def _sampling_corrections(self) -> Floats:
        """For each entity, −log of its probability of being a candidate, taking its appearances as Poisson."""
        as_answer = np.bincount(self._answers, minlength=self._entities)
        as_anchor = np.bincount(self._rows[:, 0], minlength=self._entities)
        at_random = (self._negatives + _CANDIDATE_MULTIPLE / 2) / max(self._entities, 1)
        appearances = (as_answer + as_anchor) / self.per_epoch + at_random
        corrections: Floats = -np.log(-np.expm1(-appearances)).astype(np.float32)
        return corrections


def _as_rows(index: Adjacency, answers_a_row: int, first_answer: int) -> NDArray[np.uint32]:
    """(rows, 4): each row's anchor, its link, where its answers start, and how many they are."""
    counts = index.answer_counts
    questions, numbers = spans(np.zeros_like(counts), rows_for(counts, answers_a_row))
    earlier_answers = answers_a_row * numbers
    anchors, links = index.questions
    rows = np.empty((len(questions), 4), dtype=np.uint32)
    rows[:, 0] = anchors[questions]
    rows[:, 1] = links[questions]
    rows[:, 2] = first_answer + index.list_starts[questions] + earlier_answers
    rows[:, 3] = np.minimum(counts[questions] - earlier_answers, answers_a_row)
    return rows
