"""The paper's own procedure (section 3): a unit Gaussian start, then SciPy's conjugate gradient with its defaults."""

import time
from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np
import torch
from scipy.optimize import OptimizeResult, minimize
from torch import Tensor

from relatrix_models.data.folds import GraphFold
from relatrix_models.data.graph import Doubles, Graph
from relatrix_models.embedding.dense.cost import Cost, as_embedding, weight_shapes
from relatrix_models.embedding.dense.hyperparameters import hyperparameters_for, is_small
from relatrix_models.embedding.dense.restarts import validation_mrr
from relatrix_models.embedding.fitted import TRAINING, FittedEmbedding, LearningCurve
from relatrix_models.errors import Diverged
from relatrix_models.fitting.control import Control, Progress
from relatrix_models.fitting.optimizer import small_steps
from relatrix_models.options import TrainOptions

_USUAL_ITERATIONS = 1000  # conjugate gradient stops when it converges, so progress shows half way at this many
_CURVE_POINTS = 20


def fit_paper(graph: Graph, folds: Sequence[GraphFold], options: TrainOptions, control: Control) -> FittedEmbedding:
    """The model is one run on every fact. A second run, on the first fold, serves only to calibrate it."""
    if not folds:
        return _conjugate_gradient(graph, options, control)
    fitted = _conjugate_gradient(graph, options, control.part(0, 0.5).with_time_share(0.5))
    fold_embedding = _conjugate_gradient(folds[0].graph, options, control.part(0.5, 1)).embedding
    mrr = validation_mrr(folds, [fold_embedding])
    if fitted.curve and mrr is not None:
        fitted.curve[-1]["validation_mrr"] = mrr
    return replace(fitted, fold_embeddings=(fold_embedding,))


def _conjugate_gradient(graph: Graph, options: TrainOptions, control: Control) -> FittedEmbedding:
    """One run on every fact of the graph, until it converges, reaches ``options.epochs`` or meets the deadline."""
    started = time.monotonic()
    hyper = hyperparameters_for(graph, options)
    cost = Cost(graph, hyper, trains_on=np.ones((1, len(graph.ordinary)), bool))
    entities_shape, links_shape = weight_shapes(graph, hyper)
    curve: LearningCurve = []
    cut_short = False

    def as_weights(values: Doubles) -> tuple[Tensor, Tensor]:
        entities, links = torch.from_numpy(values).tensor_split([prod(entities_shape)])
        return entities.view(1, *entities_shape).requires_grad_(), links.view(1, *links_shape).requires_grad_()

    def cost_and_gradient(values: Doubles) -> tuple[float, Doubles]:
        weights = as_weights(values)
        total = cost(*weights).item()
        return total, np.concatenate([np.asarray(weight.grad) for weight in weights], axis=None)

    def after_iteration(intermediate_result: OptimizeResult) -> None:  # SciPy goes by this argument's name
        nonlocal cut_short
        iteration = len(curve) + 1
        loss = float(intermediate_result.fun) / max(len(graph.facts), 1)
        curve.append({"epoch": iteration, "seconds": time.monotonic() - started, "loss": loss})
        control.report(Progress(iteration / (iteration + _USUAL_ITERATIONS), TRAINING, iteration, loss))
        if not control.deadline.allows(TRAINING):
            cut_short = True
            raise StopIteration

    initial = np.random.default_rng(options.seed).normal(0, hyper.start, prod(entities_shape) + prod(links_shape))
    limit = {"maxiter": options.epochs}
    with small_steps(one_thread=is_small(graph)), np.errstate(over="ignore", invalid="ignore"):
        result = minimize(cost_and_gradient, initial, method="CG", jac=True, callback=after_iteration, options=limit)
        if not (np.isfinite(result.fun) and np.isfinite(result.x.astype(np.float32)).all()):
            raise Diverged("The cost is no longer a finite number. Lower regularization, or leave it out.")
        embedding = as_embedding(*as_weights(result.x), hyper)

    chosen = {"preset": "paper", "optimizer": "conjugate_gradient", "epochs": len(curve), "cut_short": cut_short}
    return FittedEmbedding(embedding, (), chosen | hyper.as_chosen(), _thin(curve))


def _thin(curve: LearningCurve) -> LearningCurve:
    """A few of the points, evenly spaced on a log scale, with the first and the last."""
    if not curve:
        return []
    iterations = np.unique(np.geomspace(1, len(curve), _CURVE_POINTS).round().astype(int))
    return [curve[iteration - 1] for iteration in iterations]
