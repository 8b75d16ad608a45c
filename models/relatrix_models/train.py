"""Training, top to bottom: read, hold facts out, fit matrices and rules, rerank, calibrate, measure, predict cells."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from relatrix_models import planning, report, requirements
from relatrix_models.data.descriptors import described
from relatrix_models.data.gaps import find_gaps
from relatrix_models.data.graph import Graph
from relatrix_models.embedding import fit_definitions, is_small
from relatrix_models.embedding.devices import pick_device
from relatrix_models.embedding.fit import fit_embedding
from relatrix_models.fitting.control import Control, Progress
from relatrix_models.fitting.deadline import Deadline
from relatrix_models.fitting.threads import single_threaded_maths
from relatrix_models.links.calibration.calibrated import Calibrated, Calibration, calibrate
from relatrix_models.links.context import ScoringContext
from relatrix_models.links.fit import fit_ranker
from relatrix_models.links.holdout import MODEST_GRAPH
from relatrix_models.links.indexing import indexed
from relatrix_models.links.ranker import Ranker, ValidationModel, question_seconds
from relatrix_models.matching.fit import fit_duplicates
from relatrix_models.matching.terms import TermEquality, fit_term_equality
from relatrix_models.matching.traits import Traits
from relatrix_models.model import Model
from relatrix_models.options import TrainOptions
from relatrix_models.tables import prediction
from relatrix_models.text import TextInput
from relatrix_models.text.building import build_corpus

_READING_SHARE = 0.2  # of the progress shown
_QUESTIONS_A_FACT, _CALIBRATED = 8, (60, 3000)  # each is ranked, corrupted and checked
_CACHED_ENTITIES = 500_000  # beyond this, few of a trial's questions share a link, and each pays for all of its terms
_FULL_EFFORT_SECONDS, _FACTS_FOR_TERMS, _DEFINITIONS_TRIED = 2.0, 150, 6


@single_threaded_maths()
def train(
    graph: Graph,
    options: TrainOptions,
    control: Control,
    relations: Sequence[str] = (),
    reading: TextInput | None = None,
) -> tuple[Model, dict[str, Any]]:
    """A model that has learned from every fact, and a report of JSON values. ``relations`` are their names."""
    requirements.check(graph, options)
    targets = [number for number, name in enumerate(relations) if name in options.targets]
    if not options.reads_text:
        graph, reading = replace(graph, attributes=graph.attributes.without_texts()), None
    reading = reading or TextInput()
    control = replace(control, deadline=Deadline.after(options.max_seconds))
    shown = _READING_SHARE * bool(reading.texts)
    corpus, of_text = build_corpus(
        reading, pick_device(options.device).type, control.part(0, shown).with_time_share(0.5)
    )
    spent = round(options.max_seconds - control.deadline.seconds_left) if corpus and options.max_seconds else 0
    stages = planning.stages(graph, options, bool(corpus), spent, control.part(shown, 1))

    rng, (graph, bins) = np.random.default_rng(options.seed), described(graph, {})
    gaps = find_gaps(graph, targets) if options.preset == "auto" else []
    folds = planning.hold_out(graph, options, gaps, targets, corpus, stages.reranking.seconds, rng)
    fitted = fit_embedding(graph, folds, options, stages.matrices.control.with_time_share(0.6))
    stages = stages.after_matrices() if options.workers > 1 else stages
    ranker, trials = fit_ranker(graph, folds, gaps, fitted, corpus, options, stages)

    last, rest, clock = stages.finishing, stages.cells, stages.whole
    last.control.report(Progress(0, "calibrating"))
    each = _QUESTIONS_A_FACT * question_seconds(ranker) * max(graph.entities / _CACHED_ENTITIES, 1) ** 2
    most = int(np.clip(last.seconds / each, *_CALIBRATED))
    trials = _thinned(trials, most, rng)
    defined = _thinned(_definition_trials(ranker.known, rng), most // 4, rng)
    calibration, tables = calibrate(graph, trials + defined, (trials[0].ranker if trials else ranker), most, rng)
    figures, warnings, lineage = report.measure(graph, folds, trials, gaps, targets, relations)

    last.control.report(Progress(0.7, "learning equality"))
    effort = float(np.clip(last.seconds / (_FULL_EFFORT_SECONDS + 1e-5 * len(graph.facts)), 0.04, 1))
    terms = _fit_terms(graph, _thinned(trials, int(_FACTS_FOR_TERMS * effort), rng), calibration, options.seed)
    chosen, fitted = fitted.chosen | report.ranking_chosen(ranker, folds), replace(fitted, fold_embeddings=())
    del trials, defined, folds  # their memory is needed
    duplicates = fit_duplicates(Traits(graph), rng, effort)

    embedding = fitted.embedding if len(graph.facts) else None
    predictors, of_cells = prediction.fit_cells(
        graph, embedding, options.targets, rest.seconds, options.seed, rest.control, corpus
    )
    control.report(Progress(1, "publishing"))
    cut_short = bool(fitted.chosen.get("cut_short") or clock.missed)
    chosen |= report.measured_on(targets, gaps, relations, bool(corpus))
    seconds = options.max_seconds or clock.seconds
    chosen |= {"max_seconds": seconds, "cut_short": cut_short, "blends": options.blends, "text": options.reads_text}
    warnings += report.too_small_to_share() * (options.workers > 1 and len(graph.facts) > 0 and is_small(graph))
    model = Model(indexed(ranker, rng), calibration, terms, duplicates, lineage, predictors, chosen, tables, bins)
    return model, {
        "chosen": chosen,
        "metrics": figures | ({"attributes": of_cells["attributes"]} if of_cells["attributes"] else {}),
        "warnings": report.cut_short(seconds) * cut_short + of_text + warnings + of_cells["warnings"],
        "curve": fitted.curve,
        "calibration": tables,
    }


def _fit_terms(graph: Graph, trials: list[ValidationModel], calibration: Calibration, seed: int) -> TermEquality:
    examples = [(Calibrated(trial.ranker, calibration).chances, trial.held_out) for trial in trials]
    return fit_term_equality(graph, examples, seed)


def _thinned(trials: Sequence[ValidationModel], most: int, rng: np.random.Generator) -> list[ValidationModel]:
    """The trials with no more than about ``most`` held-out facts between them."""
    share = most / max(sum(len(trial.held_out) for trial in trials), 1)
    thin = [
        ValidationModel(one.ranker, rng.permutation(one.held_out)[: int(share * len(one.held_out) + 0.99)])
        for one in trials
    ]
    return [trial for trial in thin if len(trial.held_out)]


def _definition_trials(known: ScoringContext, rng: np.random.Generator) -> list[ValidationModel]:
    """Forget a relation, and get it back from its definition alone: its own facts show how far that can be trusted."""
    graph, trials = known.graph, []
    defined = np.intersect1d(graph.named_relations, np.flatnonzero(graph.relation_sizes))
    for relation in rng.permutation(defined)[: _DEFINITIONS_TRIED if len(graph.facts) < MODEST_GRAPH else 1]:
        own = graph.facts[:, 1] == relation
        without = graph.with_facts(graph.facts[~own])
        embedding = fit_definitions(known.embedding, without, np.arange(graph.relations) == relation)
        trials.append(ValidationModel(Ranker(ScoringContext(without, embedding)), graph.facts[own]))
    return trials
