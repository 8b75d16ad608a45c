"""Many restarts as one batch, the cheapest of them averaged. Others skip a fold of the facts, to be judged on it."""

import time

import numpy as np
import torch
from torch import Tensor

from relatrix_models.control import Control, Progress
from relatrix_models.data.graph import Graph, Mask
from relatrix_models.embedding.dense.choice import Schedule, Settings, held_out_folds
from relatrix_models.embedding.dense.cost import Cost
from relatrix_models.embedding.dense.descent import descend
from relatrix_models.embedding.dense.inverses import completed, inverting, without
from relatrix_models.ranking.evaluation import ranks
from relatrix_models.ranking.ranker import Fit, Ranker, Trial

_AVERAGED = 6
_NEAR_LEAST = 1.05  # a restart that costs more than this times the least has stuck in a worse minimum
_CURVE_POINTS = 12


def fit_restarts(
    graph: Graph, settings: Settings, schedule: Schedule, seed: int, seconds: float, control: Control
) -> Fit:
    started, random = time.monotonic(), np.random.default_rng(seed)
    folds = held_out_folds(graph, schedule.folds, random)
    everything = np.ones((schedule.restarts, len(graph.ordinary)), dtype=bool)
    seen = np.concatenate([everything, np.repeat(~folds, schedule.fold_restarts, axis=0)])
    inverses = inverting(graph)
    cost = Cost(without(graph, inverses), settings, seen, torch.float32)
    weights = torch.tensor(random.normal(0, settings.start, (len(seen), cost.layout.width)), dtype=torch.float32)
    graphs = [without_fold(graph, fold) for fold in folds]

    def ranker(part: Graph, restarts: Tensor) -> Ranker:
        return Ranker(part, completed(cost.layout.embedding(weights[restarts]), part, inverses))

    def trials(costs: Tensor) -> tuple[Trial, ...]:
        groups = torch.arange(schedule.restarts, len(seen)).view(schedule.folds, schedule.fold_restarts)
        return tuple(
            Trial(ranker(part, group[_best(costs[group])]), graph.ordinary[fold])
            for part, group, fold in zip(graphs, groups, folds, strict=True)
        )

    curve: list[dict[str, float]] = []
    shown = set(np.geomspace(1, schedule.steps, _CURVE_POINTS).round().tolist())
    for step in descend(cost, weights, schedule.steps, schedule.rate, seconds, control):
        loss = float(step.costs[: schedule.restarts].min()) / max(len(graph.facts), 1)
        if step.number in shown or step.fraction == 1:
            curve.append({"epoch": step.number, "seconds": time.monotonic() - started, "loss": loss})
            if schedule.folds:
                curve[-1]["validation_mrr"] = held_out_mrr(graph, trials(step.costs))
        mrr = curve[-1].get("validation_mrr") if curve else None
        control.report(Progress(step.fraction, "training", step.number, loss, mrr))

    cheapest = _best(step.costs[: schedule.restarts])
    chosen = {
        "preset": "auto",
        **settings.described(),
        "device": "cpu",
        "optimizer": "adam",
        "epochs": step.number,
        "learning_rate": schedule.rate,
        "restarts": schedule.restarts,
        "restarts_averaged": len(cheapest),
        "cut_short": step.number < schedule.steps,
    }
    return Fit(ranker(graph, cheapest), trials(step.costs), chosen, curve)


def _best(costs: Tensor) -> Tensor:
    """The restarts to average, by their cost on the facts that they learned from."""
    order = costs.argsort(stable=True)[:_AVERAGED]
    return order[: max(1, int((costs <= _NEAR_LEAST * costs.min()).sum()))]


def without_fold(graph: Graph, fold: Mask) -> Graph:
    """The graph without the ordinary facts of this fold."""
    return graph.with_facts(np.concatenate([graph.ordinary[~fold], graph.higher_order]))


def held_out_mrr(graph: Graph, trials: tuple[Trial, ...]) -> float:
    places = [ranks(trial.ranker.scores, trial.held_out, graph.answers) for trial in trials]
    return float(np.mean(1 / np.concatenate(places)))
