"""How highly a scorer ranks true facts: filtered, in both directions, with ties at their mean rank."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from relatrix_models.data.graph import Adjacency, Floats, Graph, Ids, Mask, Triples, as_questions

# For some anchors and links, (questions, candidates). Higher is better.
Scorer = Callable[[Ids, Ids], Floats]
Ranks = NDArray[np.float64]

_SCORES_AT_ONCE = 1 << 24
_MOST_QUESTIONS_AT_ONCE = 512
_FIRST_QUESTIONS = 16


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
    by_relation = np.zeros(len(links), dtype=bool) if graph is None else graph.answer_is_relation(links)
    found = np.empty(len(links))
    done = 0
    for questions, hidden in ((~by_relation, hidden_entities), (by_relation, hidden_relations)):
        for part, scores in scored_in_parts(score, anchors, links, np.flatnonzero(questions)):
            found[part] = rank_rows(scores, answers[part], known.to_each(anchors[part], links[part]), hidden)
            done += len(part)
            report(done / len(links))
    return found


def scored_in_parts(score: Scorer, anchors: Ids, links: Ids, questions: Ids) -> Iterator[tuple[Ids, Floats]]:
    """Some of ``questions`` (positions) at a time with their scores, so that memory stays bounded."""
    step = _FIRST_QUESTIONS  # until the first scores show how many candidates there are
    while len(questions):
        part, questions = questions[:step], questions[step:]
        scores = score(anchors[part], links[part])
        yield part, scores
        step = min(max(_SCORES_AT_ONCE // scores.shape[1], 1), _MOST_QUESTIONS_AT_ONCE)


def rank_rows(scores: Floats, answers: Ids, known: tuple[Ids, Ids], hidden: Mask | None) -> Ranks:
    rows = np.arange(len(answers))
    own = scores[rows, answers][:, None]
    ahead, level = ~(scores <= own), scores == own
    missed = np.isnan(own[:, 0])
    for rivals in (ahead, level):
        rivals[known] = False
        rivals[rows, answers] = False
        if hidden is not None:
            rivals &= ~hidden
    if hidden is not None:
        missed |= hidden[answers]
    counts = np.array([np.count_nonzero(a) + np.count_nonzero(b) / 2 for a, b in zip(ahead, level, strict=True)])
    return np.where(missed, np.inf, 1 + counts)


def metrics(ranks: Ranks) -> dict[str, float]:
    """A miss counts as zero in every figure but ``mean_rank``, which leaves it out. With no ranks, all are zero."""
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
    """Ignores the anchor, and scores each candidate by how often it answers the link."""
    _, all_links, all_answers = as_questions(graph.facts)
    order = np.argsort(all_links, kind="stable")
    starts = all_links[order].searchsorted(np.arange(2 * graph.relations + 1))
    answers = all_answers[order]

    def score(anchors: Ids, links: Ids) -> Floats:
        candidates = graph.relations if graph.answer_is_relation(links).any() else graph.entities
        scores = np.empty((len(links), candidates), dtype=np.float32)
        for link in np.unique(links):
            scores[links == link] = np.bincount(answers[starts[link] : starts[link + 1]], minlength=candidates)
        return scores

    return score
