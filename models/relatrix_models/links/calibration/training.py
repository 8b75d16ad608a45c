"""Fitting a calibration on facts that were held out of training."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from relatrix_models.data.folds import MODEST_GRAPH
from relatrix_models.data.graph import Graph, Triples
from relatrix_models.embedding import fit_definitions
from relatrix_models.fitting.threads import in_parallel
from relatrix_models.links.calibration.answers import fit_answer_model
from relatrix_models.links.calibration.calibrated_ranker import Calibration
from relatrix_models.links.calibration.labelled_statements import (
    CORRUPTED,
    HELD_OUT,
    STORED_FALSE,
    LabelledStatements,
)
from relatrix_models.links.calibration.negatives import corrupt
from relatrix_models.links.calibration.statements import fit_statement_classifier, measure_statement_classifier
from relatrix_models.links.context import ScoringContext
from relatrix_models.links.ranker import Ranker, ValidationModel

FEWEST_FACTS = 60

_MOST_FACTS = 3000
_MOST_FACTS_TIMES_ENTITIES = 500_000_000  # each fact is ranked, corrupted and checked against every entity
_MANY_ENTITIES = 500_000  # with more, few questions share a link's cached biases, so each costs still more
_LEAST_NEGATIVES = 1000
_DEFINITIONS_TRIED = 6


def calibration_size(graph: Graph) -> int:
    """How many held-out facts to calibrate and measure a model on, at most."""
    cost = max(graph.entities, 1) * max(graph.entities / _MANY_ENTITIES, 1) ** 2
    return int(np.clip(_MOST_FACTS_TIMES_ENTITIES / cost, FEWEST_FACTS, _MOST_FACTS))


def fit_calibration(
    graph: Graph, models: Sequence[ValidationModel], judge: Ranker, size: int, rng: np.random.Generator
) -> tuple[Calibration, dict[str, Any]]:
    """The calibration from what ``models`` held out of ``graph``, and reliability tables for answers and statements.

    ``judge`` scores the statements stored as false. ``size`` is the most facts that were wanted: a small graph makes up
    for having fewer with more answerless questions and corrupted statements.
    """
    least_negatives = min(2 * size, _LEAST_NEGATIVES)
    answer_model, answer_table = fit_answer_model(graph, models, least_negatives, rng)

    to_label = [(judge, rng.permutation(graph.false_facts)[: 2 * size], STORED_FALSE)]
    for model in models:
        copies = max(least_negatives // (len(models) * len(model.held_out)), 1)
        to_label.append((model.ranker, model.held_out, HELD_OUT))
        corrupted = corrupt(graph, model.ranker, np.tile(model.held_out, (copies, 1)), rng)
        to_label.append((model.ranker, corrupted, CORRUPTED))
    examples = LabelledStatements.join(in_parallel(lambda task: LabelledStatements.of(*task), to_label))
    calibration = Calibration(answer_model, fit_statement_classifier(examples, graph.relations), examples)
    return calibration, {"answers": answer_table, "statements": measure_statement_classifier(examples, graph.relations)}


def refit_statements(calibration: Calibration, ranker: Ranker, false: Triples) -> tuple[Calibration, dict[str, Any]]:
    """The calibration with these in place of the statements that were stored as false, and its table for statements."""
    relation_count = ranker.graph.relations
    kept = calibration.examples[calibration.examples.sources != STORED_FALSE]
    examples = LabelledStatements.join([LabelledStatements.of(ranker, false, STORED_FALSE), kept])
    refitted = replace(calibration, statements=fit_statement_classifier(examples, relation_count), examples=examples)
    return refitted, measure_statement_classifier(examples, relation_count)


def sample_held_out(models: Sequence[ValidationModel], most: int, rng: np.random.Generator) -> list[ValidationModel]:
    """The models with no more than about ``most`` held-out facts between them. Those left with none are dropped."""
    share = most / max(sum(len(model.held_out) for model in models), 1)
    sampled = []
    for model in models:
        held_out = rng.permutation(model.held_out)[: int(np.ceil(share * len(model.held_out)))]
        if len(held_out):
            sampled.append(ValidationModel(model.ranker, held_out))
    return sampled


def hold_out_defined_relations(context: ScoringContext, rng: np.random.Generator) -> list[ValidationModel]:
    """Models that each forgot one relation's facts, and got its matrix back from its definition alone.

    Those facts show how far a relation that has only a definition can be trusted.
    """
    graph = context.graph
    defined = np.intersect1d(graph.named_relations, np.flatnonzero(graph.relation_sizes))
    count = _DEFINITIONS_TRIED if len(graph.facts) < MODEST_GRAPH else 1
    models = []
    for relation in rng.permutation(defined)[:count]:
        is_own = graph.facts[:, 1] == relation
        without = graph.with_facts(graph.facts[~is_own])
        embedding = fit_definitions(context.embedding, without, np.arange(graph.relations) == relation)
        models.append(ValidationModel(Ranker(ScoringContext(without, embedding)), graph.facts[is_own]))
    return models
