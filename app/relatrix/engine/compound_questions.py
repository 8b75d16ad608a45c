"""Answering a question of several parts, over stored and predicted facts alike. See docs/questions.md.

The work is the evaluator's, in ``relatrix_models.links.compound``. This module gives it today's facts and the model's
predictions in the store's ids, and turns its result into a reply.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from pydantic_core import to_json

from relatrix.engine.conditions import ConditionTest
from relatrix.engine.loaded import Loaded
from relatrix.engine.numbering import ABSENT, Space
from relatrix.engine.question_trees import list_unlearned
from relatrix.engine.ranking import Pick, Ranking, Scored, Wanted, choose, write_ranking
from relatrix.engine.relations import RelationsBetween
from relatrix.engine.view import SUREST_PREDICTION, View, quote_some
from relatrix.engine.work import too_costly
from relatrix.schemas.common import Notice
from relatrix.schemas.limits import STEPS_SHOWN
from relatrix.schemas.questions import Query
from relatrix_models.data import Floats, Ids, forward_link, no_ids
from relatrix_models.links.compound import (
    AnswerSet,
    Evaluator,
    LinkPredictor,
    Node,
    PredictedAnswers,
    Selection,
    Step,
    trace_answer,
    walk_tree,
)

_LEAST_PROBABILITY = float(np.finfo(np.float32).tiny)  # so that every score is finite


def check_steps_shown(view: View, queries: Sequence[Query]) -> None:
    """Refuse a batch whose replies could cite too many facts. Each query's limits are modest, but they multiply."""
    steps = sum(min(query.limit, len(view.snapshot.names)) * query.step_count for query in queries)
    if steps > STEPS_SHOWN:
        detail = f"The answers could hold {steps:,} `via` steps, over the limit of {STEPS_SHOWN:,}."
        too_costly(f"{detail} Lower `limit`, or send fewer queries at a time.")


def answer(view: View, query: Query, tree: Node, allowed: Ids | None) -> Ranking:
    """The ranked answers among those ``allowed``, each with what it rests on. A score is a probability's logarithm."""
    answer_set = evaluate(view, tree)

    possible = np.flatnonzero(answer_set.known | (answer_set.probabilities > 0))
    scores = np.log(answer_set.probabilities[possible].clip(_LEAST_PROBABILITY))
    scored = Scored(Space(possible), scores, barred=np.zeros(len(possible), dtype=bool))
    picks = choose(view.snapshot.names, Wanted(query, allowed, np.flatnonzero(answer_set.known), no_ids()), scored)
    probabilities = answer_set.probabilities[[pick.id for pick in picks]].clip(max=SUREST_PREDICTION)
    ranking = write_ranking(view, picks, probabilities.tolist(), list_unlearned(view, tree))

    for node in walk_tree(tree):
        if isinstance(node, Selection) and isinstance(node.select, ConditionTest):
            ranking["warnings"] += node.select.warnings
    ranking["warnings"] += _warn_of_likely_excluded(picks, probabilities)
    reply_bytes = 0
    for pick, written in zip(picks, ranking["answers"], strict=True):
        view.work.check()
        written |= _cite_support(view, answer_set, pick.id)
        reply_bytes += len(to_json(written))  # with long names, one query's answers can be too large to build
        view.work.check_reply(reply_bytes)
    return ranking


def evaluate(view: View, tree: Node) -> AnswerSet:
    """For every name, by id: whether stored facts alone make it an answer, and the probability that it is one."""
    predictor = _StorePredictor(view, view.loaded) if view.loaded else None
    calibration = view.loaded.model.compound_calibration if view.loaded else None
    evaluator = Evaluator(view.snapshot.stored, len(view.snapshot.names), predictor, calibration, view.work.check)
    return evaluator.evaluate(tree)


class _StorePredictor:
    """A model's ``LinkPredictor`` in the store's ids, and by today's facts."""

    def __init__(self, view: View, loaded: Loaded) -> None:
        self._view = view
        self._loaded = loaded
        self._predictor = LinkPredictor(loaded.model)

    def openness(self, anchors: Ids, link: int, stored_counts: Ids) -> Floats:
        """0 where the model lacks the anchor or the link, so that ``predict`` is never asked about those."""
        openness = np.zeros(len(anchors), dtype=np.float32)
        model_link = self._view.model_link(link)
        if model_link != ABSENT:
            positions = self._to_positions(anchors, link)
            is_learned = positions != ABSENT
            openness[is_learned] = self._predictor.openness(
                positions[is_learned], model_link, stored_counts[is_learned]
            )
        return openness

    def predict(self, anchors: Ids, link: int) -> Iterator[PredictedAnswers]:
        """It rules out what is stored as true or as false, and names that the graph no longer has."""
        snapshot = self._view.snapshot
        ends_at_relation = self._view.ends_at_relation(link)
        space = self._loaded.numbering.space(ends_at_relation)
        is_gone = self._loaded.emptied(snapshot)[ends_at_relation]
        links = np.full(len(anchors), link)
        rows, ends = np.hstack([snapshot.stored.to_each(anchors, links), snapshot.denied.to_each(anchors, links)])
        for batch in self._predictor.predict_all(self._to_positions(anchors, link), self._view.model_link(link)):
            batch.rule_out(rows, space.positions(ends))
            batch.probabilities[:, is_gone[batch.candidates]] = 0
            yield batch._replace(candidates=space.ids[batch.candidates])

    def _to_positions(self, anchors: Ids, link: int) -> Ids:
        return self._loaded.numbering.space(self._view.starts_at_relation(link)).positions(anchors)


def _warn_of_likely_excluded(picks: list[Pick], probabilities: Floats) -> list[Notice]:
    """A known answer takes what is not stored to be false. Under a `not`, the model may think otherwise."""
    doubted = [pick.name for pick, kept in zip(picks, probabilities, strict=True) if pick.is_stored and kept < 0.5]
    if not doubted:
        return []
    detail = (
        f"Nothing stored excludes {quote_some(doubted)}, but the model expects that a missing fact or a blank cell "
        "would, by a `not`."
    )
    return [Notice(code="likely_excluded", detail=detail)]


def _cite_support(view: View, answer_set: AnswerSet, name: int) -> dict[str, Any]:
    """An answer's ``via``, and its ``conditions`` if it rests on any."""
    via = []
    conditions = []
    for support in trace_answer(answer_set, name, view.snapshot.stored):
        if isinstance(support, Step):
            via.append(_cite_step(view, support))
        elif isinstance(support.select, ConditionTest):
            conditions.append(support.select.cite(support.name, support.probability))
        elif isinstance(between := support.select, RelationsBetween) and not support.is_negated:
            step = Step(between.subject, forward_link(support.name), between.target, support.probability)
            via.append(_cite_step(view, step))
    return {"via": via, "conditions": conditions} if conditions else {"via": via}


def _cite_step(view: View, step: Step) -> dict[str, Any]:
    """The fields of a ``Hop``."""
    known = step.probability == 1
    fact = vars(view.triple(step.start, step.link, step.end))
    return fact | {"status": "stored" if known else "predicted", "known": known, "probability": step.probability}
