"""Facts grouped by question and dealt into batches."""

from dataclasses import dataclass

import numpy as np

from relatrix_models.blocks.settings import Settings
from relatrix_models.graph import Answers, Floats, Ids, Triples, as_questions


@dataclass(frozen=True, eq=False)
class Batch:
    candidates: Ids | None
    corrections: Floats | None
    anchors: Ids
    links: Ids
    counts: Ids
    rows: Ids
    answers: Ids
    weights: Floats
    known: tuple[Ids, Ids] | None


class Batches:
    def __init__(self, facts: Triples, entities: int, settings: Settings, seed: int) -> None:
        anchors, links, answers = as_questions(facts[np.random.default_rng(seed).permutation(len(facts))])
        keys = anchors << 32 | links
        order = np.argsort(keys, kind="stable")
        _, firsts, sizes = np.unique(keys[order], return_index=True, return_counts=True)
        place = np.arange(len(keys)) - np.repeat(firsts, sizes)
        self._starts = np.flatnonzero(place % settings.row == 0)
        self._counts = np.diff(self._starts, append=len(keys))
        self._anchors, self._links = anchors[order[self._starts]], links[order[self._starts]]
        self._answers = answers[order]
        self._weights = (np.repeat(sizes, sizes)[self._starts] ** (settings.power - 1.0)).astype(np.float32)
        self._weights /= (self._weights * self._counts).sum() / len(keys)
        self.per_epoch = -(-len(self._starts) // settings.batch_size)
        self._entities, self._settings, self._seed = entities, settings, seed
        self._known = Answers(facts) if settings.filtered else None
        self._epoch, self._order = -1, self._starts
        appearances = np.bincount(answers, minlength=entities) + np.bincount(self._anchors, minlength=entities)
        expected = appearances / self.per_epoch + max(settings.negatives, 1) / entities
        self._corrections = -np.log(-np.expm1(-expected)).astype(np.float32)

    def batch(self, step: int) -> Batch:
        epoch, number = divmod(step, self.per_epoch)
        if epoch != self._epoch:
            self._epoch, self._order = (
                epoch,
                np.random.default_rng([self._seed, 1, epoch]).permutation(len(self._starts)),
            )
        chosen = self._order[number :: self.per_epoch]
        anchors, links, counts = self._anchors[chosen], self._links[chosen], self._counts[chosen]
        rows = np.repeat(np.arange(len(chosen)), counts)
        answers = self._answers[np.arange(len(rows)) + (self._starts[chosen] - counts.cumsum() + counts)[rows]]
        if not self._settings.negatives:
            known = self._known.to_each(anchors, links) if self._known else None
            return Batch(None, None, anchors, links, counts, rows, answers, self._weights[chosen], known)
        drawn = np.random.default_rng([self._seed, 2, step]).integers(self._entities, size=self._settings.negatives)
        candidates, places = np.unique(np.concatenate([anchors, answers, drawn]), return_inverse=True)
        anchors, answers = places[: len(anchors)], places[len(anchors) : len(anchors) + len(answers)]
        return Batch(
            candidates,
            self._corrections[candidates],
            anchors,
            links,
            counts,
            rows,
            answers,
            self._weights[chosen],
            None,
        )
