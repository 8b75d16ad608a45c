"""Ranked answers. The questions of a batch that lack a subject or an object share their matrix products."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from relatrix.engine import hops
from relatrix.engine.loaded import Loaded
from relatrix.engine.numbering import ABSENT
from relatrix.engine.ranking import Ranking, Scored, Wanted, choose, label, narrowing, numbers_of, reply
from relatrix.engine.relations import relations_between
from relatrix.engine.shortlists import choose_each
from relatrix.engine.view import SUREST_PREDICTION, View
from relatrix.schemas.common import Failure, Refusal
from relatrix.schemas.questions import Query
from relatrix_models.data.graph import Floats, Ids

_SCORES_AT_ONCE = 1 << 22
_QUESTIONS_AT_ONCE = 128  # enough for a fast matrix product; more only leave the processor's cache


class _Question(NamedTuple):
    """In the model's numbers, waiting to be scored with others."""

    anchor: int
    link: int
    of_relations: bool
    wanted: Wanted


def is_plain(query: Query) -> bool:
    """Whether it costs one row of scores and no more."""
    return query.relation is not None and query.candidates is None


def answer(view: View, queries: Sequence[Query]) -> list[Ranking | Failure]:
    results: dict[int, Ranking | Failure] = {}
    waiting: tuple[dict[int, _Question], ...] = ({}, {})  # answered by entities, and by relations
    for place, query in enumerate(queries):
        view.work.check()
        try:
            outcome = _begin(view, query)
        except Refusal as refusal:
            outcome = Failure(error=refusal.problem)
        if isinstance(outcome, _Question):
            waiting[outcome.of_relations][place] = outcome
        else:
            results[place] = outcome
    for questions in waiting:
        if questions and view.loaded:
            places = list(questions)
            step = min(max(1, _SCORES_AT_ONCE // len(view.snapshot.names)), _QUESTIONS_AT_ONCE)
            for first in range(0, len(places), step):
                view.work.check()
                part = places[first : first + step]
                results.update(zip(part, _rank(view, view.loaded, [questions[place] for place in part]), strict=True))
    label(view, results.values())
    return [results[place] for place in range(len(queries))]


def _begin(view: View, query: Query) -> Ranking | Failure | _Question:
    if query.path is not None or query.all_of is not None:
        return hops.answer(view, query)
    if query.relation is None:
        return _missing_relation(view, query)
    start, (link,) = hops.resolve(view, query)
    snapshot = view.snapshot
    wanted = Wanted(query, narrowing(view, query), snapshot.stored.to(start, link), snapshot.denied.to(start, link))
    anchor, model_link = view.model_anchor(start, link), view.model_link(link)
    if ABSENT not in (anchor, model_link):
        return _Question(anchor, model_link, view.ends_at_relation(link), wanted)
    missing = [number for number, position in ((start, anchor), (link >> 1, model_link)) if position == ABSENT]
    picks = choose(snapshot.names, wanted, None)
    return reply(view, picks, [1.0] * len(picks), missing)


def _rank(view: View, loaded: Loaded, questions: list[_Question]) -> list[Ranking]:
    of_relations = questions[0].of_relations
    space, barred = loaded.numbering.space(of_relations), loaded.emptied(view.snapshot)[of_relations]
    anchors, links = np.array([[question.anchor for question in questions], [question.link for question in questions]])
    loaded.preparation.make_way(len(questions))
    scores = loaded.model.ranker.scores(anchors, links)
    names, wanted = view.snapshot.names, [question.wanted for question in questions]
    unranked = [_unranked(one, loaded, of_relations) for one in wanted]

    def chances(columns: Ids) -> Floats:
        return np.minimum(loaded.model.probabilities(anchors, links, scores, columns), SUREST_PREDICTION)

    if len(questions) == 1:
        picks = choose(names, wanted[0], Scored(space, scores[0], barred))
        columns = np.array([position for _, _, _, position, _ in picks], dtype=np.int64)
        return [reply(view, picks, chances(columns)[0].tolist(), unranked[0])]
    lists = choose_each(names, wanted, space, scores, barred)
    answers = lists.answers(names, chances(lists.columns()))
    return [{"answers": some, **view.stamp(missing)} for some, missing in zip(answers, unranked, strict=True)]


def _unranked(wanted: Wanted, loaded: Loaded, of_relations: bool) -> list[int]:
    """Names that the caller expects to see ranked, and the model cannot rank."""
    if wanted.query.candidates is not None and wanted.only is not None:
        expected = wanted.only
    elif wanted.query.known == "ranked":
        expected = wanted.stored
    else:
        return []
    missing: list[int] = expected[loaded.numbering.space(of_relations).positions(expected) == ABSENT].tolist()
    return missing


def _missing_relation(view: View, query: Query) -> Ranking:
    between = relations_between(view, query)
    wanted = Wanted(query, narrowing(view, query), between.stored, between.denied)
    picks = choose(view.snapshot.names, wanted, between.scored)
    return reply(view, picks, between.chances[numbers_of(picks)].tolist(), between.missing)
