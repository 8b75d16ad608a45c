"""Held-out questions as short lists of candidates: what the signals' weights and the reranking network learn from.

The held-out facts are cut into *parts* for cross-validation, so that each is judged by what the others taught.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from relatrix_models.data.folds import GraphFold
from relatrix_models.data.graph import Floats, Graph, Ids, Mask, as_questions
from relatrix_models.data.ranks import Ranks
from relatrix_models.data.rows import Rows
from relatrix_models.fitting.control import Control
from relatrix_models.fitting.threads import in_parallel
from relatrix_models.links.context import ScoringContext
from relatrix_models.links.question_batch import QuestionBatch
from relatrix_models.links.ranker import Ranker
from relatrix_models.links.rerank_features import network_features
from relatrix_models.links.reranker import Reranker
from relatrix_models.links.retrieval import select_shortlist

WEIGHING = "weighing signals"  # the stage's name
PART_COUNT = 4
NOT_LISTED = -1

_HARD_NEGATIVES = 56  # the wrong candidates with the highest scores
_SAMPLED_NEGATIVES = 16  # drawn to stand for all the rest
_COLD_ANSWER_WEIGHT = 0.5  # of a question whose answer has only a text, lest many of those crowd out the old answers


@dataclass(frozen=True, eq=False)
class Shortlists(Rows):
    """One row for each held-out question. Its other true answers have an offset of −∞."""

    links: Ids
    parts: Ids
    sample_weights: Floats
    is_given: Mask  # it is of a fold that the user gave
    answers: Ids  # the answer's position on the list, or NOT_LISTED
    offsets: Floats  # (questions, candidates), added to the scores
    features: Floats  # (questions, candidates, features)

    def __len__(self) -> int:
        return len(self.links)

    def with_features(self, kept: Mask) -> "Shortlists":
        return replace(self, features=self.features[..., kept])

    def ranks(self, scores: Floats) -> Ranks:
        """Each answer's rank by these scores. A sampled rival counts for all those that it stands for."""
        answer_scores = scores[np.arange(len(scores)), self.answers]
        is_ahead = scores > answer_scores[:, None]
        return np.asarray(1 + (is_ahead * np.exp(self.offsets)).sum(axis=1), dtype=np.float64)


class HeldOutBatch(NamedTuple):
    """Held-out questions that can be scored together, and the ranker that retrieves their candidates."""

    ranker: Ranker
    anchors: Ids
    links: Ids
    answers: Ids
    parts: Ids
    sample_weights: Floats
    is_given: Mask


def batch_held_out(
    folds: Sequence[GraphFold], contexts: Sequence[ScoringContext], rerankers: Sequence[Reranker]
) -> list[HeldOutBatch]:
    """The questions of the folds that have a context. Give one reranker for all of them, or one for each part."""
    batches = []
    for fold, context in zip(folds, contexts, strict=False):
        anchors, links, answers = as_questions(fold.held_out)
        groups = np.tile(fold.groups, 2)
        weights = (np.bincount(fold.groups)[groups] ** -0.5).astype(np.float32)  # a group's facts say much the same
        weights[context.is_cold(answers)] *= _COLD_ANSWER_WEIGHT
        parts = groups % PART_COUNT
        for part, reranker in enumerate(rerankers):
            ranker = Ranker(context, reranker)
            questions = np.flatnonzero(parts % len(rerankers) == part)
            for positions in ranker.batches(links[questions]):
                rows = questions[positions]
                is_given = np.full(len(rows), fold.is_given)
                asked = anchors[rows], links[rows], answers[rows]
                batches.append(HeldOutBatch(ranker, *asked, parts[rows], weights[rows], is_given))
    return batches


