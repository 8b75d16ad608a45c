"""The paper's own procedure (section 3): a unit Gaussian start, then SciPy's conjugate gradient with its defaults."""

import time
from collections.abc import Sequence
from math import prod

import numpy as np
import torch
from scipy.optimize import OptimizeResult, minimize
from torch import Tensor

from relatrix_models.data.graph import Doubles, Graph
from relatrix_models.embedding.dense.choice import hyperparameters_for
from relatrix_models.embedding.dense.cost import Cost, as_embedding, shapes
from relatrix_models.embedding.dense.restarts import watched_mrr
from relatrix_models.embedding.fitted import Fitted
from relatrix_models.errors import Diverged
from relatrix_models.fitting.control import Control, Progress
from relatrix_models.links.holdout import Fold
from relatrix_models.options import TrainOptions

_USUAL_ITERATIONS = 1000  # conjugate gradient stops when it will, so its progress is a guess


def fit_paper(graph: Graph, folds: Sequence[Fold], options: TrainOptions, seconds: float, control: Control) -> Fitted:
    """The model is one run on every fact. A second run, on the first fold, serves only to calibrate it."""
    started, share = time.monotonic(), 0.5 if folds else 1
    fitted = _conjugate_gradient(graph, options, started + share * seconds, control.part(0, share))
    trials = [
        _conjugate_gradient(fold.graph, options, started + seconds, control.part(share, 1)).embedding
        for fold in folds[:1]
    ]
    for last in fitted.curve[-1:]:
        last |= watched_mrr(folds, trials)
    return Fitted(fitted.embedding, tuple(trials), fitted.chosen, fitted.curve)


def _conjugate_gradient(graph: Graph, options: TrainOptions, deadline: float, control: Control) -> Fitted:
    started, hyper = time.monotonic(), hyperparameters_for(graph, options)
    cost, (of_entities, of_links) = Cost(graph, hyper, np.ones((1, len(graph.ordinary)), bool)), shapes(graph, hyper)
    curve: list[dict[str, float]] = []

    def matrices(values: Doubles) -> tuple[Tensor, Tensor]:
        entities, links = torch.from_numpy(values).tensor_split([prod(of_entities)])
        return entities.view(1, *of_entities).requires_grad_(), links.view(1, *of_links).requires_grad_()

    def evaluate(values: Doubles) -> tuple[float, Doubles]:
        weights = matrices(values)
        return cost(*weights).item(), np.concatenate([np.asarray(weight.grad) for weight in weights], axis=None)

    def after_iteration(intermediate_result: OptimizeResult) -> None:
        number, loss = len(curve) + 1, float(intermediate_result.fun) / max(len(graph.facts), 1)
        curve.append({"epoch": number, "seconds": time.monotonic() - started, "loss": loss})
        control.report(Progress(number / (number + _USUAL_ITERATIONS), "training", number, loss))
        if time.monotonic() > deadline:
            raise StopIteration

    start = np.random.default_rng(options.seed).normal(0, hyper.start, prod(of_entities) + prod(of_links))
    with np.errstate(over="ignore", invalid="ignore"):
        limit = {"maxiter": options.epochs}
        result = minimize(evaluate, start, method="CG", jac=True, callback=after_iteration, options=limit)
        if not (np.isfinite(result.fun) and np.isfinite(result.x.astype(np.float32)).all()):
            raise Diverged("The cost is no longer a finite number. Lower regularization, or leave it out.")
    chosen = {"preset": "paper", "optimizer": "conjugate_gradient", "epochs": len(curve)} | hyper.described()
    shown = sorted({round(number) for number in np.geomspace(1, len(curve), 20)}) if curve else []
    embedding, late = as_embedding(*matrices(result.x), hyper), time.monotonic() > deadline
    return Fitted(embedding, (), chosen | {"cut_short": late}, [curve[number - 1] for number in shown])
