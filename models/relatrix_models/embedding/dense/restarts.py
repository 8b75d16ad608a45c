"""Adam on many restarts as one batch, the cheapest of them averaged. Others learn from a fold's graph alone."""

import math
import time
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from relatrix_models.data.graph import Adjacency, Graph, among
from relatrix_models.embedding.dense.choice import Hyperparameters, Schedule
from relatrix_models.embedding.dense.cost import Cost, as_embedding, shapes
from relatrix_models.embedding.dense.inverses import completed, inverting
from relatrix_models.embedding.fitted import Fitted
from relatrix_models.embedding.mre import Embedding
from relatrix_models.errors import Diverged
from relatrix_models.fitting.control import Control, Progress
from relatrix_models.fitting.optimizer import Adam
from relatrix_models.fitting.storage import Tensors
from relatrix_models.links.evaluation import ranks
from relatrix_models.links.holdout import Fold

_STEPS_A_STAGE = 20  # the cost changes only between stages, so a run can resume there exactly
_AVERAGED = 6
_NEAR_LEAST = 1.05  # a restart that costs more than this times the least has stuck in a worse minimum
_CURVE_POINTS = 12


def descend(
    cost: Cost, weights: Sequence[Tensor], schedule: Schedule, seconds: float, control: Control, tight: bool = False
) -> Iterator[tuple[int, float, Tensor]]:
    """Move ``weights`` in place, at a rate that falls along a cosine. The cost may be ``tight`` from the start.

    It gives each step's number, the share done and each restart's cost. Steps are left out only if time runs out.
    """
    adam, number, started = Adam(weights, beta2=0.99), 0, time.monotonic()
    saved = {f"dense.{place}": tensor for place, tensor in enumerate(adam.state)}
    if control.restored is not None and saved.keys() <= control.restored.keys():
        for name, tensor in saved.items():
            tensor.copy_(torch.tensor(control.restored[name]).view_as(tensor))
        number = min(adam.steps, schedule.steps - 1)

    def state() -> Tensors:
        return {name: tensor.numpy().copy() for name, tensor in saved.items()}

    done = number / schedule.steps
    while done < 1:
        if number % _STEPS_A_STAGE == 0:
            control.checkpoint(state)
            cost.tighten(weights[1], max(done, tight))
        costs = cost(*weights)
        adam.step(schedule.rate * (1 + math.cos(math.pi * done)) / 2)
        number += 1
        # A run that is on course to overrun hurries through the rest of the schedule in the second half of its time.
        done = min(1.0, max(number / schedule.steps, 2 * (time.monotonic() - started) / seconds - 1))
        if done == 1:
            costs = cost(*(weight.detach() for weight in weights))  # of the weights that will be kept
        if not math.isfinite(costs.sum() + weights[1].detach().sum()):
            raise Diverged("The loss is no longer a finite number. Lower learning_rate, or leave it out.")
        yield number, done, costs


def fit_restarts(
    graph: Graph,
    folds: Sequence[Fold],
    hyper: Hyperparameters,
    schedule: Schedule,
    seed: int,
    seconds: float,
    control: Control,
) -> Fitted:
    started, random, inverses = time.monotonic(), np.random.default_rng(seed), inverting(graph)
    graphs = [graph, *(fold.graph for fold in folds[: schedule.folds])]
    counts = [schedule.restarts] + [schedule.fold_restarts] * schedule.folds
    seen = np.repeat([among(graph.ordinary, each.ordinary) for each in graphs], counts, axis=0)
    cost = Cost(graph.with_facts(graph.facts[~inverses[graph.facts[:, 1]]]), hyper, seen)
    entities, links = (
        torch.tensor(random.normal(0, hyper.start, (len(seen), *shape)), dtype=torch.float32)
        for shape in shapes(graph, hyper)
    )

    def averaged(costs: Tensor) -> Iterator[Embedding]:
        for each, group in zip(graphs, torch.split(torch.arange(len(seen)), counts), strict=True):
            best = group[_cheapest(costs[group])]
            yield completed(as_embedding(entities[best], links[best], hyper), each, inverses)

    curve: list[dict[str, float]] = [{}]
    shown = set(np.geomspace(1, schedule.steps, _CURVE_POINTS).round().tolist())
    for number, done, costs in descend(cost, [entities, links], schedule, seconds, control):
        loss = float(costs[: schedule.restarts].min()) / max(len(graph.facts), 1)
        if number in shown or done == 1:
            embedding, *trials = averaged(costs)
            curve.append({"epoch": number, "seconds": time.monotonic() - started, "loss": loss})
            curve[-1] |= watched_mrr(folds, trials)
        control.report(Progress(done, "training", number, loss, curve[-1].get("validation_mrr")))
    chosen = hyper.described() | {
        "preset": "auto",
        "optimizer": "adam",
        "epochs": number,
        "learning_rate": schedule.rate,
        "restarts": schedule.restarts,
        "restarts_averaged": embedding.entities.shape[-1],
        "cut_short": number < schedule.steps,
    }
    return Fitted(embedding, tuple(trials), chosen, curve[1:])


def _cheapest(costs: Tensor) -> Tensor:
    """The restarts to average, by their cost on the facts that they learned from."""
    order = costs.argsort(stable=True)[:_AVERAGED]
    return order[: max(1, int((costs <= _NEAR_LEAST * costs.min()).sum()))]


def watched_mrr(folds: Sequence[Fold], trials: Sequence[Embedding]) -> dict[str, float]:
    """The curve's ``validation_mrr``, if the trials' folds have any fact to watch."""
    found = [
        ranks(trial.scores, fold.watched, Adjacency(np.concatenate([fold.graph.ordinary, fold.watched])))
        for fold, trial in zip(folds, trials, strict=False)
        if len(fold.watched)
    ]
    return {"validation_mrr": float(np.mean(1 / np.concatenate(found)))} if found else {}
