"""Training, top to bottom: read text, hold facts out, fit matrices and rules, rerank, calibrate, predict cells.

The data sets how much work each stage does, so the same graph, options and seed give the same model on any busy or
idle machine. Only ``max_seconds`` brings in the clock.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from relatrix_models.data.direction import relation_of
from relatrix_models.data.folds import GraphFold
from relatrix_models.data.graph import Graph, Triples, no_triples
from relatrix_models.embedding import is_small
from relatrix_models.embedding.devices import pick_device
from relatrix_models.embedding.fit import fit_embedding
from relatrix_models.fitting.control import Control, Progress
from relatrix_models.fitting.deadline import Deadline
from relatrix_models.fitting.stages import Stages
from relatrix_models.fitting.threads import single_threaded_maths
from relatrix_models.links.calibration.calibrated_ranker import CalibratedRanker, Calibration
from relatrix_models.links.calibration.training import (
    FEWEST_FACTS,
    calibration_size,
    fit_calibration,
    hold_out_defined_relations,
    sample_held_out,
)
from relatrix_models.links.compound import CompoundCalibration
from relatrix_models.links.compound.training import fit_compound_calibration
from relatrix_models.links.descriptors import DescriptorScheme, add_descriptors
from relatrix_models.links.discovery.search_calibration import fit_search_calibration
from relatrix_models.links.gaps import Gap, find_gaps
from relatrix_models.links.given_facts import (
    make_given_fold,
    prefer_given,
    reduce_plan,
    select_usable,
    with_given_facts,
)
from relatrix_models.links.holdout import make_folds, plan_folds
from relatrix_models.links.indexing import FEWEST_ENTITIES_FOR_SIGNS, add_indexes, add_sign_budget, needs_indexes
from relatrix_models.links.measuring import Measurement, measure_ranker
from relatrix_models.links.ranker import Ranker, ValidationModel
from relatrix_models.links.ranker_training import fit_ranker
from relatrix_models.matching.fit import fit_duplicates
from relatrix_models.matching.network import Duplicates
from relatrix_models.matching.terms import TermEquality, fit_term_equality
from relatrix_models.matching.traits import Traits
from relatrix_models.model import Model
from relatrix_models.options import TrainOptions
from relatrix_models.requirements import check_requirements
from relatrix_models.tables.prediction import fit_graph_predictors
from relatrix_models.text import Corpus, TextInput
from relatrix_models.text.building import build_corpus

_READING_PROGRESS = 0.2
_READING_TIME_SHARE = 0.5
_FACTS_FOR_TERMS = 150
_LEAST_EFFORT = 0.04  # at learning equality, under a short time limit

_TOO_SMALL_TO_SHARE = {
    "code": "too_small_to_share",
    "detail": "One worker would fit dense matrices to a graph this small, which usually do better. Leave workers out.",
}


@dataclass(frozen=True, eq=False)
class _LinkResults:
    """What is kept of learning links. The folds and their models are not, since their memory is needed."""

    ranker: Ranker
    calibration: Calibration
    compound_calibration: CompoundCalibration
    reliability: dict[str, Any]
    measurement: Measurement
    terms: TermEquality
    chosen: dict[str, Any]
    curve: list[dict[str, float]]


@single_threaded_maths()
def train(
    graph: Graph,
    options: TrainOptions,
    control: Control,
    relation_names: Sequence[str] = (),
    texts: TextInput | None = None,
    labels: Sequence[str | None] = (),
    validation: Triples | None = None,
) -> tuple[Model, dict[str, Any]]:
    """A model that has learned from every fact and cell, and its report as JSON values.

    ``relation_names`` are needed for ``options.targets``. ``labels`` has one for each entity, or none.
    ``validation`` has true facts that are like those to be predicted, and that the model must not store.
    ``options.max_seconds`` counts from now, unless ``control`` already has a deadline.
    """
    check_requirements(graph, options)
    if not control.deadline.is_set:
        control = replace(control, deadline=Deadline.after(options.max_seconds))
    control = control.never_going_back()
    if not options.reads_text:
        graph = replace(graph, attributes=graph.attributes.without_texts())
        texts = None
        labels = ()
    texts = texts or TextInput()

    reading_progress = _READING_PROGRESS if texts.texts else 0
    reading = control.part(0, reading_progress).with_time_share(_READING_TIME_SHARE)
    corpus, text_warnings = build_corpus(texts, pick_device(options.device).type, reading)
    graph, descriptor_scheme = add_descriptors(graph, DescriptorScheme())
    # A second attempt may read otherwise than the first, and would then hold out facts that its checkpoint has learned.
    learning = control.part(reading_progress, 1).tied_to({"has_text": corpus is not None})
    stages = Stages(learning, _weigh_stages(graph, options, corpus))

    names = relation_names or [str(relation) for relation in range(graph.relations)]
    targets = [relation for relation, name in enumerate(relation_names) if name in options.targets]
    given = no_triples() if validation is None else select_usable(graph, validation)
    links = _learn_links(graph, given, corpus, targets, names, options, stages)
    duplicates = _learn_duplicates(graph, options.seed, stages.start("duplicates"))
    ranker = _index(links.ranker, options.seed, stages.start("indexes").deadline)
    left_out = list(control.deadline.left_out)  # the cells warn of their own
    embedding = ranker.embedding if len(graph.facts) else None
    cells = fit_graph_predictors(graph, embedding, options.targets, options.seed, stages.start("cells"), corpus, labels)
    control.report(Progress(1, "publishing"))

    chosen = links.chosen | {
        "max_seconds": options.max_seconds,
        "cut_short": bool(left_out),
        "left_out": left_out,
        "blends": options.blends,
        "text": options.reads_text,
    }
    model = Model(
        ranker=ranker,
        calibration=links.calibration,
        terms=links.terms,
        duplicates=duplicates,
        cells=cells,
        lineage=links.measurement.lineage,
        descriptor_scheme=descriptor_scheme,
        chosen=chosen,
        reliability=links.reliability,
        compound_calibration=links.compound_calibration,
    )
    metrics = links.measurement.metrics
    if cells.report["attributes"]:
        metrics = metrics | {"attributes": cells.report["attributes"]}
    warnings = [*_warn_of_limit(left_out, options), *text_warnings, *links.measurement.warnings]
    if options.workers > 1 and len(graph.facts) and is_small(graph):
        warnings.append(_TOO_SMALL_TO_SHARE)
    warnings += cells.report["warnings"]
    return model, {
        "chosen": chosen,
        "metrics": metrics,
        "warnings": warnings,
        "curve": links.curve,
        "calibration": links.reliability,
    }


def _weigh_stages(graph: Graph, options: TrainOptions, corpus: Corpus | None) -> dict[str, float]:
    """Each stage's share of the progress and of any time limit. One that this graph does not need gets none."""
    has_facts = len(graph.facts) > 0
    has_cells = any(column.kind != "text" for column in graph.attributes.columns)
    for_ranker = (40 if corpus else 22) if options.blends else 5
    for_signs = 1 if has_facts and graph.entities >= FEWEST_ENTITIES_FOR_SIGNS else 0
    return {
        "matrices": 60 if has_facts else 0,
        "ranker": for_ranker if has_facts else 0,
        "calibration": 8 if has_facts else 0,
        "terms": 1,
        "duplicates": 3 if has_facts else 0,
        "indexes": 10 if needs_indexes(graph) else for_signs,
        "cells": 50 if has_cells else 0,
    }


