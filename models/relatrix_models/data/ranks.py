"""How highly a scorer ranks true facts: filtered, in both directions, with ties at their mean rank."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from relatrix_models.data.graph import Adjacency, Floats, Graph, Ids, Mask, Triples, as_questions

# For some anchors and links, (questions, candidates). Higher is better.
Scorer = Callable[[Ids, Ids], Floats]
Ranks = NDArray[np.float64]

RECIPROCAL_RANK_SPREAD = 0.4  # the usual standard deviation of one fact's reciprocal rank

_SCORES_AT_ONCE = 1 << 24  # 64 MB
_MOST_QUESTIONS_AT_ONCE = 512
_FIRST_QUESTIONS = 16  # until the first scores show how many candidates there are


def ranks(
    score: Scorer,
    facts: Triples,
    known: Adjacency,
    *,
    graph: Graph | None = None,
    hidden_entities: Mask | None = None,
    hidden_relations: Mask | None = None,
    report: Callable[[float], None] = lambda fraction: None,
) -> Ranks:
    """The rank of each fact's answer, in the order of ``as_questions``. A miss has an infinite rank.

    The other ``known`` answers to a question do not compete, and nor do hidden candidates. An answer that is hidden
    or scored NaN is a miss, and a rival scored NaN counts as ahead. Give ``graph`` if any fact is higher-order, so
    that questions answered by relations are asked apart.
    """
    anchors, links, answers = as_questions(facts)
    answer_is_relation = np.zeros(len(links), dtype=bool) if graph is None else graph.answer_is_relation(links)
    found = np.empty(len(links))
    done = 0
    for questions, hidden in ((~answer_is_relation, hidden_entities), (answer_is_relation, hidden_relations)):
        for batch, scores in _score_in_batches(score, anchors, links, np.flatnonzero(questions)):
            found[batch] = rank_rows(scores, answers[batch], known.to_each(anchors[batch], links[batch]), hidden)
            done += len(batch)
            report(done / len(links))
    return found


def _score_in_batches(score: Scorer, anchors: Ids, links: Ids, positions: Ids) -> Iterator[tuple[Ids, Floats]]:
    """Some of the questions' ``positions`` at a time, with their scores, so that memory stays bounded."""
    batch_size = _FIRST_QUESTIONS
    while len(positions):
        batch = positions[:batch_size]
        positions = positions[batch_size:]
        scores = score(anchors[batch], links[batch])
        yield batch, scores
        batch_size = min(max(_SCORES_AT_ONCE // scores.shape[1], 1), _MOST_QUESTIONS_AT_ONCE)


def rank_rows(scores: Floats, answers: Ids, known: tuple[Ids, Ids], hidden: Mask | None) -> Ranks:
    """As ``ranks``, for (questions, candidates) scores. ``known`` has the rows and columns of the known answers."""
    rows = np.arange(len(answers))
    answer_scores = scores[rows, answers][:, None]
    ahead = ~(scores <= answer_scores)
    tied = scores == answer_scores
    for rivals in (ahead, tied):
        rivals[known] = False
        rivals[rows, answers] = False
        if hidden is not None:
            rivals &= ~hidden
    missed = np.isnan(answer_scores[:, 0])
    if hidden is not None:
        missed |= hidden[answers]
    # Counting row by row is several times as fast as along an axis.
    beaten_by = np.array([np.count_nonzero(ahead[row]) + np.count_nonzero(tied[row]) / 2 for row in rows])
    return np.where(missed, np.inf, 1 + beaten_by)


def metrics(ranks: Ranks) -> dict[str, float]:
    """MRR, hits and mean rank. A miss counts as zero, and ``mean_rank`` leaves it out. With no ranks, all are zero."""
    count = max(len(ranks), 1)
    finite = ranks[np.isfinite(ranks)]
    return {
        "mrr": float(np.sum(1 / ranks) / count),
        **{f"hits_at_{top}": float(np.count_nonzero(ranks <= top) / count) for top in (1, 3, 10)},
        "mean_rank": float(finite.mean()) if len(finite) else 0.0,
    }


def clearly_better(ranks: Ranks, others: Ranks, errors: float = 1) -> bool:
    """Whether the log ranks are lower, question for question, by more than this many standard errors."""
    gains = np.log(others / ranks)
    return bool(gains.mean() > errors * gains.std() / np.sqrt(len(gains)))


def frequency_baseline(graph: Graph) -> Scorer:
    """A scorer that ignores the anchor, and scores each candidate by how often it answers the link."""
    _, all_links, all_answers = as_questions(graph.facts)
    order = np.argsort(all_links, kind="stable")
    starts = all_links[order].searchsorted(np.arange(graph.links + 1))
    answers = all_answers[order]

    def score(anchors: Ids, links: Ids) -> Floats:
        candidates = graph.relations if graph.answer_is_relation(links).any() else graph.entities
        scores = np.empty((len(links), candidates), dtype=np.float32)
        for link in np.unique(links):
            scores[links == link] = np.bincount(answers[starts[link] : starts[link + 1]], minlength=candidates)
        return scores

    return score
