"""Answering questions of one step from a name, in the model's order.

Each is answered in the cheapest way that it can be: from a larger model's index, from a small model's cache of top
answers, or by scoring every candidate. An *id* is the store's number for a name, and a *position* is the model's.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from relatrix.engine.loaded import Loaded
from relatrix.engine.numbering import ABSENT, Subspace
from relatrix.engine.ranking import Pick, Ranking, Scored, Wanted, choose, write_ranking
from relatrix.engine.view import SUREST_PREDICTION, View
from relatrix.schemas import limits
from relatrix_models.data import Floats, Ids, relation_of
from relatrix_models.links import Ranker, score_by_index

_MOST_FILTERED = 1 / 8  # of the entities; where a filter allows more, scoring all of them is as quick
_MOST_QUESTIONS_BY_SIGNS = 4  # more share one exact product, which is as quick
_MOST_ANSWERS_BY_SIGNS = 50


class Question(NamedTuple):
    anchor: int  # an id
    link: int
    wanted: Wanted


def answer(view: View, questions: Sequence[Question]) -> list[Ranking]:
    """A ranking for each question, in order."""
    loaded = view.loaded
    rankings: dict[int, Ranking] = {}
    to_score: dict[tuple[int, int], list[int]] = defaultdict(list)  # the places of each, by the model's anchor and link
    for place, question in enumerate(questions):
        view.work.check()
        anchor = view.model_anchor(question.anchor, question.link)
        link = view.model_link(question.link)
        if loaded is None or ABSENT in (anchor, link):
            rankings[place] = _answer_from_store(view, question)
            continue
        if question.wanted.query.limit <= (depth := _indexed_depth(loaded.model.ranker, link, len(questions))):
            ranking = _answer_from_index(view, loaded, anchor, link, question, depth)
        else:
            ranking = _answer_from_cache(view, loaded, anchor, link, question)
        if ranking is None:
            to_score[anchor, link].append(place)
        else:
            rankings[place] = ranking
    if loaded and to_score:
        rankings |= _answer_by_scoring(view, loaded, questions, to_score)
    return [rankings[place] for place in range(len(questions))]


def _indexed_depth(ranker: Ranker, link: int, question_count: int) -> int:
    """The longest list of answers to take from an index, for one of so many questions. 0 if there is none to use."""
    if ranker.context.ivf_index:
        return limits.ANSWERS if ranker.has_ivf_index(np.array([link]))[0] else 0
    if not ranker.context.sign_budget or ranker.graph.link_is_higher_order[link]:
        return 0
    return _MOST_ANSWERS_BY_SIGNS if question_count <= _MOST_QUESTIONS_BY_SIGNS else 0


def _answer_from_store(view: View, question: Question) -> Ranking:
    """For a question whose anchor or link the model lacks."""
    unlearned = []
    if view.model_anchor(question.anchor, question.link) == ABSENT:
        unlearned.append(question.anchor)
    if view.model_link(question.link) == ABSENT:
        unlearned.append(relation_of(question.link))
    picks = choose(view.snapshot.names, question.wanted, None)
    return write_ranking(view, picks, [1.0] * len(picks), unlearned)


def _answer_from_cache(view: View, loaded: Loaded, anchor: int, link: int, question: Question) -> Ranking | None:
    """None unless the top answers were computed ahead, and reach far enough to give what scoring would."""
    top = loaded.top_k_cache.ready.get((anchor, link))
    if top is None:
        return None
    query = question.wanted.query
    has_too_many_stored = query.known == "first" and len(question.wanted.stored) > query.limit
    if has_too_many_stored and view.snapshot.revision > loaded.revision:
        return None  # an answer stored since may belong among the first

    space = loaded.numbering.entities
    scores = np.full(len(space.ids), -np.inf, dtype=np.float32)
    scores[top.positions] = top.scores
    is_gone, _ = loaded.emptied(view.snapshot)
    picks = choose(view.snapshot.names, question.wanted, Scored(space, scores, is_gone))
    if len(picks) < query.limit or max(picks).score is None:
        return None
    # Below the floor, the cache has only the model's stored answers, and others may belong among them.
    last = picks[-1]
    if -last.cost <= top.floor and not (last.is_stored and query.known == "first"):
        return None
    return _write(view, loaded, question, picks, top.probabilities[top.positions.searchsorted(_positions_of(picks))])


def _answer_from_index(
    view: View, loaded: Loaded, anchor: int, link: int, question: Question, depth: int
) -> Ranking | None:
    """Among the index's candidates, and all that a filter allows. None where those would be too few or too many."""
    model = loaded.model
    entities = loaded.numbering.entities
    wanted = question.wanted
    anchors = np.array([anchor])
    links = np.array([link])
    required = entities.positions(wanted.stored if wanted.allowed is None else wanted.allowed)
    if len(required) > _MOST_FILTERED * len(entities.ids):
        return None

    scored = score_by_index(model.ranker, anchor, link, required[required != ABSENT])
    space = Subspace(entities.ids[scored.candidates], entities, scored.candidates)
    [scores] = scored.scores
    is_gone = ~view.snapshot.kinds.is_entity[space.ids]
    open_count = len(is_gone) - is_gone.sum() - len(wanted.stored) - len(wanted.denied)
    if wanted.allowed is None and open_count < depth:
        return None  # whatever the limit, so that a short list is the start of a long one
    picks = choose(view.snapshot.names, wanted, Scored(space, scores, is_gone))
    rows = np.zeros(len(picks), dtype=np.int64)
    probabilities = model.calibrate(anchors, links, scored.competition, rows, scores[_positions_of(picks)])
    return _write(view, loaded, question, picks, probabilities)


