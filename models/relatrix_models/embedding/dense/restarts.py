"""Full-batch Adam on many random restarts at once. Those that end with the least cost are averaged.

Some restarts learn from every fact and become the model. The others each learn from one fold's graph.
"""

import math
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from relatrix_models.data.folds import GraphFold
from relatrix_models.data.graph import Adjacency, Graph, among
from relatrix_models.data.ranks import ranks
from relatrix_models.embedding.dense.cost import Cost, as_embedding, weight_shapes
from relatrix_models.embedding.dense.hyperparameters import Hyperparameters, is_small
from relatrix_models.embedding.dense.inverses import find_inverting, fit_inverses, without_relations
from relatrix_models.embedding.dense.schedule import DenseSchedule
from relatrix_models.embedding.fitted import TRAINING, FittedEmbedding, LearningCurve
from relatrix_models.embedding.mre import Embedding
from relatrix_models.errors import Diverged
from relatrix_models.fitting.control import Control, Progress
from relatrix_models.fitting.optimizer import Adam, small_steps
from relatrix_models.fitting.storage import Tensors

_ANNEAL_EVERY = 20  # steps; the cost changes only then, so a run can resume there exactly
_BETA2 = 0.99  # Adam's usual 0.999 would remember the first gradients for the whole of so short a run
_MOST_AVERAGED = 6  # each adds a block to the model, and so to the cost of every question
_NEAR_LEAST_COST = 1.05  # a restart that costs more than this times the least is stuck in a worse minimum
_CURVE_POINTS = 12


class Step(NamedTuple):
    number: int  # from 1
    fraction: float  # of the run; 1 at its last step
    costs: Tensor  # of each restart


def fit_restarts(
    graph: Graph,
    folds: Sequence[GraphFold],
    hyper: Hyperparameters,
    schedule: DenseSchedule,
    seed: int,
    control: Control,
) -> FittedEmbedding:
    """Dense matrices for the whole graph, and for as many of the first folds as the schedule says."""
    started = time.monotonic()
    graphs = [graph, *(fold.graph for fold in folds[: schedule.folds])]
    restart_counts = [schedule.restarts] + [schedule.fold_restarts] * schedule.folds
    restarts_by_graph = torch.split(torch.arange(schedule.all_restarts), restart_counts)
    trains_on = np.repeat([among(graph.ordinary, each.ordinary) for each in graphs], restart_counts, axis=0)

    inverting = find_inverting(graph)
    cost = Cost(without_relations(graph, inverting), hyper, trains_on)
    rng = np.random.default_rng(seed)
    entities, links = (
        torch.tensor(rng.normal(0, hyper.start, (schedule.all_restarts, *shape)), dtype=torch.float32)
        for shape in weight_shapes(graph, hyper)
    )

    def embedding_of_each_graph(costs: Tensor) -> Iterator[Embedding]:
        for each, restarts in zip(graphs, restarts_by_graph, strict=True):
            best = restarts[_best_restarts(costs[restarts])]
            yield fit_inverses(as_embedding(entities[best], links[best], hyper), each, inverting)

    curve: LearningCurve = []
    curve_steps = set(np.geomspace(1, schedule.steps, _CURVE_POINTS).round().tolist())
    mrr = None
    with small_steps(one_thread=is_small(graph)):
        for step in descend(cost, entities, links, schedule, control):
            loss = float(step.costs[: schedule.restarts].min()) / max(len(graph.facts), 1)
            if step.number in curve_steps or step.fraction == 1:
                embedding, *fold_embeddings = embedding_of_each_graph(step.costs)
                curve.append({"epoch": step.number, "seconds": time.monotonic() - started, "loss": loss})
                mrr = validation_mrr(folds, fold_embeddings)
                if mrr is not None:
                    curve[-1]["validation_mrr"] = mrr
            control.report(Progress(step.fraction, TRAINING, step.number, loss, mrr))

    chosen = hyper.as_chosen() | {
        "preset": "auto",
        "optimizer": "adam",
        "epochs": step.number,
        "learning_rate": schedule.learning_rate,
        "restarts": schedule.restarts,
        "restarts_averaged": embedding.entities.shape[-1],
        "cut_short": step.number < schedule.steps,
    }
    return FittedEmbedding(embedding, tuple(fold_embeddings), chosen, curve)


def descend(
    cost: Cost, entities: Tensor, links: Tensor, schedule: DenseSchedule, control: Control, anneal: bool = True
) -> Iterator[Step]:
    """Move the weights in place, at a learning rate that falls along a cosine, and yield each step.

    Without ``anneal`` the penalties have their full weights from the start. A run that would miss its deadline
    hurries through the rest of the cosine in the second half of its time, since stopping at a high rate fits badly.
    """
    adam = Adam([entities, links], beta2=_BETA2)
    state = {f"dense.{position}": tensor for position, tensor in enumerate(adam.state)}
    number = 0
    if control.restored is not None and state.keys() <= control.restored.keys():
        for name, tensor in state.items():
            tensor.copy_(torch.tensor(control.restored[name]).view_as(tensor))
        number = min(adam.steps, schedule.steps - 1)

    def copy_state() -> Tensors:
        return {name: tensor.numpy().copy() for name, tensor in state.items()}

    half_time = control.deadline.seconds_left / 2
    fraction = number / schedule.steps
    while fraction < 1:
        if number % _ANNEAL_EVERY == 0:
            control.checkpoint(copy_state)
            cost.anneal(links, fraction if anneal else 1)
        costs = cost(entities, links)
        adam.step(schedule.learning_rate * (1 + math.cos(math.pi * fraction)) / 2)
        number += 1

        fraction = number / schedule.steps
        if control.deadline.is_set:
            hurried_fraction = 1 - control.deadline.seconds_left / half_time if half_time else 1
            fraction = max(fraction, hurried_fraction)
        if fraction == 1:
            costs = cost(entities.detach(), links.detach())  # of the weights that will be kept
            if number < schedule.steps:
                control.deadline.leave_out(TRAINING)
        if not math.isfinite(costs.sum() + links.detach().sum()):
            raise Diverged("The loss is no longer a finite number. Lower learning_rate, or leave it out.")
        yield Step(number, fraction, costs)


def _best_restarts(costs: Tensor) -> Tensor:
    """The positions of the restarts to average, by their cost on the facts that they learned from."""
    near_least = int((costs <= _NEAR_LEAST_COST * costs.min()).sum())
    return costs.argsort(stable=True)[: min(max(near_least, 1), _MOST_AVERAGED)]


def validation_mrr(folds: Sequence[GraphFold], embeddings: Sequence[Embedding]) -> float | None:
    """The filtered MRR of each of the first folds' embeddings on its validation facts. None if there are none."""
    fold_ranks = []
    for fold, embedding in zip(folds, embeddings, strict=False):
        if len(fold.validation):
            known = Adjacency(np.concatenate([fold.graph.ordinary, fold.validation]))
            fold_ranks.append(ranks(embedding.scores, fold.validation, known))
    return float(np.mean(1 / np.concatenate(fold_ranks))) if fold_ranks else None
