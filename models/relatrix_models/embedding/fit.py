"""Training the matrices, in whichever form suits the graph and the options.

The graph's size sets the work, so the same facts, options and seed give the same model. If ``control`` has a deadline
and it passes, each function returns the best that it has, and records ``training`` as cut short.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import sqrt
from typing import Any

import numpy as np

from relatrix_models.data.folds import GraphFold
from relatrix_models.data.graph import Graph
from relatrix_models.data.ranks import RECIPROCAL_RANK_SPREAD
from relatrix_models.embedding.blocks.fit import finetune_blocks, fit_block_folds, fit_blocks
from relatrix_models.embedding.dense.fit import finetune_dense, fit_dense, fit_dense_folds
from relatrix_models.embedding.dense.hyperparameters import hyperparameters_for, requires_dense
from relatrix_models.embedding.dense.restarts import fit_restarts, validation_mrr
from relatrix_models.embedding.dense.schedule import pilot_schedule, schedule_for
from relatrix_models.embedding.devices import pick_device
from relatrix_models.embedding.fitted import FittedEmbedding
from relatrix_models.embedding.form import wants_dense
from relatrix_models.embedding.mre import Embedding
from relatrix_models.fitting.control import Control
from relatrix_models.options import TrainOptions

# Validation MRRs of the dense form. From the first, it has found the graph's structure, and blocks are not tried.
# From the second, the graph is regular enough that more restarts are likely to find it.
_SOLVED_MRR = 0.85
_REGULAR_MRR = 0.7

# Shares of the progress shown, and of any time limit.
_PILOT_SHARE = 0.2
_BLOCKS_SHARE = 0.2


def fit_embedding(graph: Graph, folds: Sequence[GraphFold], options: TrainOptions, control: Control) -> FittedEmbedding:
    """An embedding of the whole graph, and one for each of the first folds, which never saw that fold's facts."""
    pick_device(options.device)  # an absent device is refused, though dense matrices stay on the CPU
    if not len(graph.facts):
        return _without_facts(graph)
    if not wants_dense(graph, options):
        return fit_blocks(graph, folds, options, control)
    # Whoever sets the length of a run, or its restarts, means that one run.
    if requires_dense(options) or options.epochs or options.restarts:
        return fit_dense(graph, folds, options, control)
    return _fit_better_form(graph, folds, options, control)


def fit_fold_embeddings(
    graph: Graph, folds: Sequence[GraphFold], chosen: dict[str, Any], control: Control
) -> tuple[Embedding, ...]:
    """A quickly trained embedding for every fold, of the same kind as the model whose settings are ``chosen``."""
    if chosen["form"] == "dense":
        return fit_dense_folds(graph, folds, chosen, control)
    return fit_block_folds(folds, chosen, control)


def finetune_embedding(
    embedding: Embedding, graph: Graph, chosen: dict[str, Any], seed: int, control: Control
) -> Embedding:
    """A copy of ``embedding`` with every matrix trained further on ``graph``. ``chosen`` is of its first training."""
    finetune = finetune_dense if chosen["form"] == "dense" else finetune_blocks
    return finetune(embedding, graph, chosen, seed, control)


def _without_facts(graph: Graph) -> FittedEmbedding:
    """Matrices of a single zero, for a graph that has only attributes."""
    embedding = Embedding(
        entities=np.zeros((graph.entities, 1, 1, 1), np.float32),
        relations=np.zeros((graph.relations, 1, 1, 1), np.float32),
        reverses=None,
        distance=False,
        offsets=np.zeros(graph.entities, np.float32),
    )
    return FittedEmbedding(embedding, (), {"model": None, "form": None})


def _fit_better_form(
    graph: Graph, folds: Sequence[GraphFold], options: TrainOptions, control: Control
) -> FittedEmbedding:
    """Dense matrices suit a small graph only if it is regular, so the validation facts choose between the forms.

    Where the full dense run is long, a short pilot stands in for it until dense matrices have won. Only the full run
    saves checkpoints.
    """
    hyper = hyperparameters_for(graph, options)
    schedule = schedule_for(graph, hyper, options, len(folds))
    if not _count_validation_facts(folds[: schedule.folds]):
        return fit_dense(graph, folds, options, control)

    pilot = pilot_schedule(graph, hyper, schedule, folds)
    dense_ends = _PILOT_SHARE if pilot else 1 - _BLOCKS_SHARE
    dense_control = control.part(0, dense_ends).with_time_share(dense_ends)
    if pilot:
        dense_control = dense_control.without_checkpoints()
    dense = fit_restarts(graph, folds, hyper, pilot or schedule, options.seed, dense_control)
    dense_mrr = dense.curve[-1]["validation_mrr"]
    mrr_by_form = {"dense": dense_mrr}

    def with_comparison(fitted: FittedEmbedding) -> FittedEmbedding:
        return replace(fitted, chosen=fitted.chosen | {"validation_mrr_by_form": mrr_by_form})

    if dense_mrr < _SOLVED_MRR:
        blocks_control = control.without_checkpoints().part(dense_ends, dense_ends + _BLOCKS_SHARE)
        blocks = fit_blocks(graph, folds, options, blocks_control.with_time_share(0.5 if pilot else 1))
        blocks_mrr = validation_mrr(folds, blocks.fold_embeddings)
        if blocks_mrr is not None:
            mrr_by_form["block_diagonal"] = blocks_mrr
            validation_facts = _count_validation_facts(folds[: len(blocks.fold_embeddings)])
            if _prefers_blocks(dense_mrr, blocks_mrr, validation_facts):
                return with_comparison(blocks)

    if pilot:
        full = fit_restarts(graph, folds, hyper, schedule, options.seed, control.part(dense_ends + _BLOCKS_SHARE, 1))
        # A pilot that finished may beat a full run that the deadline hurried.
        if full.chosen["cut_short"] and full.curve[-1]["validation_mrr"] < dense_mrr:
            return with_comparison(replace(dense, chosen=dense.chosen | {"cut_short": True}))
        dense = full
    return with_comparison(dense)


def _count_validation_facts(folds: Sequence[GraphFold]) -> int:
    return sum(len(fold.validation) for fold in folds)


def _prefers_blocks(dense_mrr: float, blocks_mrr: float, validation_facts: int) -> bool:
    """Within a standard error or two, a regular graph stays dense, and any other gets blocks."""
    standard_error = RECIPROCAL_RANK_SPREAD / sqrt(validation_facts)
    margin = 2 * standard_error if dense_mrr >= _REGULAR_MRR else -standard_error
    return blocks_mrr > dense_mrr + margin