def _answer_by_scoring(
    view: View, loaded: Loaded, questions: Sequence[Question], to_score: dict[tuple[int, int], list[int]]
) -> dict[int, Ranking]:
    """By place. A question that a batch repeats is scored once."""
    model = loaded.model
    anchors, links = np.array(list(to_score)).T
    places_of = list(to_score.values())
    loaded.top_k_cache.note_request(len(links))
    rankings = {}
    for batch in model.ranker.batches(links):
        scores = model.ranker.scores(anchors[batch], links[batch])
        of_relations = view.ends_at_relation(questions[places_of[batch[0]][0]].link)
        space = loaded.numbering.space(of_relations)
        is_gone = loaded.emptied(view.snapshot)[of_relations]

        picks_by_place: dict[int, list[Pick]] = {}
        rows: list[int] = []  # of the scores, for each pick
        for row, asked in enumerate(batch.tolist()):
            for place in places_of[asked]:
                view.work.check()
                picks = choose(view.snapshot.names, questions[place].wanted, Scored(space, scores[row], is_gone))
                picks_by_place[place] = picks
                rows += [row] * len(picks)

        columns = _positions_of([pick for picks in picks_by_place.values() for pick in picks])
        picked = np.array(rows, dtype=np.int64), columns
        probabilities = model.probabilities(anchors[batch], links[batch], scores, picked)
        for place, picks in picks_by_place.items():
            rankings[place] = _write(view, loaded, questions[place], picks, probabilities[: len(picks)])
            probabilities = probabilities[len(picks) :]
    return rankings


def _positions_of(picks: list[Pick]) -> Ids:
    return np.array([pick.position for pick in picks], dtype=np.int64)


def _write(view: View, loaded: Loaded, question: Question, picks: list[Pick], probabilities: Floats) -> Ranking:
    """The reply, with a warning of names that the caller expects to see ranked, and the model cannot rank."""
    wanted = question.wanted
    expected = wanted.stored if wanted.query.known == "ranked" else None
    if wanted.query.candidates is not None:
        expected = wanted.allowed
    unlearned = []
    if expected is not None:
        space = loaded.numbering.space(view.ends_at_relation(question.link))
        unlearned = expected[space.positions(expected) == ABSENT].tolist()
    return write_ranking(view, picks, np.minimum(probabilities, SUREST_PREDICTION).tolist(), unlearned)
