"""Answering a small model's likely questions ahead of time, in the background.

On a small graph nearly all of one question's cost is NumPy's overhead, which a batch shares. So the leading answers are
worked out in batches and kept. They are the very numbers that the question would get alone.
"""

import threading
import time
from typing import NamedTuple

import numpy as np

from relatrix_models.data import Floats, Ids
from relatrix_models.links import SMALL_EMBEDDING
from relatrix_models.model import Model

MOST_BYTES = 40 * 2**20
_LEADERS = 24  # besides the stored answers
_MOST_SURVEYED, _MOST_QUESTIONS, _LEAST_KIND = 1 << 20, 40_000, 0.2
_SECONDS_A_QUESTION = 300e-6  # more than one takes in a batch, so the pause lasts until a next batch arrives


class Leaders(NamedTuple):
    """The stored answers to a question and every candidate above some score, by their positions in the model."""

    positions: Ids  # ascending
    scores: Floats
    chances: Floats
    floor: float  # that score


class Preparation:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._started = threading.Lock()
        self._resume_at, self._wanted = 0.0, True
        self.ready: dict[tuple[int, int], Leaders] = {}  # by anchor and link

    def make_way(self, questions: int) -> None:
        """Start, if this is the first call, and pause while so many questions are answered, if they are a batch."""
        if questions > 1:
            self._resume_at = time.monotonic() + questions * _SECONDS_A_QUESTION
        if self._started.acquire(blocking=False) and is_prepared(self._model):
            threading.Thread(target=self.prepare, daemon=True).start()

    def stop(self) -> None:
        self._wanted = False

    def prepare(self) -> None:
        model, graph = self._model, self._model.graph
        anchors, links = np.divmod(np.arange(graph.entities * graph.links), graph.links)
        propensity, everyone = model.ranker.context.statistics.propensity, np.arange(graph.entities)
        kinds = np.column_stack([propensity.probability(everyone, np.array(link)) for link in range(graph.links)])
        ordinary = ~graph.slots[links >> 1].any(axis=1)
        likely = np.where(graph.neighbours.count(anchors, links), 2, kinds.ravel()) * ordinary
        chosen = np.argsort(-likely, kind="stable")[: min(np.count_nonzero(likely >= _LEAST_KIND), _MOST_QUESTIONS)]
        for some in (chosen[likely[chosen] > 1], chosen[likely[chosen] <= 1]):
            for part in model.ranker.batches(links[some]):
                while (seconds := self._resume_at - time.monotonic()) > 0:
                    time.sleep(seconds)
                if not self._wanted:
                    return
                self._keep(anchors[some[part]], links[some[part]])

    def _keep(self, anchors: Ids, links: Ids) -> None:
        scores, stored = self._model.ranker.scores(anchors, links), self._model.graph.neighbours.to_each(anchors, links)
        others = scores.copy()
        others[stored] = -np.inf
        last = max(others.shape[1] - _LEADERS - 1, 0)
        floors = np.partition(others, last)[:, last] if last else np.full(len(links), -np.inf)
        kept = others > floors[:, None]
        kept[stored] = True
        rows, positions = np.nonzero(kept)
        chances, scores = self._model.probabilities(anchors, links, scores, (rows, positions)), scores[rows, positions]
        ends = rows.searchsorted(np.arange(len(links) + 1)).tolist()
        for row, question in enumerate(zip(anchors.tolist(), links.tolist(), strict=True)):
            own = slice(ends[row], ends[row + 1])
            self.ready[question] = Leaders(positions[own], scores[own], chances[own], floors.item(row))


def is_prepared(model: Model) -> bool:
    small = (
        model.ranker.embedding.entities.size <= SMALL_EMBEDDING
        and model.graph.entities * model.graph.links <= _MOST_SURVEYED
    )
    return small and bool(model.ranker.reranker.signals)
