"""The top answers to a small model's likely questions, computed ahead of time in a background thread.

On a small graph nearly all of one question's cost is NumPy's overhead, which a batch shares. So the top answers are
computed in batches and kept. They are the very numbers that the question would get alone. A question is an anchor and
a link, and all numbers here are the model's.
"""

import threading
import time
from typing import NamedTuple

import numpy as np

from relatrix_models.data import Floats, Ids, relation_of
from relatrix_models.links import SMALL_EMBEDDING
from relatrix_models.model import Model

MOST_BYTES = 40 * 2**20  # about what a full cache takes
_K = 24  # answers kept for a question, besides the stored ones
_MOST_POSSIBLE_QUESTIONS = 1 << 20  # a model with more gets no cache
_MOST_CACHED_QUESTIONS = 40_000
_LEAST_PROPENSITY = 0.2  # the probability that an anchor has any answer by a link, below which few would ask
_SECONDS_PER_QUESTION = 300e-6  # more than one takes in a batch, so a pause lasts until a next batch arrives


class TopK(NamedTuple):
    """The stored answers to one question, and every candidate that scores above ``floor``."""

    positions: Ids  # ascending
    scores: Floats
    probabilities: Floats
    floor: float


class TopKCache:
    """One model's. It starts to fill at the first ``note_request``. A question that is not ready is absent."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._started = threading.Lock()
        self._paused_until = 0.0
        self._is_stopped = False
        self.ready: dict[tuple[int, int], TopK] = {}  # by anchor and link

    def note_request(self, question_count: int) -> None:
        """Say that so many questions are about to be scored. Filling starts, and pauses for a batch."""
        if question_count > 1:
            self._paused_until = time.monotonic() + question_count * _SECONDS_PER_QUESTION
        is_first_call = self._started.acquire(blocking=False)
        if is_first_call and is_worth_caching(self._model):
            threading.Thread(target=self.fill, daemon=True).start()

    def stop(self) -> None:
        self._is_stopped = True

    def fill(self) -> None:
        """Compute the top answers to every likely question, unless it is stopped first."""
        for anchors, links in _list_likely_questions(self._model):
            for batch in self._model.ranker.batches(links):
                while (seconds := self._paused_until - time.monotonic()) > 0:
                    time.sleep(seconds)
                if self._is_stopped:
                    return
                self._add(anchors[batch], links[batch])

    def _add(self, anchors: Ids, links: Ids) -> None:
        """Score one batch of questions, and keep the top of each."""
        scores = self._model.ranker.scores(anchors, links)
        stored = self._model.graph.neighbours.to_each(anchors, links)
        unstored_scores = scores.copy()
        unstored_scores[stored] = -np.inf
        floor_place = scores.shape[1] - _K - 1
        if floor_place > 0:
            floors = np.partition(unstored_scores, floor_place)[:, floor_place]
        else:
            floors = np.full(len(links), -np.inf)

        is_kept = unstored_scores > floors[:, None]
        is_kept[stored] = True
        rows, positions = np.nonzero(is_kept)
        probabilities = self._model.probabilities(anchors, links, scores, (rows, positions))
        kept_scores = scores[rows, positions]
        row_starts = rows.searchsorted(np.arange(len(links) + 1)).tolist()
        for row, question in enumerate(zip(anchors.tolist(), links.tolist(), strict=True)):
            own = slice(row_starts[row], row_starts[row + 1])
            self.ready[question] = TopK(positions[own], kept_scores[own], probabilities[own], floors.item(row))


def is_worth_caching(model: Model) -> bool:
    """Whether the model is small, and has a reranker, without which a question is quick anyway."""
    has_small_embedding = model.ranker.embedding.entities.size <= SMALL_EMBEDDING
    has_few_questions = model.graph.entities * model.graph.links <= _MOST_POSSIBLE_QUESTIONS
    return has_small_embedding and has_few_questions and bool(model.ranker.reranker.signals)


def _list_likely_questions(model: Model) -> list[tuple[Ids, Ids]]:
    """The anchors and links of two groups: questions with a stored answer, then the likeliest to have another."""
    graph = model.graph
    anchors, links = np.divmod(np.arange(graph.entities * graph.links), graph.links)
    propensity = model.ranker.context.statistics.propensity
    everyone = np.arange(graph.entities)
    by_link = [propensity.probability(everyone, np.array(link)) for link in range(graph.links)]

    has_stored_answer = graph.neighbours.count(anchors, links) > 0
    priority = np.where(has_stored_answer, np.inf, np.column_stack(by_link).ravel())
    is_higher_order = graph.slots[relation_of(links)].any(axis=1)
    priority[is_higher_order] = 0
    count = min(np.count_nonzero(priority >= _LEAST_PROPENSITY), _MOST_CACHED_QUESTIONS)
    chosen = np.argsort(-priority, kind="stable")[:count]
    groups = chosen[has_stored_answer[chosen]], chosen[~has_stored_answer[chosen]]
    return [(anchors[group], links[group]) for group in groups]
