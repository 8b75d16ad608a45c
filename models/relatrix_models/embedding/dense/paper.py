"""The paper's own procedure (section 3): a unit Gaussian start, then SciPy's conjugate gradient with its defaults."""

import time
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import OptimizeResult, minimize

from relatrix_models.control import Control, Progress
from relatrix_models.data.graph import Graph
from relatrix_models.embedding.dense.choice import FEWEST_TO_HOLD_OUT, Settings, held_out_folds
from relatrix_models.embedding.dense.cost import Cost
from relatrix_models.embedding.dense.restarts import held_out_mrr, without_fold
from relatrix_models.embedding.mre import Embedding
from relatrix_models.errors import Diverged
from relatrix_models.options import TrainOptions
from relatrix_models.ranking.ranker import Fit, Ranker, Trial

_USUAL_ITERATIONS = 1000  # conjugate gradient stops when it will, so its progress is a guess


def conjugate_gradient(
    graph: Graph,
    settings: Settings,
    seed: int,
    iterations: int | None = None,
    deadline: float = np.inf,
    observe: Callable[[int, float], None] = lambda iteration, cost: None,
) -> Embedding:
    """``observe`` gets each iteration's number and cost. ``deadline`` is on the clock of ``time.monotonic``."""
    cost = Cost(graph, settings, np.ones((1, len(graph.ordinary)), dtype=bool), torch.float64)
    done = 0

    def evaluate(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        value, gradient = cost(torch.from_numpy(weights)[None])
        return value.item(), gradient[0].numpy()

    def after_iteration(intermediate_result: OptimizeResult) -> None:
        nonlocal done
        done += 1
        observe(done, float(intermediate_result.fun))
        if time.monotonic() > deadline:
            raise StopIteration

    start = np.random.default_rng(seed).normal(0, settings.start, cost.layout.width)
    with torch.inference_mode(), np.errstate(over="ignore", invalid="ignore"):
        result = minimize(
            evaluate, start, method="CG", jac=True, callback=after_iteration, options={"maxiter": iterations}
        )
    weights = torch.from_numpy(result.x)[None].float()
    if not (np.isfinite(result.fun) and weights.isfinite().all()):
        raise Diverged("The cost is no longer a finite number. Lower regularization, or leave it out.")
    return cost.layout.embedding(weights)


def fit_paper(graph: Graph, settings: Settings, options: TrainOptions, seconds: float, control: Control) -> Fit:
    """The model is one run on every fact. A second run, without some facts, serves only to calibrate it."""
    started = time.monotonic()
    can_spare = len(graph.ordinary) >= FEWEST_TO_HOLD_OUT
    folds = held_out_folds(graph, int(can_spare), np.random.default_rng(options.seed))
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
    trials = tuple(Trial(learn(without_fold(graph, fold), 1), graph.ordinary[fold]) for fold in folds)
    shown = np.unique(np.geomspace(1, len(costs), 20).round().astype(int)).tolist() if costs else []
    curve = [{"epoch": epoch, "seconds": costs[epoch - 1][0], "loss": costs[epoch - 1][1]} for epoch in shown]
    if curve and trials:
        curve[-1]["validation_mrr"] = held_out_mrr(graph, trials)
    return Fit(ranker, trials, chosen, curve)
