"""Training with dense matrices, by either preset."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from relatrix_models.blocks.fit import fit_blocks
from relatrix_models.control import Control, Progress
from relatrix_models.dense import choice
from relatrix_models.dense.cost import Cost
from relatrix_models.dense.descent import descend
from relatrix_models.dense.inverses import completed, inverting, without
from relatrix_models.dense.paper import conjugate_gradient
from relatrix_models.dense.restarts import fit_restarts, held_out_mrr
from relatrix_models.graph import Graph
from relatrix_models.mre import Embedding
from relatrix_models.options import TrainOptions
from relatrix_models.ranker import Fit, Ranker, Trial

_DEFAULT_SECONDS = 900.0
_LEARNING_SHARE = 0.85  # of max_seconds; rules and calibration follow
_FIRST_SHARE = 0.7  # of the progress bar
_LEAST_SECONDS = 1.0
_SOLVED, _CLEAR_LEAD = 0.85, 0.01  # in held-out MRR
_USUAL_ITERATIONS = 1000  # conjugate gradient stops when it will, so its progress is a guess
_FINETUNE_STEPS, _FINETUNE_RATE = 300, 0.1


def fit_dense(graph: Graph, options: TrainOptions, control: Control) -> Fit:
    """Where the options leave the form open and held-out facts prefer the block-diagonal one, the Fit has that form."""
    choice.check(graph, options)
    seconds = _LEARNING_SHARE * (options.max_seconds or _DEFAULT_SECONDS)
    with _threads_for(graph):
        if options.preset == "paper":
            return _fit_paper(graph, choice.contenders(graph, options)[0], options, seconds, control)
        return _contest(graph, options, seconds, control)


def _contest(graph: Graph, options: TrainOptions, seconds: float, control: Control) -> Fit:
    """Try one kind of model after another, until one all but solves the held-out facts."""
    deadline = time.monotonic() + seconds
    first, *others = choice.contenders(graph, options)
    schedule = choice.schedule_for(graph, first, options)
    best = fit_restarts(graph, first, schedule, options.seed, seconds, control.part(0, _FIRST_SHARE))
    spare = seconds - choice.planned_seconds(graph, first, schedule)
    # A user who sets the length of a run gets that one run.
    if not best.trials or options.epochs is not None:
        return best

    def rivals() -> Iterator[Fit]:
        # Only the first run saves checkpoints. The others are brief, and must not resume from its state.
        part = Control(control.part(_FIRST_SHARE, 1).report).part
        if not choice.is_required(options) and spare > _LEAST_SECONDS:
            limit = options.max_seconds and min(spare / 2, max(deadline - time.monotonic(), _LEAST_SECONDS))
            yield fit_blocks(graph, replace(options, rules=False, max_seconds=limit), part(0, 0.5))
        for settings in others:
            plan = choice.schedule_for(graph, settings, options)
            if choice.planned_seconds(graph, settings, plan) < spare / 2:
                yield fit_restarts(graph, settings, plan, options.seed, deadline - time.monotonic(), part(0.5, 1))

    mrr = held_out_mrr(graph, best.trials)
    tried = [_summary(best, mrr)]
    for rival in rivals() if mrr < _SOLVED else ():
        if rival.trials:
            tried.append(_summary(rival, rival_mrr := held_out_mrr(graph, rival.trials)))
            if rival_mrr > mrr + _CLEAR_LEAD:
                best, mrr = rival, rival_mrr
        if time.monotonic() > deadline:
            return replace(best, chosen=best.chosen | {"tried": tried, "cut_short": True})
    return replace(best, chosen=best.chosen | {"tried": tried})


def _summary(fit: Fit, mrr: float) -> dict[str, Any]:
    return {"form": fit.chosen["form"], "matrix_size": fit.chosen["matrix_size"], "validation_mrr": mrr}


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
