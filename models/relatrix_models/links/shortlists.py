"""Held-out questions as short lists of candidates: what the weights and the network learn from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from relatrix_models.data.graph import Floats, Graph, Ids, Mask, as_questions
from relatrix_models.data.ranks import Ranks
from relatrix_models.data.rows import Rows
from relatrix_models.fitting.threads import in_parallel
from relatrix_models.links.context import ScoringContext
from relatrix_models.links.holdout import Fold
from relatrix_models.links.questions import Questions
from relatrix_models.links.ranker import Ranker
from relatrix_models.links.reranker import Reranker

PARTS = 4  # each part of the held-out facts is judged by weights from the others
_LISTED, _SAMPLED = 56, 16  # leaders, and others drawn to stand for all the rest
_COLD = 0.5  # the weight of a question whose answer has only a text, lest a wave of those crowd out the old answers
# For the network, that of one whose two entities another fact joins. A fact held out alone leaves such a twin behind,
# while real gaps often take both. docs/benchmarks.md has what this costs where they do not.
_JOINED = 0.5


@dataclass(frozen=True, eq=False)
class Shortlists(Rows):
    """Candidates for held-out questions. The question's other true answers have an offset of −∞."""

    links: Ids
    parts: Ids
    weights: Floats
    answers: Ids  # the answer's place on the list, or -1
    offsets: Floats  # (questions, places), added to the score
    columns: Floats  # (questions, places, columns)

    def with_columns(self, kept: Mask) -> "Shortlists":
        return replace(self, columns=self.columns[..., kept])

    def ranks(self, scores: Floats) -> Ranks:
        """One for each question. A sampled rival counts for all those that it stands for."""
        ahead = scores > scores[np.arange(len(scores)), self.answers, None]
        return np.asarray(1 + (ahead * np.exp(self.offsets)).sum(axis=1), dtype=np.float64)


class Batch(NamedTuple):
    """Held-out questions that can be scored together, and the ranker that retrieves their candidates."""

    ranker: Ranker
    anchors: Ids
    links: Ids
    answers: Ids
    parts: Ids
    weights: Floats


def batches(folds: Sequence[Fold], trials: Sequence[ScoringContext], rerankers: Sequence[Reranker]) -> Iterator[Batch]:
    """Give one reranker for all the questions, or one for each part."""
    for fold, known in zip(folds, trials, strict=False):
        (anchors, links, answers), groups = as_questions(fold.held_out), np.tile(fold.groups, 2)
        weights = (np.bincount(fold.groups)[groups] ** -0.5).astype(np.float32)  # a group's facts say much the same
        weights[known.is_cold(answers)] *= _COLD
        for number, reranker in enumerate(rerankers):
            ranker, own = Ranker(known, reranker), np.flatnonzero(groups % len(rerankers) == number)
            for some in (own[positions] for positions in ranker.parts(links[own])):
                yield Batch(ranker, anchors[some], links[some], answers[some], groups[some] % PARTS, weights[some])


def gather(
    make: Callable[[Batch, int], Shortlists], waiting: Sequence[Batch], go_on: Callable[[float], bool]
) -> Shortlists:
    """``make`` is given a batch and its turn. There must be a batch, and the first is made whatever ``go_on`` says."""
    order = np.random.default_rng(0).permutation(len(waiting))  # so that a run that is cut short has some of each link

    def in_time(turn: int) -> Shortlists | None:
        return make(waiting[order[turn]], turn) if not turn or go_on(turn / len(waiting)) else None

    return Shortlists.join([lists for lists in in_parallel(in_time, range(len(waiting))) if lists is not None])


def for_weights(graph: Graph, batch: Batch, seed: int) -> Shortlists:
    """The answer, the wrong leaders and a sample of the rest, with their signals. ``graph`` has every true fact."""
    ranker, anchors, links, answers, parts, weights = batch
    asked, rows = Questions(ranker.known, anchors, links), np.arange(len(links))
    scores, values = ranker.retrieve(asked)
    leaders, leading = ranker.shortlist(scores, graph.neighbours.to_each(anchors, links), _LISTED)
    scores[rows[:, None], leaders] = -np.inf
    drawn, sampled = sample_of(scores, np.random.default_rng(seed))
    offsets = np.column_stack([0 * rows, np.where(leading > -np.inf, 0, -np.inf), sampled]).astype(np.float32)
    signals = ranker.signals_at(asked, values, np.column_stack([answers, leaders, drawn]))
    # Only differences within a list matter, and small numbers keep float32 accurate.
    return Shortlists(links, parts, weights, 0 * answers, offsets, signals - signals[:, :1])


def sample_of(scores: Floats, rng: np.random.Generator) -> tuple[Ids, Floats]:
    """Some columns of each row, drawn by their shares of its softmax, and the log of how many each stands for.

    An even draw from many entities would miss the few that hold the softmax. Whatever marks the leaders, such as their
    degree, would then seem to speak against an answer.
    """
    drawn = np.zeros((len(scores), _SAMPLED), dtype=np.int64)
    log_counts = np.full(drawn.shape, -np.inf, dtype=np.float32)
    for row, own in enumerate(scores):
        if (best := own.max()) > -np.inf:
            totals = np.exp(own - best).cumsum(dtype=np.float64)
            drawn[row] = totals.searchsorted((np.arange(1, _SAMPLED + 1) - rng.random()) / _SAMPLED * totals[-1])
            log_counts[row] = np.log(totals[-1] / _SAMPLED) + best - own[drawn[row]]
    return drawn, log_counts


def for_network(graph: Graph, batch: Batch) -> Shortlists:
    """The lists that answering would give it, which may lack the answer. The offsets are the linear scores."""
    ranker, anchors, links, answers, parts, weights = batch
    asked = Questions(ranker.known, anchors, links)
    scores, values = ranker.retrieve(asked)
    listed, offsets = ranker.shortlist(scores, ranker.graph.neighbours.to_each(anchors, links), ranker.reranker.listed)
    columns = ranker.describe(asked, values, listed, offsets)
    true, right = np.zeros(scores.shape, dtype=bool), listed == answers[:, None]
    true[graph.neighbours.to_each(anchors, links)] = True
    offsets[np.take_along_axis(true, listed, axis=1) & ~right] = -np.inf
    joined = np.isin(np.arange(len(links)) * graph.entities + answers, asked.other_edges[0])
    weights = weights * np.where(joined, np.float32(_JOINED), np.float32(1))
    return Shortlists(links, parts, weights, np.where(right.any(axis=1), right.argmax(axis=1), -1), offsets, columns)
