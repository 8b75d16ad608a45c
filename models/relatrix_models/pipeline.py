"""From facts to a model: fit the matrices and rules, then learn what their scores mean."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from relatrix_models import requirements
from relatrix_models.budget import questions_within
from relatrix_models.control import Control, Progress
from relatrix_models.data.graph import Floats, Graph, Ids, as_questions, no_triples
from relatrix_models.data.splits import Fold
from relatrix_models.embedding import definitions
from relatrix_models.embedding.blocks.plan import default_seconds
from relatrix_models.embedding.dense.choice import wants_dense
from relatrix_models.lineage import Lineage, probe, summary
from relatrix_models.matching.fit import fit_duplicates
from relatrix_models.matching.terms import fit_term_equality
from relatrix_models.matching.traits import Traits
from relatrix_models.model import Model
from relatrix_models.options import TrainOptions
from relatrix_models.ranking.calibration.calibrated import Calibrated, calibrate
from relatrix_models.ranking.calibration.features import relations_named
from relatrix_models.ranking.evaluation import ranks
from relatrix_models.ranking.ranker import Fit, Ranker, Trial
from relatrix_models.rules.fit import with_rules

_FINISHING_SHARE = 0.1  # of the time, for everything after the matrices and rules
_LEAST_FINISHING_SECONDS, _SECONDS_A_FACT = 0.15, 3e-6
_USUAL_SHARE = 0.25  # of the default limit, which a run rarely comes near
_QUESTIONS_PER_FACT = 10  # each held-out fact is ranked, corrupted and checked
_FEWEST_HELD_OUT, _MOST_HELD_OUT = 100, 4000
_FULL_EFFORT_SECONDS, _LEAST_EFFORT = 2.0, 0.04
_FACTS_FOR_TERMS = 150
_DEFINITIONS_TRIED, _FACTS_FOR_ALL_DEFINITIONS = 6, 100_000


def train(graph: Graph, options: TrainOptions, control: Control) -> tuple[Model, dict[str, Any]]:
    """A model that has learned from every fact, and a report of JSON values."""
    requirements.check(graph, options)
    default = default_seconds(graph.entities, graph.relations, len(graph.facts))
    seconds = options.max_seconds or default
    kept = max(_FINISHING_SHARE * seconds, min(_LEAST_FINISHING_SECONDS + _indexing_seconds(graph), seconds / 3))
    fit = _fit(graph, options, seconds - kept, control.part(0, 1 - _FINISHING_SHARE))
    planned = _FINISHING_SHARE * min(seconds, _USUAL_SHARE * default)
    return finish(fit, options.seed, planned, control.part(1 - _FINISHING_SHARE, 1))


def _fit(graph: Graph, options: TrainOptions, seconds: float, control: Control) -> Fit:
    # Each form is imported only when it is used, since PyTorch takes seconds to load.
    if not wants_dense(graph, options):
        from relatrix_models.embedding.blocks.fit import fit_ranker

        return fit_ranker(graph, replace(options, max_seconds=seconds), control)
    from relatrix_models.embedding.dense.fit import fit_dense

    deadline = time.monotonic() + seconds
    parts = eighths(graph, options.seed) if len(graph.ordinary) >= 24 else []
    fitted = fit_dense(graph, parts, options, 0.85 * seconds, control.part(0, 0.95))
    trials = tuple(
        Trial(Ranker(fold.graph, trial), np.concatenate([fold.watched, fold.held_out]))
        for fold, trial in zip(parts, fitted.trials, strict=False)
    )
    fit = Fit(Ranker(graph, fitted.embedding), trials, fitted.chosen, fitted.curve)
    if not options.rules:
        return fit
    # The paper ranks by its matrices alone. With no trials to be weighed on, rules only explain.
    weighed_on = () if options.preset == "paper" else fit.trials
    ruled = with_rules(replace(fit, trials=weighed_on), control.part(0.95, 1), seed=options.seed, deadline=deadline)
    return replace(ruled, trials=ruled.trials or fit.trials)


def eighths(graph: Graph, seed: int) -> list[Fold]:
    parts = np.array_split(np.random.default_rng(seed).permutation(graph.ordinary), 8)
    return [Fold(graph.without(part), *np.split(part, [-(-len(part) // 4)])) for part in parts]


def finish(fit: Fit, seed: int, seconds: float, control: Control) -> tuple[Model, dict[str, Any]]:
    """Calibrate, and learn equality of terms and of entities, in about ``seconds``."""
    graph, rng = fit.ranker.graph, np.random.default_rng(seed)
    affordable = questions_within(fit.ranker, seconds / 2) // _QUESTIONS_PER_FACT
    most = min(max(affordable, _FEWEST_HELD_OUT), _MOST_HELD_OUT)
    trials = _thinned(fit.trials, most, rng)

    control.report(Progress(0, "calibrating"))
    judge = trials[0].ranker if trials else fit.ranker
    tried = _thinned(_definition_trials(fit.ranker, rng), most // 4, rng)
    calibration, tables = calibrate(graph, trials + tried, judge, most, rng)
    measured, lineage = _measure(graph, trials)

    control.report(Progress(0.7, "learning equality"))
    effort = min(max(seconds / (_FULL_EFFORT_SECONDS + _indexing_seconds(graph)), _LEAST_EFFORT), 1)
    few = _thinned(trials, int(_FACTS_FOR_TERMS * effort), rng)
    terms = fit_term_equality(graph, [(Calibrated(one.ranker, calibration).chances, one.held_out) for one in few], seed)
    duplicates = fit_duplicates(Traits(graph), rng, effort)
    control.report(Progress(1, "learning equality"))
    model = Model(fit.ranker, calibration, terms, duplicates, lineage, fit.chosen, tables)
    return model, {"chosen": fit.chosen, "metrics": measured, "curve": fit.curve, "calibration": tables}


def _indexing_seconds(graph: Graph) -> float:
    """What finishing spends on sorting the facts, however few examples it learns from."""
    return _SECONDS_A_FACT * len(graph.facts)


def _thinned(trials: Sequence[Trial], most: int, rng: np.random.Generator) -> list[Trial]:
    """The trials with no more than ``most`` held-out facts between them."""
    trials = [trial for trial in trials if len(trial.held_out)]
    return [Trial(trial.ranker, rng.permutation(trial.held_out)[: -(-most // len(trials))]) for trial in trials]


def _definition_trials(ranker: Ranker, rng: np.random.Generator) -> list[Trial]:
    """Forget a relation, and get it back from its definition alone: its own facts show how far that can be trusted."""
    graph = ranker.graph
    defined = np.intersect1d(relations_named(graph), graph.ordinary[:, 1])
    count = min(max(_FACTS_FOR_ALL_DEFINITIONS // len(graph.facts), 1), _DEFINITIONS_TRIED)
    trials = []
    for relation in rng.permutation(defined)[:count]:
        own = graph.facts[:, 1] == relation
        without = graph.with_facts(graph.facts[~own])
        embedding = definitions.fit_definitions(ranker.embedding, without, np.arange(graph.relations) == relation)
        trials.append(Trial(Ranker(without, embedding), graph.facts[own]))
    return trials


def _measure(graph: Graph, trials: Sequence[Trial]) -> tuple[dict[str, Any], Lineage]:
    """The held-out metrics, and the start of a lineage that remembers the same questions."""
    questions: list[Ids] = [np.empty((0, 2), dtype=np.int64)]
    probes: list[Floats] = [np.empty((2, 0), dtype=np.float32)]
    plain: list[Any] = [np.empty(0)]
    for trial in trials:
        questions.append(np.column_stack(as_questions(trial.held_out)[:2]))
        probes.append(np.stack(probe(graph, trial)))
        if len(trial.ranker.rules.blend):
            matrices_alone = Ranker(graph, trial.ranker.embedding).scores
            plain.append(ranks(matrices_alone, trial.held_out, graph.answers, graph=graph))
        else:
            plain.append(probes[-1][0])
    found, margins = np.concatenate(probes, axis=1)
    size, changed = np.array([graph.entities, len(graph.facts)]), np.zeros(1, dtype=np.int64)
    lineage = Lineage(size, changed, no_triples(), np.concatenate(questions), found, margins)
    return summary(found) | {"mrr_without_rules": summary(np.concatenate(plain))["mrr"]}, lineage
