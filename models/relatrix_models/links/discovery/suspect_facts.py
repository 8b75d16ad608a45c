"""Stored facts that the rest of the graph speaks against.

A model believes what it was trained on, so each fact is judged by a quick model that was trained without it.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import logit

from relatrix_models.data.folds import GraphFold
from relatrix_models.data.graph import Floats, Graph, Triples, no_triples
from relatrix_models.embedding import Embedding
from relatrix_models.embedding.fit import fit_fold_embeddings
from relatrix_models.fitting.control import Control, Progress
from relatrix_models.links.calibration.calibrated_ranker import to_probabilities
from relatrix_models.links.calibration.features import matrix_scores
from relatrix_models.links.calibration.labelled_statements import CORRUPTED, HELD_OUT, LabelledStatements
from relatrix_models.links.calibration.negatives import corrupt_at_random
from relatrix_models.links.calibration.statements import fit_statement_classifier
from relatrix_models.links.ranker import Ranker
from relatrix_models.links.rules.constant_rules import mine_constant_rules

_FOLD_COUNT = 5
_DENSE_FOLD_COUNT = 8
_MOST_FACTS = 100_000
_MOST_FACTS_TIMES_ENTITIES = 500_000_000
_CORRUPTED_PER_FOLD = 1000
_TRUE_SHARE = 0.95  # of stored facts, before any is looked at


def find_suspect_facts(
    ranker: Ranker, chosen: dict[str, Any], graph: Graph, limit: int, relation: int | None, control: Control
) -> tuple[Triples, Floats]:
    """Up to ``limit`` ordinary facts, of one relation or of any, and the probability that each is true, lowest first.

    ``chosen`` has the settings of the ranker's training. ``graph`` has today's facts and descriptors in its ids.
    """
    rng = np.random.default_rng(0)
    facts = _choose_facts(ranker, graph, relation)
    if not len(facts) or len(graph.ordinary) < 2:
        return no_triples(), np.empty(0, dtype=np.float32)
    facts = rng.permutation(facts)
    fold_count = min(_DENSE_FOLD_COUNT if chosen["form"] == "dense" else _FOLD_COUNT, len(facts))
    folds = [
        GraphFold(graph.without(held_out), no_triples(), held_out, np.arange(len(held_out)))
        for held_out in np.array_split(facts, fold_count)
    ]
    embeddings = fit_fold_embeddings(graph, folds, chosen, control.part(0, 0.7).without_checkpoints())

    parts = []
    for done, (fold, embedding) in enumerate(zip(folds, embeddings, strict=True)):
        control.report(Progress(0.7 + 0.3 * done / fold_count, "judging facts"))
        fold_ranker = _make_fold_ranker(ranker, fold.graph, embedding)
        corrupted = corrupt_at_random(graph, rng.choice(fold.held_out, _CORRUPTED_PER_FOLD), rng)
        parts.append(LabelledStatements.of(fold_ranker, fold.held_out, HELD_OUT))
        parts.append(LabelledStatements.of(fold_ranker, corrupted, CORRUPTED))
    statements = LabelledStatements.join(parts)
    classifier = fit_statement_classifier(statements, graph.relations)
    stored = statements[statements.sources == HELD_OUT]
    log_odds = classifier.log_odds(stored.features, stored.relations, stored.regimes)
    worst = np.argsort(log_odds, kind="stable")[:limit]
    return facts[worst], to_probabilities(log_odds[worst] + np.float32(logit(_TRUE_SHARE)))


def _choose_facts(ranker: Ranker, graph: Graph, relation: int | None) -> Triples:
    """Every fact, up to a budget. Beyond it, those that the matrices fit worst beside others of their relation."""
    facts = graph.ordinary if relation is None else graph.ordinary[graph.ordinary[:, 1] == relation]
    most = min(_MOST_FACTS, _MOST_FACTS_TIMES_ENTITIES // max(graph.entities, 1))
    if len(facts) <= most:
        return facts
    relations = facts[:, 1]
    scores = matrix_scores(ranker.context, facts).sum(axis=1)
    mean_scores = np.bincount(relations, scores) / np.maximum(np.bincount(relations), 1)
    return facts[np.sort(np.argsort(scores - mean_scores[relations], kind="stable")[:most])]


def _make_fold_ranker(ranker: Ranker, graph: Graph, embedding: Embedding) -> Ranker:
    """The ranker's path rules and weights, on a fold's facts and matrices."""
    if corpus := ranker.context.corpus:
        embedding = corpus.placed(embedding, graph)
    # The classifiers, and rules that name an answer, would remember the fact being judged.
    context = replace(ranker.context.with_graph(graph, embedding), classifiers={})
    if len(context.constant_rules):
        context = replace(context, constant_rules=mine_constant_rules(graph, Control()))
    return Ranker(context, replace(ranker.reranker, network=None))
