"""From fitted matrices to a ranker: the text towers, the rules, and how much each signal counts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from relatrix_models.data.folds import GraphFold
from relatrix_models.data.graph import Graph
from relatrix_models.data.ranks import metrics, ranks
from relatrix_models.embedding import Embedding, FittedEmbedding
from relatrix_models.embedding.devices import pick_device
from relatrix_models.fitting.control import Control
from relatrix_models.fitting.stages import Stages
from relatrix_models.fitting.threads import in_parallel
from relatrix_models.links.context import ScoringContext
from relatrix_models.links.gaps import Gap
from relatrix_models.links.given_facts import with_given_facts
from relatrix_models.links.holdout import has_ample_folds
from relatrix_models.links.ranker import Ranker, ValidationModel
from relatrix_models.links.reranker import Reranker
from relatrix_models.links.reranker_training import fit_reranker
from relatrix_models.links.rules.classifiers import fit_classifiers
from relatrix_models.links.rules.constant_rules import mine_constant_rules
from relatrix_models.links.rules.path_mining import mine_path_rules, steps_for_graph
from relatrix_models.links.signals import CONSTANT_SIGNALS
from relatrix_models.options import TrainOptions
from relatrix_models.text import Corpus
from relatrix_models.text.tower_training import fit_towers

_MOST_FACTS_TO_SOLVE = 3_000
_SOLVED = 0.95  # MRR


def fit_ranker(
    graph: Graph,
    folds: Sequence[GraphFold],
    gaps: Sequence[Gap],
    fitted: FittedEmbedding,
    corpus: Corpus | None,
    options: TrainOptions,
    control: Control,
) -> tuple[Ranker, list[ValidationModel]]:
    """The ranker that knows every fact, and validation models that learned nothing from their own held-out facts."""
    whole = _make_context(graph, fitted.embedding, gaps, corpus)
    contexts = [
        _make_context(fold.graph, embedding, gaps, corpus)
        for fold, embedding in zip(folds, fitted.fold_embeddings, strict=False)
    ]
    truth = with_given_facts(graph, folds)
    if not options.blends or not contexts or _is_solved(truth, folds, contexts):  # a solution could only be spoiled
        reranker = Reranker()
        validation_models = [
            ValidationModel(Ranker(context), fold.held_out) for fold, context in zip(folds, contexts, strict=False)
        ]
        if options.rules:  # path rules still explain answers
            whole = _with_rules(whole, gaps, options.seed, control, signals=())
    else:
        stages = Stages(control, {"towers": 3 if corpus else 0, "fold rules": 2, "reranker": 3, "rules": 1})
        if corpus:
            *contexts, whole = _with_towers([*contexts, whole], corpus, options, stages.start("towers"))
        mining = stages.start("fold rules").split(len(contexts))
        contexts = [_with_rules(context, gaps, options.seed, next(mining)) for context in contexts]
        reranker, validation_models = fit_reranker(truth, folds, contexts, stages.start("reranker"))

        if "towers" not in reranker.signals:
            whole = replace(whole, tower_weights={})
        # In a small graph, each held-out fact may be a good part of a path's support, so its paths are mined again.
        if folds[0].is_given or has_ample_folds(graph, len(contexts)):
            whole = replace(whole, path_rules=contexts[0].path_rules)
        whole = _with_rules(whole, gaps, options.seed, stages.start("rules"), reranker.signals)
    return Ranker(whole, reranker.with_false_statements(graph) if options.blends else reranker), validation_models


def _make_context(graph: Graph, embedding: Embedding, gaps: Sequence[Gap], corpus: Corpus | None) -> ScoringContext:
    if corpus:  # an entity with only a text is put among those that read like it
        embedding = corpus.placed(embedding, graph)
    return ScoringContext(graph, embedding, gap_links=tuple(gap.link for gap in gaps), corpus=corpus)


def _is_solved(graph: Graph, folds: Sequence[GraphFold], contexts: Sequence[ScoringContext]) -> bool:
    """Whether the matrices alone give nearly every held-out fact of a small graph of links."""
    if len(graph.facts) > _MOST_FACTS_TO_SOLVE or len(graph.descriptors):
        return False
    fold_ranks = [
        ranks(context.embedding.scores, fold.held_out, graph.answers)
        for fold, context in zip(folds, contexts, strict=False)
    ]
    return metrics(np.concatenate(fold_ranks))["mrr"] >= _SOLVED


def _with_towers(
    contexts: Sequence[ScoringContext], corpus: Corpus, options: TrainOptions, control: Control
) -> list[ScoringContext]:
    """The folds' contexts and, last, the whole graph's, each with towers that learned from its own facts."""
    *fold_graphs, graph = (context.graph for context in contexts)
    weights = fit_towers(graph, fold_graphs, corpus.units, options.seed, pick_device(options.device), control)
    return [replace(context, tower_weights=own) for context, own in zip(contexts, weights, strict=True)]


def _with_rules(
    context: ScoringContext, gaps: Sequence[Gap], seed: int, control: Control, signals: Sequence[str] | None = None
) -> ScoringContext:
    """The context with path rules, unless it has some, and with the other rules that ``signals`` read.

    If the signals are not yet chosen, it gets every kind of rule that suits its graph.
    """
    graph = context.graph
    if signals is None:
        # In a crowded graph each entity has hundreds of links. Rules from single ones are then very many, and repeat
        # what the matrices know.
        wants_constants = not graph.is_crowded or len(graph.descriptors) > 0
        wants_classifiers = True
    else:
        wants_constants = not CONSTANT_SIGNALS.isdisjoint(signals)
        wants_classifiers = "classifier" in signals

    def add_paths() -> ScoringContext:
        if len(context.path_rules):
            return context
        return replace(context, path_rules=mine_path_rules(graph, steps_for_graph(graph), seed, control))

    def add_others() -> ScoringContext:
        later = context
        if wants_constants:
            later = replace(later, constant_rules=mine_constant_rules(graph, control.with_time_share(0.5)))
        if wants_classifiers:
            later = replace(later, classifiers=fit_classifiers(graph, gaps, control))
        return later

    with_paths, with_others = in_parallel(lambda add: add(), [add_paths, add_others])
    return replace(with_others, path_rules=with_paths.path_rules)
