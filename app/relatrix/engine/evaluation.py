"""The report on how well a model ranks test facts."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from relatrix.engine.loaded import Loaded
from relatrix.engine.numbering import ABSENT
from relatrix.engine.snapshot import Snapshot
from relatrix.schemas.facts import Statement
from relatrix_models.control import Control, Progress
from relatrix_models.data.graph import Answers, Triples, among
from relatrix_models.ranking.evaluation import Ranks, Scorer, frequency_baseline, metrics, ranks
from relatrix_models.ranking.ranker import Ranker

_ANY_RELATION: Triples = np.array([1, 0, 1])


def evaluate(
    snapshot: Snapshot, loaded: Loaded, tests: Sequence[Statement], more: Sequence[Statement], control: Control
) -> dict[str, Any]:
    """A test fact that names something the model lacks is a miss in both directions."""
    ids = dict(snapshot.ids)
    facts, others = _numbered(tests, ids), _numbered(more, ids)
    in_model = loaded.numbering.to_model(facts, snapshot)
    whole = (in_model != ABSENT).all(axis=1)
    true = loaded.numbering.to_model(np.concatenate([snapshot.facts, facts, others]), snapshot)
    known = Answers(true[(true != ABSENT).all(axis=1)])
    model = loaded.model
    hidden_entities, hidden_relations = loaded.emptied(snapshot)

    def rank(score: Scorer, stage: Control) -> Ranks:
        """(2, facts): forwards, then backwards."""
        found = np.full((2, len(facts)), np.inf)
        found[:, whole] = ranks(
            score,
            in_model[whole],
            known,
            graph=model.graph,
            hidden_entities=hidden_entities,
            hidden_relations=hidden_relations,
            report=lambda fraction: stage.report(Progress(fraction, "ranking")),
        ).reshape(2, -1)
        return found

    ours = rank(model.ranker.scores, control.part(0, 0.5))
    without_rules = rank(Ranker(model.ranker.known).scores, control.part(0.5, 0.85))
    baseline = rank(frequency_baseline(model.graph), control.part(0.85, 1))
    per_relation = {}
    for relation in sorted({test.relation for test in tests}):
        own = facts[:, 1] == ids[relation]
        per_relation[relation] = {"facts": int(own.sum()), **_summary(ours[:, own], baseline[:, own])}
    return {
        "model_version": loaded.version,
        "stale": snapshot.revision > loaded.revision,
        "facts": len(facts),
        **_summary(ours, baseline),
        "without_rules": metrics(without_rules.ravel()),
        "per_relation": per_relation,
        "already_stored": int(among(facts, snapshot.facts).sum()),
        "inverse_stored": int(among(facts[:, ::-1] * _ANY_RELATION, snapshot.facts * _ANY_RELATION).sum()),
        "unknown": int((~whole).sum()),
    }


def _summary(ours: Ranks, baseline: Ranks) -> dict[str, Any]:
    return {**metrics(ours.ravel()), "baseline": metrics(baseline.ravel())}


def _numbered(statements: Sequence[Statement], ids: dict[str, int]) -> Triples:
    """A name that the graph lacks is given the next id, which matches nothing stored."""
    flat = [ids.setdefault(name, len(ids)) for one in statements for name in (one.subject, one.relation, one.object)]
    return np.array(flat, dtype=np.int64).reshape(-1, 3)