def collect_shortlists(
    make: Callable[[HeldOutBatch, int], Shortlists], batches: Sequence[HeldOutBatch], control: Control
) -> Shortlists:
    """Join what ``make`` gives for each batch and a seed. After the deadline it stops, with at least one batch done."""
    order = np.random.default_rng(0).permutation(len(batches))  # so that a run that is cut short has some of each link

    def make_in_time(turn: int) -> Shortlists | None:
        if turn and not control.within_deadline(WEIGHING, turn / len(batches)):
            return None
        return make(batches[order[turn]], turn)

    made = in_parallel(make_in_time, range(len(batches)))
    return Shortlists.join([lists for lists in made if lists is not None])


def shortlists_for_weights(graph: Graph, held_out: HeldOutBatch, seed: int) -> Shortlists:
    """Lists of the answer, the best wrong candidates and a sample of the rest. ``graph`` has every true fact.

    The features are the signals, less those of the answer: only differences matter, and small ones stay accurate.
    """
    ranker, anchors, links, answers, parts, weights, is_given = held_out
    batch = QuestionBatch(ranker.context, anchors, links)
    values = ranker.retriever.compute_signals(batch)
    scores = ranker.retriever.score_all(batch, values)
    hard, hard_scores = select_shortlist(scores, graph.neighbours.to_each(anchors, links), _HARD_NEGATIVES)
    np.put_along_axis(scores, hard, -np.inf, axis=1)
    sampled, sampled_offsets = sample_by_softmax(scores, np.random.default_rng(seed))

    hard_offsets = np.where(hard_scores > -np.inf, 0, -np.inf)
    offsets = np.column_stack([np.zeros(len(batch)), hard_offsets, sampled_offsets]).astype(np.float32)
    signals = ranker.retriever.signals_at(batch, values, np.column_stack([answers, hard, sampled]))
    return Shortlists(links, parts, weights, is_given, np.zeros_like(answers), offsets, signals - signals[:, :1])


def sample_by_softmax(scores: Floats, rng: np.random.Generator) -> tuple[Ids, Floats]:
    """Some columns of each row, by systematic sampling from its softmax, and the log of how many each stands for.

    An even draw from many entities would miss the few that hold the softmax. Whatever marks the best candidates, such
    as their degree, would then seem to speak against an answer.
    """
    columns = np.zeros((len(scores), _SAMPLED_NEGATIVES), dtype=np.int64)
    log_counts = np.full(columns.shape, -np.inf, dtype=np.float32)
    for row, row_scores in enumerate(scores):
        best = row_scores.max()
        if best == -np.inf:
            continue
        cumulative = np.exp(row_scores - best).cumsum(dtype=np.float64)
        quantiles = (np.arange(1, _SAMPLED_NEGATIVES + 1) - rng.random()) / _SAMPLED_NEGATIVES
        columns[row] = cumulative.searchsorted(quantiles * cumulative[-1])
        log_counts[row] = np.log(cumulative[-1] / _SAMPLED_NEGATIVES) + best - row_scores[columns[row]]
    return columns, log_counts


def shortlists_for_network(graph: Graph, held_out: HeldOutBatch) -> Shortlists:
    """The lists that answering would give the network, which may lack the answer. ``graph`` has every true fact.

    The offsets are the weighted sums.
    """
    ranker, anchors, links, answers, parts, weights, is_given = held_out
    batch = QuestionBatch(ranker.context, anchors, links)
    values = ranker.retriever.compute_signals(batch)
    scores = ranker.retriever.score_all(batch, values)
    stored = ranker.graph.neighbours.to_each(anchors, links)
    shortlist, offsets = select_shortlist(scores, stored, ranker.reranker.shortlist_length)
    signals = ranker.retriever.signals_at(batch, values, shortlist)
    features = network_features(batch, ranker.reranker, shortlist, offsets, signals)

    is_true = np.zeros(scores.shape, dtype=bool)
    is_true[graph.neighbours.to_each(anchors, links)] = True
    is_answer = shortlist == answers[:, None]
    offsets[np.take_along_axis(is_true, shortlist, axis=1) & ~is_answer] = -np.inf
    answer_positions = np.where(is_answer.any(axis=1), is_answer.argmax(axis=1), NOT_LISTED)
    return Shortlists(links, parts, weights, is_given, answer_positions, offsets, features)
