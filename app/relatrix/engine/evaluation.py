"""The report on how well a model ranks test facts."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from relatrix.engine.loaded import Loaded
from relatrix.engine.numbering import ABSENT
from relatrix.engine.ranking import narrowing
from relatrix.engine.snapshot import Snapshot
from relatrix.engine.view import View
from relatrix.schemas.facts import Statement
from relatrix.schemas.jobs import Evaluate
from relatrix_models.data import (
    Adjacency,
    Ids,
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

_ANY_RELATION: Triples = np.array([1, 0, 1])
_SIDES = ("object", "subject")  # what is asked for, in the order of ``as_questions``
_PARTS_A_REPORT = 8


def evaluate(snapshot: Snapshot, loaded: Loaded, request: Evaluate, control: Control) -> dict[str, Any]:
    """A question is a miss if its fact names something that the model lacks, or its answer is not allowed."""
    numbering, model = loaded.numbering, loaded.model
    ids = snapshot.all_ids()
    facts, others = _numbered(request.facts, ids), _numbered(request.filter, ids)
    in_model = numbering.to_model(facts, snapshot)
    whole = (in_model != ABSENT).all(axis=1)
    true = numbering.to_model(np.concatenate([snapshot.facts, facts, others]), snapshot)
    known = Adjacency(true[(true != ABSENT).all(axis=1)])
    sides = [row for row, side in enumerate(_SIDES) if request.side in (side, "both")]
    anchors, links, answers = as_questions(in_model)
    asked = np.flatnonzero(np.outer(np.isin([0, 1], sides), whole))
    parts = [asked[part] for part in model.ranker.batches(links[asked])]
    hidden, outside = list(loaded.emptied(snapshot)), 0
    if (only := narrowing(View(snapshot, loaded), request)) is not None:
        hidden = [gone | ~np.isin(numbering.space(bool(kind)).ids, only) for kind, gone in enumerate(hidden)]
        outside = int((~np.isin(as_questions(facts)[2][asked], only)).sum())

    def rank_part(score: Scorer, part: Ids) -> Ranks:
        barred = hidden[int(model.graph.answer_is_relation(links[part[0]]))]
        question = anchors[part], links[part]
        return rank_rows(score(*question), answers[part], known.to_each(*question), barred)

    def rank(score: Scorer, stage: Control) -> Ranks:
        """(sides, facts)."""
        found = np.full(len(links), np.inf)
        for first in range(0, len(parts), _PARTS_A_REPORT):
            stage.report(Progress(first / len(parts), "ranking"))
            some = parts[first : first + _PARTS_A_REPORT]
            found[np.concatenate(some)] = np.concatenate(in_parallel(partial(rank_part, score), some))
        return found.reshape(2, -1)[sides]

    ours = rank(model.ranker.scores, control.part(0, 0.5))
    without_rules = rank(Ranker(model.ranker.context).scores, control.part(0.5, 0.85))
    baseline = rank(frequency_baseline(model.graph), control.part(0.85, 1))
    per_relation = {}
    for relation in sorted({snapshot.kept_name(test.relation) for test in request.facts}):
        own = facts[:, 1] == ids[relation]
        per_relation[relation] = {"facts": int(own.sum()), **_summary(ours[:, own], baseline[:, own])}
    return {
        "model_version": loaded.version,
        "stale": snapshot.revision > loaded.revision,
        "facts": len(facts),
        **_summary(ours, baseline),
        "without_rules": metrics(without_rules.ravel()),
        "per_relation": per_relation,
        "per_side": {_SIDES[side]: _summary(ours[row], baseline[row]) for row, side in enumerate(sides)},
        "already_stored": int(among(facts, snapshot.facts).sum()),
        "inverse_stored": int(among(facts[:, ::-1] * _ANY_RELATION, snapshot.facts * _ANY_RELATION).sum()),
        "unknown": int((~whole).sum()),
        "outside_candidates": outside,
    }


def _summary(ours: Ranks, baseline: Ranks) -> dict[str, Any]:
    return {**metrics(ours.ravel()), "baseline": metrics(baseline.ravel())}


def _numbered(statements: Sequence[Statement], ids: dict[str, int]) -> Triples:
    """A name that the graph lacks is given the next id, which matches nothing stored."""
    flat = [ids.setdefault(name, len(ids)) for one in statements for name in (one.subject, one.relation, one.object)]
    return np.array(flat, dtype=np.int64).reshape(-1, 3)
