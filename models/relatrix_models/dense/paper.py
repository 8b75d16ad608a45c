"""The paper's own procedure (section 3): a unit Gaussian start, then SciPy's conjugate gradient with its defaults."""

import time
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import OptimizeResult, minimize

from relatrix_models.dense.choice import Settings
from relatrix_models.dense.cost import Cost
from relatrix_models.errors import Diverged
from relatrix_models.graph import Graph
from relatrix_models.mre import Embedding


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
