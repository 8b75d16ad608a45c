"""Stored facts that the rest of the graph speaks against.

A model believes what it was trained on, so each fact is judged by a quick model that was trained without it.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import logit

from relatrix_models.budget import questions_within
from relatrix_models.control import Control, Progress
from relatrix_models.data.graph import Floats, Graph, Triples, among, no_triples
from relatrix_models.data.splits import Fold
from relatrix_models.model import Model
from relatrix_models.options import TrainOptions
from relatrix_models.ranking.calibration.calibrated import as_chances
from relatrix_models.ranking.calibration.evidence import HELD_OUT, SAMPLED, Evidence, corrupt, observe
from relatrix_models.ranking.calibration.features import matrix_scores
from relatrix_models.ranking.calibration.profile import Profile
from relatrix_models.ranking.calibration.statements import fit_checker
from relatrix_models.ranking.ranker import Ranker, Trial

_FOLDS = 5
_SECONDS_A_FOLD, _MOST_FACTS_FOR_EPOCHS = 60.0, 200_000
_BLOCKS, _FACTS_SHOWN, _EPOCHS = 32, 150_000, (8, 30)
_SECONDS_FOR_JUDGING, _SECONDS_FOR_DENSE = 60.0, 120.0
_CORRUPTED_A_FOLD = 1000
_TRUE_SHARE = 0.95  # of stored facts, before any is looked at


def suspect(model: Model, graph: Graph, limit: int, relation: int | None, control: Control) -> tuple[Triples, Floats]:
    """Ordinary facts and the chance that each is true, the least likely first."""
    rng = np.random.default_rng(0)
    facts = _examined(model, graph, relation)
    if not len(facts) or len(graph.ordinary) < 2:
        return no_triples(), np.empty(0, dtype=np.float32)
    dense = model.chosen["form"] == "dense"
    judged, parts = [], []
    for trial in _dense_trials(model, graph, control) if dense else _block_trials(model, graph, facts, rng, control):
        held_out = trial.held_out[among(trial.held_out, facts)]
        if len(held_out):
            ranker = replace(trial.ranker, rules=model.ranker.rules)
            sampled = corrupt(graph, rng.choice(held_out, _CORRUPTED_A_FOLD), rng)
            parts.append(observe(ranker, Profile(ranker.graph), {HELD_OUT: held_out, SAMPLED: sampled}))
            judged.append(held_out)
    control.report(Progress(0.95, "judging facts"))
    evidence = Evidence.join(parts)
    stored = evidence[evidence.sources == HELD_OUT]
    log_odds = fit_checker(evidence, graph.relations).log_odds(stored.features, stored.relations, stored.groups)
    worst = np.argsort(log_odds, kind="stable")[:limit]
    return np.concatenate(judged)[worst], as_chances(log_odds[worst] + np.float32(logit(_TRUE_SHARE)))


def _examined(model: Model, graph: Graph, relation: int | None) -> Triples:
    """Every fact if time allows. Otherwise, those that the model fits worst, compared with others of their relation."""
    facts = graph.ordinary if relation is None else graph.ordinary[graph.ordinary[:, 1] == relation]
    most = questions_within(model.ranker, _SECONDS_FOR_JUDGING) // 2
    if len(facts) <= most:
        return facts
    fit = matrix_scores(model.ranker, facts).sum(axis=1)
    fit -= (np.bincount(facts[:, 1], fit) / np.maximum(np.bincount(facts[:, 1]), 1))[facts[:, 1]]
    return facts[np.sort(np.argsort(fit, kind="stable")[:most])]


def _block_trials(
    model: Model, graph: Graph, facts: Triples, rng: np.random.Generator, control: Control
) -> Iterator[Trial]:
    from relatrix_models.embedding.blocks.fit import fit_ranker

    small = len(graph.facts) <= _MOST_FACTS_FOR_EPOCHS
    options = TrainOptions(
        max_seconds=_SECONDS_A_FOLD,
        score=model.chosen["score"],
        regularization=model.chosen["regularization"],
        # On a larger graph, the trainer makes what it can of the time.
        blocks=_BLOCKS if small else None,
        epochs=int(np.clip(_FACTS_SHOWN / len(graph.facts), *_EPOCHS)) if small else None,
        rules=False,
    )
    folds = np.array_split(rng.permutation(facts), min(_FOLDS, len(facts)))
    for number, fold in enumerate(folds):
        part = Control(control.part(0.95 * number / len(folds), 0.95 * (number + 1) / len(folds)).report)
        yield Trial(fit_ranker(graph.with_facts(graph.facts[~among(graph.facts, fold)]), options, part).ranker, fold)


def _dense_trials(model: Model, graph: Graph, control: Control) -> tuple[Trial, ...]:
    """All the folds are trained as one batch."""
    from relatrix_models.embedding.dense.fit import fit_folds

    parts = np.array_split(np.random.default_rng(0).permutation(graph.ordinary), 8)
    folds = [Fold(graph.without(part), no_triples(), part) for part in parts]
    trials = fit_folds(graph, folds, model.chosen, _SECONDS_FOR_DENSE, Control(control.part(0, 0.9).report))
    return tuple(Trial(Ranker(fold.graph, trial), fold.held_out) for fold, trial in zip(folds, trials, strict=True))
