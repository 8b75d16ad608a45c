"""Training with dense matrices, by either preset."""

import time
from collections.abc import Sequence
from dataclasses import replace
from math import sqrt
from typing import Any

import numpy as np
import torch

from relatrix_models.data.graph import Graph
from relatrix_models.embedding.blocks.fit import fit_blocks
from relatrix_models.embedding.blocks.trainer import pick_device
from relatrix_models.embedding.dense import choice
from relatrix_models.embedding.dense.cost import Cost, as_embedding
from relatrix_models.embedding.dense.inverses import completed, inverting
from relatrix_models.embedding.dense.paper import fit_paper
from relatrix_models.embedding.dense.restarts import descend, fit_restarts, watched_mrr
from relatrix_models.embedding.fitted import Fitted
from relatrix_models.embedding.mre import Embedding
from relatrix_models.fitting.control import Control, Progress
from relatrix_models.fitting.optimizer import small_steps
from relatrix_models.links.holdout import Fold
from relatrix_models.options import TrainOptions

_SOLVED, _REGULAR = 0.85, 0.7  # MRRs of the dense form on watched facts
_SPREAD = 0.4  # the usual standard deviation of one fact's reciprocal rank
_PILOT_SECONDS, _PILOT_FACTS = 4.0, 20  # a shorter plan is not worth a pilot, and fewer facts cannot judge one
_FINETUNING, _FINETUNING_SECONDS = choice.Schedule(steps=300, rate=0.1, restarts=0), 900.0


def fit_dense(graph: Graph, folds: Sequence[Fold], options: TrainOptions, seconds: float, control: Control) -> Fitted:
    """Where the options leave the form open and watched facts prefer the block-diagonal one, the result has that."""
    choice.check(graph, options)
    pick_device(options.device)  # a device that is absent is refused, though these small steps stay on the CPU
    with small_steps(choice.is_small(graph)):
        return (fit_paper if options.preset == "paper" else _fit_auto)(graph, folds, options, seconds, control)


def _fit_auto(graph: Graph, folds: Sequence[Fold], options: TrainOptions, seconds: float, control: Control) -> Fitted:
    """Dense matrices suit a small graph only if it is regular, so the block form may compete with them."""
    deadline, hyper = time.monotonic() + seconds, choice.hyperparameters_for(graph, options)
    schedule = choice.schedule_for(graph, hyper, options, len(folds), seconds)

    def left() -> float:
        return max(deadline - time.monotonic(), seconds / 5)

    def run(plan: choice.Schedule, part: Control) -> Fitted:
        return fit_restarts(graph, folds, hyper, plan, options.seed, left(), part)

    watched = np.cumsum([0] + [len(fold.watched) for fold in folds])
    # Whoever sets the length of a run, or its restarts, means this one run.
    if choice.is_required(options) or options.epochs or options.restarts or not watched[: schedule.folds + 1].any():
        return run(schedule, control)

    # Only the full dense run saves checkpoints. The others are brief, and must not resume from its state.
    brief, pilot = Control(control.report), replace(schedule, restarts=1, folds=int(watched.searchsorted(_PILOT_FACTS)))
    piloted = pilot.folds < schedule.folds and choice.planned_seconds(graph, hyper, schedule) > _PILOT_SECONDS
    middle = 0.2 if piloted else 0.8
    fitted = run(pilot, brief.part(0, middle)) if piloted else run(schedule, control.part(0, middle))
    mrrs = {"dense": fitted.curve[-1]["validation_mrr"]}
    if mrrs["dense"] < _SOLVED:
        blocks = fit_blocks(graph, folds, options, min(left(), 0.4 * seconds), brief.part(middle, middle + 0.2))
        if judged := watched_mrr(folds, blocks.trials):
            mrrs["block_diagonal"] = judged["validation_mrr"]
            # Within a standard error or two, a regular graph stays dense and any other does not.
            error = _SPREAD / sqrt(watched[len(blocks.trials)])
            if mrrs["block_diagonal"] > mrrs["dense"] + (2 * error if mrrs["dense"] >= _REGULAR else -error):
                fitted, piloted = blocks, False
    if piloted:
        fitted = run(schedule, control.part(middle + 0.2, 1))
    return replace(fitted, chosen=fitted.chosen | {"validation_mrr_by_form": mrrs})


def fit_folds(
    graph: Graph, folds: Sequence[Fold], chosen: dict[str, Any], seconds: float, control: Control
) -> tuple[Embedding, ...]:
    """One embedding for every fold, like those that ``chosen`` describes, all trained as one batch."""
    hyper, small = choice.hyperparameters_of(graph, chosen), choice.is_small(graph)
    usual = choice.schedule_for(graph, hyper, TrainOptions(), len(folds), seconds)
    schedule = replace(usual, restarts=1, folds=len(folds), fold_restarts=4 if small else 1)
    with small_steps(small):
        return fit_restarts(graph, folds, hyper, schedule, 0, seconds, control).trials


def continue_dense(
    embedding: Embedding, graph: Graph, chosen: dict[str, Any], seed: int, control: Control
) -> Embedding:
    """Train every matrix further, on all of ``graph``. ``chosen`` is that of the training that gave the embedding."""
    hyper, random = choice.hyperparameters_of(graph, chosen), np.random.default_rng(seed)
    inverses = inverting(graph) & hyper.reverses
    seen = np.ones((embedding.entities.shape[-1], len(graph.ordinary)), dtype=bool)
    cost = Cost(graph.with_facts(graph.facts[~inverses[graph.facts[:, 1]]]), hyper, seen)
    both = [embedding.relations] + ([] if embedding.reverses is None else [embedding.reverses])
    starts = embedding.entities[:, :, : hyper.columns].transpose(3, 1, 2, 0), np.moveaxis(np.concatenate(both), -1, 0)
    # New matrices may arrive as zeros, where a product of two has no gradient.
    entities, links = (torch.tensor(random.normal(start.copy(), 0.01), dtype=torch.float32) for start in starts)
    with small_steps(choice.is_small(graph)):
        for number, done, costs in descend(
            cost, [entities, links], _FINETUNING, _FINETUNING_SECONDS, control, tight=True
        ):
            control.report(Progress(done, "training", number, float(costs.mean()) / max(len(graph.facts), 1)))
    return completed(as_embedding(entities, links, hyper), graph, inverses)
