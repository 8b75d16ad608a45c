"""Scored questions, and the competition in each: among all entities, or among those that an index retrieves."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from relatrix_models.data.graph import Floats, Graph, Ids
from relatrix_models.links.ranker import Ranker, question_seconds

_MASKED = -1e30
_SECONDS_BY_INDEX = 2e-3


class Rivals(NamedTuple):
    """For each question, the competition that a candidate faces."""

    stored: Ids  # how many answers are stored
    best: Floats  # the best score that is not stored
    unknown: Floats  # log Σ exp(score) over the candidates that are not stored
    everyone: Floats  # the same over all candidates

    def at(self, rows: Ids) -> "Rivals":
        return Rivals(self.stored[rows], self.best[rows], self.unknown[rows], self.everyone[rows])


class Standing(NamedTuple):
    part: Ids  # the questions' positions
    ids: Ids  # the candidate in each column, ascending
    scores: Floats  # (questions, columns)
    hidden: Floats  # the same, with the stored answers sunk to the bottom
    rivals: Rivals
    rest: float  # log Σ exp(score) over those that have no column, as estimated


def hide_stored(graph: Graph, anchors: Ids, links: Ids, scores: Floats) -> tuple[Floats, Rivals]:
    """A copy of (questions, candidates) with the stored answers sunk to the bottom, and the rivals."""
    return _hide(*graph.answers.to_each(anchors, links), scores, -np.inf)


def _hide(rows: Ids, columns: Ids, scores: Floats, rest: float) -> tuple[Floats, Rivals]:
    hidden = scores.copy()
    hidden[rows, columns] = _MASKED
    best = hidden.max(axis=1, initial=_MASKED)
    top = scores.max(axis=1, initial=_MASKED)
    work = np.subtract(hidden, best[:, None])
    unknown = best + np.log(np.maximum(np.exp(work, out=work).sum(axis=1), 1))
    if rest > -np.inf:
        unknown, top = np.logaddexp(unknown, np.float32(rest)), np.maximum(top, np.float32(rest))
    stored_mass = np.bincount(rows, np.exp(scores[rows, columns] - top[rows]), len(scores))
    everyone = top + np.log(stored_mass + np.exp(unknown - top))
    return hidden, Rivals(np.bincount(rows, minlength=len(scores)), best, unknown, everyone.astype(np.float32))


def scored(ranker: Ranker, anchors: Ids, links: Ids) -> Iterator[tuple[Ids, Floats]]:
    """The positions of some questions and every candidate's exact score, a few megabytes at a time."""
    return ((part, ranker.scores(anchors[part], links[part])) for part in ranker.parts(links))


def by_index(ranker: Ranker, anchor: int, link: int, also: Ids | None = None, position: int = 0) -> Standing:
    """Of one question that ``ranker.has_index`` for. Its stored answers, and ``also``, are among the columns."""
    ids, scores, rest, stored = ranker.among(anchor, link, also)
    return Standing(np.array([position]), ids, scores, *_hide(0 * stored, stored, scores, rest), rest)


def standings(ranker: Ranker, anchors: Ids, links: Ids, also: tuple[Ids, Ids] | None = None) -> Iterator[Standing]:
    """By the index where there is one. ``also`` has positions of questions, and candidates that must be scored."""
    quick = ranker.has_index(links)
    for one in np.flatnonzero(quick).tolist():
        yield by_index(ranker, anchors.item(one), links.item(one), also and also[1][also[0] == one], one)
    others = np.flatnonzero(~quick)
    for part, scores in scored(ranker, anchors[others], links[others]):
        hidden = hide_stored(ranker.graph, anchors[others[part]], links[others[part]], scores)
        yield Standing(others[part], np.arange(scores.shape[1]), scores, *hidden, -np.inf)


def standing_seconds(ranker: Ranker) -> float:
    """As ``question_seconds``, for ``standings``."""
    index = ranker.known.index
    if index is None:
        return question_seconds(ranker)
    questions = ranker.known.profile.questions
    exact = float(questions[index.rows < 0].sum() / questions.sum())
    return exact * question_seconds(ranker) + _SECONDS_BY_INDEX
