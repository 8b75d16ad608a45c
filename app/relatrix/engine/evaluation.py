"""The report on how well a model ranks test facts.

Each fact is asked for twice, from its subject and from its object. Ranks are *filtered*: the question's other true
answers are taken out first. A question is a miss if the model lacks one of its fact's names, or its answer is not among
the allowed candidates.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from relatrix.engine.loaded import Loaded
from relatrix.engine.numbering import ABSENT
from relatrix.engine.ranking import find_allowed
from relatrix.engine.snapshot import Snapshot
from relatrix.engine.view import View
from relatrix.schemas.facts import Statement
from relatrix.schemas.jobs import Evaluate
from relatrix_models.data import (
    Adjacency,
    Ids,
    Mask,
    Ranks,
    Scorer,
    Triples,
    among,
    as_questions,
    frequency_baseline,
    metrics,
    rank_rows,
)
from relatrix_models.fitting import Control, Progress, in_parallel
from relatrix_models.links import Ranker

_SIDES = ("object", "subject")  # what is asked for, in the order of ``as_questions``
_BATCHES_PER_REPORT = 8


@dataclass(frozen=True, eq=False)
class _Test:
    """Test facts as questions, in the model's numbers."""

    ranker: Ranker
    facts: Triples
    asked: Ids  # the positions in ``as_questions(facts)`` of those to rank
    true: Adjacency  # every fact that is known to hold
    barred: tuple[Mask, Mask]  # the entities, and the relations, that are no candidates

    def rank(self, score: Scorer, control: Control) -> Ranks:
        """(sides, facts): each answer's rank by these scores. It is infinite where the question was not asked."""
        questions = np.column_stack(as_questions(self.facts))
        batches = [self.asked[batch] for batch in self.ranker.batches(questions[self.asked, 1])]
        ranks = np.full(len(questions), np.inf)
        for first in range(0, len(batches), _BATCHES_PER_REPORT):
            control.report(Progress(first / len(batches), "ranking"))
            some = batches[first : first + _BATCHES_PER_REPORT]
            found = in_parallel(partial(self._rank_batch, score), [questions[batch] for batch in some])
            ranks[np.concatenate(some)] = np.concatenate(found)
        return ranks.reshape(len(_SIDES), -1)

    def _rank_batch(self, score: Scorer, questions: Ids) -> Ranks:
        anchors, links, answers = questions.T
        barred = self.barred[int(self.ranker.graph.answer_is_relation(links[0]))]
        return rank_rows(score(anchors, links), answers, self.true.to_each(anchors, links), barred)


def evaluate(snapshot: Snapshot, loaded: Loaded, request: Evaluate, control: Control) -> dict[str, Any]:
    """The result of an evaluation job, as JSON values: the model's metrics beside a frequency baseline's."""
    ranker = loaded.model.ranker
    ids = snapshot.all_ids()
    facts = _to_ids(request.facts, ids)
    in_model = loaded.numbering.to_model(facts, snapshot)
    is_in_model = (in_model != ABSENT).all(axis=1)
    is_side_asked = np.array([request.side in (side, "both") for side in _SIDES])
    asked = np.flatnonzero(np.outer(is_side_asked, is_in_model))

    true_facts = np.concatenate([snapshot.facts, facts, _to_ids(request.filter, ids)])
    true_facts = loaded.numbering.to_model(true_facts, snapshot)
    true = Adjacency(true_facts[(true_facts != ABSENT).all(axis=1)])
    allowed = find_allowed(View(snapshot, loaded), request)
    test = _Test(ranker, in_model, asked, true, _bar_candidates(snapshot, loaded, allowed))

    ours = test.rank(ranker.scores, control.part(0, 0.5))[is_side_asked]
    without_rules = test.rank(Ranker(ranker.context).scores, control.part(0.5, 0.85))[is_side_asked]
    baseline = test.rank(frequency_baseline(ranker.graph), control.part(0.85, 1))[is_side_asked]

    per_relation = {}
    for relation in sorted({snapshot.kept_name(fact.relation) for fact in request.facts}):
        is_own = facts[:, 1] == ids[relation]
        per_relation[relation] = {"facts": int(is_own.sum()), **_summarise(ours[:, is_own], baseline[:, is_own])}
    sides = [side for side, is_asked in zip(_SIDES, is_side_asked, strict=True) if is_asked]
    _, _, answers = as_questions(facts)
    return {
        "model_version": loaded.version,
        "stale": snapshot.revision > loaded.revision,
        "facts": len(facts),
        **_summarise(ours, baseline),
        "without_rules": metrics(without_rules.ravel()),
        "per_relation": per_relation,
        "per_side": {side: _summarise(ours[row], baseline[row]) for row, side in enumerate(sides)},
        "already_stored": int(among(facts, snapshot.facts).sum()),
        "inverse_stored": int(among(_without_relations(facts[:, ::-1]), _without_relations(snapshot.facts)).sum()),
        "unknown": int((~is_in_model).sum()),
        "outside_candidates": 0 if allowed is None else int((~np.isin(answers[asked], allowed)).sum()),
    }


def _bar_candidates(snapshot: Snapshot, loaded: Loaded, allowed: Ids | None) -> tuple[Mask, Mask]:
    """Which of the model's entities, and of its relations, are gone from the graph or not ``allowed``."""
    entities, relations = loaded.emptied(snapshot)
    if allowed is None:
        return entities, relations
    numbering = loaded.numbering
    return entities | ~np.isin(numbering.entities.ids, allowed), relations | ~np.isin(numbering.relations.ids, allowed)


def _summarise(ours: Ranks, baseline: Ranks) -> dict[str, Any]:
    return {**metrics(ours.ravel()), "baseline": metrics(baseline.ravel())}


def _without_relations(facts: Triples) -> Triples:
    """The facts with one relation for all, so that only their ends are compared."""
    ends: Triples = facts * np.array([1, 0, 1])
    return ends


def _to_ids(statements: Sequence[Statement], ids: dict[str, int]) -> Triples:
    """The statements in the store's ids. A name that the graph lacks is added to ``ids``, and matches nothing."""
    names = (name for one in statements for name in (one.subject, one.relation, one.object))
    return np.array([ids.setdefault(name, len(ids)) for name in names], dtype=np.int64).reshape(-1, 3)
