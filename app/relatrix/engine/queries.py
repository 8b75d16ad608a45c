"""Ranked answers. The questions of a batch that lack a subject or an object share their matrix products."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from relatrix.engine import hops
from relatrix.engine.loaded import Loaded
from relatrix.engine.numbering import ABSENT, Subspace
from relatrix.engine.ranking import (
    HIGHEST_COST,
    Pick,
    Ranking,
    Scored,
    Wanted,
    choose,
    label,
    narrowing,
    numbers_of,
    reply,
)
from relatrix.engine.relations import relations_between
from relatrix.engine.view import SUREST_PREDICTION, View
from relatrix.schemas import limits
from relatrix.schemas.common import Failure, Refusal
from relatrix.schemas.questions import Query
from relatrix_models.data import Ids
from relatrix_models.links import score_by_index

_MOST_FILTERED = 1 / 8  # of the entities; where a filter allows more, scoring all of them is as quick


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
            results |= _rank(view, view.loaded, questions)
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
        question = _Question(anchor, model_link, view.ends_at_relation(link), wanted)
        assert view.loaded
        quick = _from_index if view.loaded.model.ranker.context.ivf_index else _from_leaders
        return quick(view, view.loaded, question) or question
    missing = [number for number, position in ((start, anchor), (link >> 1, model_link)) if position == ABSENT]
    picks = choose(snapshot.names, wanted, None)
    return reply(view, picks, [1.0] * len(picks), missing)


def _from_leaders(view: View, loaded: Loaded, question: _Question) -> Ranking | None:
    """The answer from what was worked out ahead, if that reaches far enough."""
    if (leaders := loaded.top_k_cache.ready.get((question.anchor, question.link))) is None:
        return None
    space, wanted = loaded.numbering.entities, question.wanted
    if (
        wanted.query.known == "first"
        and len(wanted.stored) > wanted.query.limit
        and view.snapshot.revision > loaded.revision
    ):
        return None  # an answer stored since may belong among the first
    scores = np.full(len(space.ids), -np.inf, dtype=np.float32)
    scores[leaders.positions] = leaders.scores
    picks = choose(view.snapshot.names, wanted, Scored(space, scores, loaded.emptied(view.snapshot)[False]))
    # Below the last leader, only the model's stored answers are listed, and others may belong among them.
    if len(picks) < wanted.query.limit or max(picks)[0] > HIGHEST_COST:
        return None
    if not (picks[-1][4] and wanted.query.known == "first") and -picks[-1][0] <= leaders.floor:
        return None
    chances = leaders.probabilities[leaders.positions.searchsorted(_positions(picks))]
    return reply(view, picks, np.minimum(chances, SUREST_PREDICTION).tolist(), _unranked(wanted, loaded, False))


def _from_index(view: View, loaded: Loaded, question: _Question) -> Ranking | None:
    """The answer among the candidates of a large model's index, and among all that a filter allows."""
    model, whole, (anchor, link, _, wanted) = loaded.model, loaded.numbering.entities, question
    anchors, links = np.array([anchor]), np.array([link])
    also = whole.positions(wanted.stored if wanted.only is None else wanted.only)
    if not model.ranker.has_index(links)[0] or len(also) > _MOST_FILTERED * len(whole.ids):
        return None
    scored = score_by_index(model.ranker, anchor, link, also[also != ABSENT])
    space, scores = Subspace(whole.ids[scored.candidates], whole, scored.candidates), scored.scores[0]
    gone = ~view.snapshot.kinds.is_entity[space.ids]
    if wanted.only is None and len(gone) - gone.sum() - len(wanted.stored) - len(wanted.denied) < limits.ANSWERS:
        return None  # whatever the limit, so that a short list is the start of a long one
    picks = choose(view.snapshot.names, wanted, Scored(space, scores, gone))
    chances = model.calibrate(
        anchors, links, scored.competition, np.zeros(len(picks), np.int64), scores[_positions(picks)]
    )
    return reply(view, picks, np.minimum(chances, SUREST_PREDICTION).tolist(), _unranked(wanted, loaded, False))


def _rank(view: View, loaded: Loaded, waiting: dict[int, _Question]) -> dict[int, Ranking]:
    """A question that a batch repeats is scored once."""
    model, of_relations = loaded.model, next(iter(waiting.values())).of_relations
    space, barred = loaded.numbering.space(of_relations), loaded.emptied(view.snapshot)[of_relations]
    askers: dict[tuple[int, int], list[int]] = {}
    for place, question in waiting.items():
        askers.setdefault((question.anchor, question.link), []).append(place)
    (anchors, links), each = np.array(list(askers)).T, list(askers.values())
    loaded.top_k_cache.note_request(len(links))
    results = {}
    for part in model.ranker.batches(links):
        scores, chosen = model.ranker.scores(anchors[part], links[part]), []
        for row, asked in enumerate(part.tolist()):
            for place in each[asked]:
                view.work.check()
                picks = choose(view.snapshot.names, waiting[place].wanted, Scored(space, scores[row], barred))
                chosen.append((place, row, picks))
        rows = np.repeat([row for _, row, _ in chosen], [len(picks) for _, _, picks in chosen])
        columns = _positions([pick for _, _, picks in chosen for pick in picks])
        chances = iter(
            np.minimum(
                model.probabilities(anchors[part], links[part], scores, (rows, columns)), SUREST_PREDICTION
            ).tolist()
        )
        for place, _, picks in chosen:
            results[place] = reply(
                view, picks, list(islice(chances, len(picks))), _unranked(waiting[place].wanted, loaded, of_relations)
            )
    return results


def _positions(picks: list[Pick]) -> Ids:
    return np.array([position for _, _, _, position, _ in picks], dtype=np.int64)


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
