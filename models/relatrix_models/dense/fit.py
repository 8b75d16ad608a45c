"""Training with dense matrices, by either preset."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from relatrix_models.blocks.trainer import pick_device
from relatrix_models.control import Control, Progress
from relatrix_models.dense import choice
from relatrix_models.dense.contest import fit_contest
from relatrix_models.dense.cost import Cost
from relatrix_models.dense.descent import descend
from relatrix_models.dense.inverses import completed, inverting, without
from relatrix_models.dense.paper import conjugate_gradient
from relatrix_models.dense.restarts import held_out_mrr
from relatrix_models.graph import Graph
from relatrix_models.mre import Embedding
from relatrix_models.options import TrainOptions
from relatrix_models.ranker import Fit, Ranker, Trial

_DEFAULT_SECONDS = 900.0
_LEARNING_SHARE = 0.85  # of max_seconds; rules and calibration follow
_USUAL_ITERATIONS = 1000  # conjugate gradient stops when it will, so its progress is a guess
_FINETUNE_STEPS, _FINETUNE_RATE = 300, 0.1


def fit_dense(graph: Graph, options: TrainOptions, control: Control) -> Fit:
    """Where the options leave the form open and held-out facts prefer the block-diagonal one, the Fit has that form."""
    choice.check(graph, options)
    pick_device(options.device)  # a device that is absent is refused, though these small steps stay on the CPU
    seconds = _LEARNING_SHARE * (options.max_seconds or _DEFAULT_SECONDS)
    with _threads_for(graph):
        if options.preset == "paper":
            return _fit_paper(graph, choice.settings_for(graph, options), options, seconds, control)
        return fit_contest(graph, options, seconds, control)


@contextmanager
def _threads_for(graph: Graph) -> Iterator[None]:
    """On a small graph a second thread costs more in waiting than it saves."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1 if choice.is_small(graph) else threads)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _fit_paper(graph: Graph, settings: choice.Settings, options: TrainOptions, seconds: float, control: Control) -> Fit:
    """The model is one run on every fact. A second run, without some facts, serves only to calibrate it."""
    started = time.monotonic()
    folds = choice.held_out_folds(
        graph, int(len(graph.ordinary) >= choice.FEWEST_TO_HOLD_OUT), np.random.default_rng(options.seed)
    )
    runs = 1 + len(folds)
    costs: list[tuple[float, float]] = []

    def learn(part: Graph, run: int) -> Ranker:
        def observe(iteration: int, cost: float) -> None:
            loss = cost / max(len(part.facts), 1)
            if not run:
                costs.append((time.monotonic() - started, loss))
            fraction = iteration / (iteration + _USUAL_ITERATIONS)
            control.report(Progress((run + fraction) / runs, "calibrating" if run else "training", iteration, loss))

        deadline = started + seconds * (run + 1) / runs
        return Ranker(part, conjugate_gradient(part, settings, options.seed, options.epochs, deadline, observe))

    ranker = learn(graph, 0)
    chosen = {
        "preset": "paper",
        **settings.described(),
        "device": "cpu",
        "optimizer": "conjugate_gradient",
        "epochs": len(costs),
        "cut_short": time.monotonic() > started + seconds / runs,
    }
    trials = tuple(
        Trial(
            learn(graph.with_facts(np.concatenate([graph.ordinary[~fold], graph.higher_order])), 1),
            graph.ordinary[fold],
        )
        for fold in folds
    )
    shown = np.unique(np.geomspace(1, len(costs), 20).round().astype(int)).tolist() if costs else []
    curve = [{"epoch": epoch, "seconds": costs[epoch - 1][0], "loss": costs[epoch - 1][1]} for epoch in shown]
    if curve and trials:
        curve[-1]["validation_mrr"] = held_out_mrr(graph, trials)
    return Fit(ranker, trials, chosen, curve)


def continue_dense(
    embedding: Embedding, graph: Graph, chosen: dict[str, Any], seed: int, control: Control
) -> Embedding:
    """Train every matrix further, on all of ``graph``. ``chosen`` is that of the Fit that the embedding came from."""
    settings = choice.settings_to_continue(graph, chosen)
    seen = np.ones((embedding.entities.shape[-1], len(graph.ordinary)), dtype=bool)
    inverses = inverting(graph) & settings.reverses
    cost = Cost(without(graph, inverses), settings, seen, torch.float32)
    weights = cost.layout.weights(embedding)
    # New matrices may arrive as zeros, where a product of two has no gradient.
    weights += 0.01 * torch.tensor(np.random.default_rng(seed).standard_normal(tuple(weights.shape), dtype=np.float32))
    with _threads_for(graph):
        for step in descend(cost, weights, _FINETUNE_STEPS, _FINETUNE_RATE, _DEFAULT_SECONDS, control, tightness=1):
            loss = float(step.costs.mean()) / max(len(graph.facts), 1)
            control.report(Progress(step.fraction, "training", step.number, loss))
    return completed(cost.layout.embedding(weights), graph, inverses)
