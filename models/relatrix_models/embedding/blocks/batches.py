"""Facts grouped by question and dealt into batches.

A *row* is one question with up to ``ANSWERS_A_ROW`` of its answers. It is scored once and counts once for each of
them, which gives the same loss as scoring every fact, for a fraction of the arithmetic.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from relatrix_models.data.graph import Adjacency, Floats, Graph, Ids, spans
from relatrix_models.embedding.blocks.schedule import ANSWERS_A_ROW, Recipe

_ROUNDED_TO = 128  # candidates: PyTorch compiles a bfloat16 product anew for each shape


@dataclass(frozen=True, eq=False)
class Minibatch:
    """Anchors and answers are positions in ``candidates``, or entity ids where all entities compete."""

    anchors: Ids  # (rows,)
    links: Ids  # (rows,)
    counts: Ids  # (rows,): how many answers each has
    rows: Ids  # (answers,): whose answer each is
    answers: Ids
    false: Ids  # the rows whose answers are stored as false; such a row has one
    drawn_answers: Ids  # (rows,): one answer of each
    draw: float  # in [0, 1), to place the dropout mask
    candidates: Ids | None = None
    # −log of each candidate's chance of being in a batch. Added to its score, it stands in for those left out.
    corrections: Floats | None = None


class Batches:
    """An endless series in which any batch can be made from its number alone, so a run can resume anywhere."""

    def __init__(self, graph: Graph, recipe: Recipe, seed: int) -> None:
        true = Adjacency(graph.ordinary[np.random.default_rng(seed).permutation(len(graph.ordinary))])
        false = Adjacency(graph.false_facts[~graph.is_higher_order(graph.false_facts)])
        columns = [_rows(true, ANSWERS_A_ROW, 0), _rows(false, 1, len(true.edge_ends))]
        self._rows, self._true_rows = np.concatenate(columns), len(columns[0])
        self._answers = np.concatenate([true.edge_ends, false.edge_ends], dtype=np.int32)
        self.per_epoch = max(-(-len(self._rows) // recipe.batch_size), 1)
        self._entities, self._negatives, self._seed = graph.entities, recipe.negatives, seed
        self._orders: dict[int, Ids] = {}
        uses = sum(np.bincount(ends, minlength=graph.entities) for ends in (self._answers, self._rows[:, 0]))
        expected = uses / self.per_epoch + (self._negatives + _ROUNDED_TO / 2) / max(graph.entities, 1)
        self._corrections = -np.log(-np.expm1(-expected)).astype(np.float32)

    def __getitem__(self, step: int) -> Minibatch:
        epoch, number = divmod(step, self.per_epoch)
        if epoch not in self._orders:
            self._orders = {epoch: np.random.default_rng([self._seed, 0, epoch]).permutation(len(self._rows))}
        random = np.random.default_rng([self._seed, 1, step])
        chosen = self._orders[epoch][number :: self.per_epoch]
        anchors, links, starts, counts = self._rows[chosen].T.astype(np.int64, order="C")
        rows, places = spans(starts, counts)
        answers, false = self._answers[places].astype(np.int64), np.flatnonzero(chosen >= self._true_rows)
        drawn, candidates, corrections = counts.cumsum() - 1 - random.integers(counts), None, None
        if self._negatives:
            # The batch's own entities are the negatives that matter most, being drawn by frequency, and come free.
            own, places = np.unique(np.concatenate([anchors, answers]), return_inverse=True)
            others = random.choice(self._entities, self._negatives + _ROUNDED_TO, replace=False)
            candidates = np.concatenate([own, others[~np.isin(others, own, kind="table")]])
            candidates = candidates[: max(len(candidates) // _ROUNDED_TO * _ROUNDED_TO, len(own))]
            anchors, answers, corrections = (
                places[: len(anchors)],
                places[len(anchors) :],
                self._corrections[candidates],
            )
        return Minibatch(
            anchors, links, counts, rows, answers, false, answers[drawn], random.random(), candidates, corrections
        )


def _rows(index: Adjacency, most: int, offset: int) -> NDArray[np.uint32]:
    """Each row's anchor and link, where its answers start, and how many they are."""
    sizes = index.fan_sizes[:-1]
    fans, turns = spans(0 * sizes, -(-sizes // most))
    rows = np.empty((len(fans), 4), dtype=np.uint32)
    rows[:, 0], rows[:, 1] = index.questions[0][fans], index.questions[1][fans]
    rows[:, 2], rows[:, 3] = (
        offset + index.fan_starts[fans] + most * turns,
        np.minimum(sizes[fans] - most * turns, most),
    )
    return rows