def _learn_links(
    graph: Graph,
    given: Triples,
    corpus: Corpus | None,
    targets: Collection[int],
    relation_names: Sequence[str],
    options: TrainOptions,
    stages: Stages,
) -> _LinkResults:
    gaps = find_gaps(graph, targets) if options.preset == "auto" else []
    folds = _hold_out(graph, given, gaps, targets, corpus, options)
    fitted = fit_embedding(graph, folds, options, stages.start("matrices"))
    ranker, models = fit_ranker(graph, folds, gaps, fitted, corpus, options, stages.start("ranker"))

    truth = with_given_facts(graph, folds)
    models = prefer_given(models, folds, targets)
    calibrating = stages.start("calibration")
    calibrating.report(Progress(0, "calibrating"))
    full_size = calibration_size(graph)
    of_definitions = hold_out_defined_relations(ranker.context, np.random.default_rng(options.seed))

    def calibrate_and_measure(effort: float) -> tuple[Calibration, dict[str, Any], Measurement]:
        rng = np.random.default_rng(options.seed)
        size = round(effort * full_size)
        sampled = sample_held_out(models, size, rng)
        calibrated_on = sampled + sample_held_out(of_definitions, size // 4, rng)
        judge = sampled[0].ranker if sampled else ranker  # one that never saw the false statements, if there is one
        calibration, reliability = fit_calibration(truth, calibrated_on, judge, size, rng)
        return calibration, reliability, measure_ranker(truth, folds, sampled, gaps, targets, relation_names)

    least_effort = FEWEST_FACTS / full_size if models else 1.0
    calibration, reliability, measurement = calibrating.deadline.run_scaled(
        "calibrating", calibrate_and_measure, least_effort
    )
    compound = CompoundCalibration()
    rng = np.random.default_rng(options.seed)
    if models and calibrating.deadline.allows("calibrating"):
        compound = fit_compound_calibration(truth, models, calibration, rng)
    if models and calibrating.deadline.allows("calibrating"):
        calibration = fit_search_calibration(truth, models, calibration, full_size, rng)
    terms = _learn_terms(truth, models, calibration, options.seed, stages.start("terms"))
    chosen = fitted.chosen | _describe_ranker(ranker) | _describe_hold_out(folds, gaps, targets, relation_names, corpus)
    return _LinkResults(ranker, calibration, compound, reliability, measurement, terms, chosen, fitted.curve)


def _hold_out(
    graph: Graph,
    given: Triples,
    gaps: Sequence[Gap],
    targets: Collection[int],
    corpus: Corpus | None,
    options: TrainOptions,
) -> list[GraphFold]:
    """A fold of any ``given`` facts, and then as many folds of stored facts as are still needed."""
    rng = np.random.default_rng(options.seed)
    plan = plan_folds(graph, options, gaps, targets, has_text=corpus is not None)
    folds = []
    if len(given):
        folds.append(make_given_fold(graph, given, gaps, rng))
        plan = reduce_plan(plan, given, targets, has_text=corpus is not None)
    return folds + make_folds(graph, plan, gaps, targets, rng, corpus.has_text if corpus else None)


def _learn_terms(
    graph: Graph, models: Sequence[ValidationModel], calibration: Calibration, seed: int, control: Control
) -> TermEquality:
    """From stored sets of answers and, if there is time, from predicted ones."""
    if not models or not control.within_deadline("learning equality", 0):
        return fit_term_equality(graph, [], seed)
    sampled = sample_held_out(models, _FACTS_FOR_TERMS, np.random.default_rng(seed))
    examples = [(CalibratedRanker(model.ranker, calibration).predict, model.held_out) for model in sampled]
    return fit_term_equality(graph, examples, seed)


def _index(ranker: Ranker, seed: int, deadline: Deadline) -> Ranker:
    rng = np.random.default_rng(seed)
    return add_sign_budget(add_indexes(ranker, rng, deadline), rng, deadline)


def _learn_duplicates(graph: Graph, seed: int, control: Control) -> Duplicates:
    control.report(Progress(0, "learning equality"))
    traits = Traits(graph)

    def fit(effort: float) -> Duplicates:
        return fit_duplicates(traits, np.random.default_rng(seed), effort)

    return control.deadline.run_scaled("learning equality", fit, _LEAST_EFFORT if len(graph.facts) else 1.0)


def _describe_ranker(ranker: Ranker) -> dict[str, Any]:
    """For the report's ``chosen``."""
    context = ranker.context
    reranker = ranker.reranker
    corpus = context.corpus
    return {
        "rules": len(context.path_rules),
        "constant_rules": len(context.constant_rules),
        "rules_blended": "faint_paths" in reranker.signals,
        "signals": list(reranker.signals),
        "reranked": reranker.shortlist_length if reranker.network else 0,
        "texts": int(corpus.has_text.sum()) if corpus else 0,
        "text_model": corpus.encoder if corpus and corpus.encoder else None,
        "text_ranks": bool(context.tower_weights),
    }


def _describe_hold_out(
    folds: Sequence[GraphFold],
    gaps: Sequence[Gap],
    targets: Collection[int],
    relation_names: Sequence[str],
    corpus: Corpus | None,
) -> dict[str, Any]:
    """For the report's ``chosen``. Two models' figures compare only if all but ``held_out`` are the same."""
    random_folds = [fold for fold in folds if not fold.is_given]
    return {
        "held_out": len(random_folds[0].validation) + len(random_folds[0].held_out) if random_folds else 0,
        "validation": sum(len(fold.held_out) for fold in folds if fold.is_given),
        "targets": sorted(relation_names[relation] for relation in targets),
        "held_out_in_groups": sorted(relation_names[relation_of(gap.link)] for gap in gaps if gap.path),
        "left_without_facts": ["entities with text"] if corpus else [],
    }


def _warn_of_limit(left_out: Sequence[str], options: TrainOptions) -> list[dict[str, str]]:
    if not left_out:
        return []
    limit = "The time limit" if options.max_seconds is None else f"The limit of {options.max_seconds:g} s"
    detail = f"{limit} cut these stages short: {', '.join(left_out)}. A larger max_seconds should give a better model."
    return [{"code": "cut_short", "detail": detail}]
