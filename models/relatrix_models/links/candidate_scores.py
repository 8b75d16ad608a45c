"""Scored questions with a summary of the competition in each: among all entities, or those that an index retrieves."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from relatrix_models.data.graph import Floats, Graph, Ids
from relatrix_models.links.ivf_index import NOT_INDEXED
from relatrix_models.links.ranker import Ranker

_MASKED_SCORE = -1e30  # finite, so that a difference of two is no NaN
_SCORES_PER_INDEXED_QUESTION = 1 << 16  # probing an index takes about as long as scoring so many entities


class Competition(NamedTuple):
    """For each question, what a candidate's score is up against. An *unknown* candidate is one that is not stored."""

    stored_count: Ids
    best_unknown: Floats  # the highest score of an unknown candidate
    log_sum_unknown: Floats  # log Σ exp(score) over the unknown candidates
    log_sum_all: Floats  # the same over all candidates

    def take(self, rows: Ids) -> "Competition":
        """Of the questions at these positions."""
        return Competition._make(column[rows] for column in self)


class CandidateScores(NamedTuple):
    """The scores of a batch of questions that have the same candidates."""

    positions: Ids  # of the questions, among all those asked
    candidates: Ids  # for each column, ascending
    scores: Floats  # (questions, columns)
    unknown_scores: Floats  # the same, with the stored answers masked by a very low score
    competition: Competition
    log_rest: float  # log Σ exp(score) over the entities that have no column, as estimated; −∞ if all have one


def mask_stored(graph: Graph, anchors: Ids, links: Ids, scores: Floats) -> tuple[Floats, Competition]:
    """A copy of (questions, all candidates) scores with the graph's answers masked, and the competition."""
    return _mask(scores, *graph.answers.to_each(anchors, links), log_rest=-np.inf)


def score_in_batches(ranker: Ranker, anchors: Ids, links: Ids) -> Iterator[tuple[Ids, Floats]]:
    """The positions of some questions and every candidate's exact score, a few megabytes at a time."""
    for positions in ranker.batches(links):
        yield positions, ranker.scores(anchors[positions], links[positions])


def score_by_index(
    ranker: Ranker, anchor: int, link: int, required: Ids | None = None, position: int = 0
) -> CandidateScores:
    """Of one question that ``Ranker.scores_by_index`` takes. Its stored answers and those ``required`` have columns."""
    entities, scores, log_rest, stored_columns = ranker.scores_by_index(anchor, link, required)
    unknown_scores, competition = _mask(scores, np.zeros_like(stored_columns), stored_columns, log_rest)
    return CandidateScores(np.array([position]), entities, scores, unknown_scores, competition, log_rest)


def score_candidates(
    ranker: Ranker, anchors: Ids, links: Ids, required: tuple[Ids, Ids] | None = None
) -> Iterator[CandidateScores]:
    """Every question's scores, by the index where there is one.

    ``required`` has two arrays: positions of questions, and candidates that must have a column in them.
    """
    is_indexed = ranker.has_ivf_index(links)
    for position in np.flatnonzero(is_indexed).tolist():
        own_required = None if required is None else required[1][required[0] == position]
        yield score_by_index(ranker, anchors.item(position), links.item(position), own_required, position)
    others = np.flatnonzero(~is_indexed)
    for batch, scores in score_in_batches(ranker, anchors[others], links[others]):
        positions = others[batch]
        unknown_scores, competition = mask_stored(ranker.graph, anchors[positions], links[positions], scores)
        yield CandidateScores(positions, np.arange(scores.shape[1]), scores, unknown_scores, competition, -np.inf)


def questions_within(ranker: Ranker, score_budget: float) -> int:
    """How many typical questions ``score_candidates`` can take, if it may compute about so many scores."""
    scores_per_question = float(max(ranker.graph.entities, 1))
    if (index := ranker.context.ivf_index) is not None:
        question_counts = ranker.context.statistics.answer_counts.questions
        exact_share = question_counts[index.row_of_link == NOT_INDEXED].sum() / question_counts.sum()
        scores_per_question = exact_share * scores_per_question + _SCORES_PER_INDEXED_QUESTION
    return int(score_budget / scores_per_question)


def _mask(scores: Floats, stored_rows: Ids, stored_columns: Ids, log_rest: float) -> tuple[Floats, Competition]:
    unknown_scores = scores.copy()
    unknown_scores[stored_rows, stored_columns] = _MASKED_SCORE
    best_unknown = unknown_scores.max(axis=1, initial=_MASKED_SCORE)
    best = scores.max(axis=1, initial=_MASKED_SCORE)
    shifted = unknown_scores - best_unknown[:, None]
    log_sum_unknown = best_unknown + np.log(np.maximum(np.exp(shifted, out=shifted).sum(axis=1), 1))
    if log_rest > -np.inf:
        log_sum_unknown = np.logaddexp(log_sum_unknown, np.float32(log_rest))
        best = np.maximum(best, np.float32(log_rest))

    stored_powers = np.exp(scores[stored_rows, stored_columns] - best[stored_rows])
    stored_sums = np.bincount(stored_rows, stored_powers, len(scores))
    log_sum_all = best + np.log(stored_sums + np.exp(log_sum_unknown - best))
    stored_count = np.bincount(stored_rows, minlength=len(scores))
    return unknown_scores, Competition(stored_count, best_unknown, log_sum_unknown, log_sum_all.astype(np.float32))
