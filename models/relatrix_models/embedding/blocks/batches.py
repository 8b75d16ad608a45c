"""Facts grouped by question and dealt into batches.

A *row* is one question with up to ``ANSWERS_A_ROW`` of its answers. It is scored once and counts once for each of
them, which gives the same loss as scoring every fact, for a fraction of the arithmetic.
"""

from dataclasses import dataclass

import numpy as np

from relatrix_models.data.graph import Floats, Ids, Triples, as_questions
from relatrix_models.embedding.blocks.settings import Settings
from relatrix_models.rules.neighbours import spans

ANSWERS_A_ROW = 16


@dataclass(frozen=True, eq=False)
class Batch:
    """Anchors and answers are positions in ``candidates``, or entity ids where all entities compete."""

    anchors: Ids  # (rows,)
    links: Ids  # (rows,)
    counts: Ids  # (rows,): how many answers each has
    rows: Ids  # (answers,): whose answer each is
    answers: Ids
    drawn_answers: Ids  # (rows,): one answer of each
    draw: float  # in [0, 1), to place the dropout mask
    candidates: Ids | None = None
    # −log of each candidate's chance of being in a batch. Added to its score, it stands in for those left out.
    corrections: Floats | None = None


def count_rows(facts: Triples) -> int:
    anchors, links, _ = as_questions(facts)
    _, sizes = np.unique(anchors << 32 | links, return_counts=True)
    return int(np.sum(-(-sizes // ANSWERS_A_ROW)))


class Batches:
    """An endless series in which any batch can be made from its number alone, so a run can resume anywhere."""

    def __init__(self, facts: Triples, entities: int, settings: Settings, seed: int) -> None:
        anchors, links, answers = as_questions(facts[np.random.default_rng(seed).permutation(len(facts))])
        keys = anchors << 32 | links
        order = np.argsort(keys, kind="stable")
        firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        places = np.arange(len(keys)) - firsts.repeat(np.diff(firsts, append=len(keys)))
        self._starts = np.flatnonzero(places % ANSWERS_A_ROW == 0)
        self._counts = np.diff(self._starts, append=len(keys))
        self._anchors, self._links = anchors[order[self._starts]], links[order[self._starts]]
        self._answers = answers[order]
        self.per_epoch = -(-len(self._starts) // settings.batch_size)
        self._entities, self._negatives, self._seed = entities, settings.negatives, seed
        self._epoch, self._order = -1, self._starts
        if self._negatives:
            appearances = np.bincount(answers, minlength=entities) + np.bincount(self._anchors, minlength=entities)
            expected = appearances / self.per_epoch + self._negatives / entities
            self._corrections = -np.log(-np.expm1(-expected)).astype(np.float32)

    def __getitem__(self, step: int) -> Batch:
        epoch, number = divmod(step, self.per_epoch)
        if epoch != self._epoch:
            self._epoch = epoch
            self._order = np.random.default_rng([self._seed, 0, epoch]).permutation(len(self._starts))
        random = np.random.default_rng([self._seed, 1, step])
        chosen = self._order[number :: self.per_epoch]
        anchors, links, counts = self._anchors[chosen], self._links[chosen], self._counts[chosen]
        rows, places = spans(self._starts[chosen], counts)
        answers = self._answers[places]
        drawn = counts.cumsum() - 1 - random.integers(counts)
        if not self._negatives:
            return Batch(anchors, links, counts, rows, answers, answers[drawn], random.random())
        # The batch's own entities are the negatives that matter most, being drawn by frequency, and come free.
        negatives = random.integers(self._entities, size=self._negatives)
        candidates, places = np.unique(np.concatenate([anchors, answers, negatives]), return_inverse=True)
        anchors, answers, _ = np.split(places, [len(anchors), len(anchors) + len(answers)])
        corrections = self._corrections[candidates]
        return Batch(anchors, links, counts, rows, answers, answers[drawn], random.random(), candidates, corrections)
