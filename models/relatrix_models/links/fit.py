"""From fitted matrices to a ranker: the towers, the rules, and how much each signal counts."""

from dataclasses import replace

import numpy as np

from relatrix_models.data.gaps import Gap
from relatrix_models.data.graph import Graph
from relatrix_models.data.ranks import metrics, ranks
from relatrix_models.embedding.blocks.trainer import pick_device
from relatrix_models.embedding.fitted import Fitted
from relatrix_models.embedding.mre import Embedding
from relatrix_models.fitting.control import Control
from relatrix_models.links.context import ScoringContext
from relatrix_models.links.holdout import Fold, one_trial_suffices
from relatrix_models.links.ranker import Ranker, ValidationModel
from relatrix_models.links.reranker import Reranker
from relatrix_models.links.reranking import fit_reranker
from relatrix_models.links.rules.learning import learn_rules
from relatrix_models.options import TrainOptions
from relatrix_models.planning import Stages
from relatrix_models.text.corpus import Corpus
from relatrix_models.text.fit import fit_towers

_PLANNED_SHARE = 0.7  # of the time for mining, so that a slower machine still finishes
_OVERTIME = 0.33  # of the time for reranking: how much later the whole graph's rules may be ready
_SOLVABLE, _SOLVED = 3_000, 0.95  # facts; MRR


def fit_ranker(
    graph: Graph,
    folds: list[Fold],
    gaps: list[Gap],
    fitted: Fitted,
    corpus: Corpus | None,
    options: TrainOptions,
    stages: Stages,
) -> tuple[Ranker, list[ValidationModel]]:
    """The ranker for every fact, and trials that learned nothing from their own held-out facts."""

    def knowledge(seen: Graph, embedding: Embedding) -> ScoringContext:
        placed = corpus.placed(embedding, seen) if corpus else embedding
        return ScoringContext(seen, placed, gaps=tuple(gap.link for gap in gaps), corpus=corpus)

    trials = [knowledge(fold.graph, one) for fold, one in zip(folds, fitted.trials, strict=False)]
    whole, mining, weighing = knowledge(graph, fitted.embedding), stages.rules, stages.reranking
    planned = _PLANNED_SHARE * mining.seconds
    if options.blends and not _is_solved(graph, folds, trials):
        if corpus and trials:
            seen, device = [one.graph for one in trials], pick_device(options.device)
            towers = fit_towers(graph, seen, corpus.units, options.seed, device, stages.towers)
            *trials, whole = (replace(one, towers=own) for one, own in zip((*trials, whole), towers, strict=True))
        each = planned / max(len(trials), 1)
        trials = [replace(one, **learn_rules(one.graph, gaps, each, options.seed, mining)) for one in trials]
        reranker, judged = fit_reranker(graph, folds, trials, weighing.go_on)
    else:  # an exact solution could only be spoiled
        reranker = Reranker()
        judged = [ValidationModel(Ranker(known), fold.held_out) for fold, known in zip(folds, trials, strict=False)]

    whole = whole if "towers" in reranker.signals else replace(whole, towers={})
    if options.rules:
        # A trial's paths will do, but in a small graph each held-out fact may be a good part of a path's support.
        large = one_trial_suffices(graph, len(trials))
        paths = trials[0].rules if large and trials and len(trials[0].rules) else None
        overtime = replace(weighing.part(1, 1 + _OVERTIME, mining.stage), control=Control())
        learned = learn_rules(graph, gaps, planned, options.seed, overtime, paths)
        # With no signals, paths still explain, and nothing reads the rest.
        whole = replace(whole, **learned) if reranker.signals else replace(whole, rules=learned["rules"])
    return Ranker(whole, reranker.with_denials(graph) if options.blends else reranker), judged


def _is_solved(graph: Graph, folds: list[Fold], trials: list[ScoringContext]) -> bool:
    if len(graph.facts) > _SOLVABLE or len(graph.descriptors) or not trials:
        return False
    found = [
        ranks(known.embedding.scores, fold.held_out, graph.answers) for fold, known in zip(folds, trials, strict=False)
    ]
    return metrics(np.concatenate(found))["mrr"] >= _SOLVED
