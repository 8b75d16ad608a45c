"""Adam on many restarts at once, with a learning rate that falls along a cosine."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from relatrix_models.control import Control, Tensors
from relatrix_models.embedding.dense.cost import Cost
from relatrix_models.errors import Diverged

_BETA1, _BETA2, _EPSILON = 0.9, 0.99, 1e-8
_STEPS_A_STAGE = 20  # the cost changes only between stages, so a run can resume there exactly


@dataclass(frozen=True)
class Step:
    number: int
    fraction: float  # of the schedule
    costs: Tensor  # (restarts,)


def descend(
    cost: Cost, weights: Tensor, steps: int, rate: float, seconds: float, control: Control, tightness: float = 0.0
) -> Iterator[Step]:
    """Move ``weights`` in place. The last step's number is below ``steps`` only if ``seconds`` ran out.

    ``tightness`` is the fraction of a run that the cost starts at.
    """
    mean, square = torch.zeros_like(weights), torch.zeros_like(weights)
    moving = {"dense.weights": weights, "dense.mean": mean, "dense.square": square}
    number, fraction = 0, 0.0
    if control.restored is not None and "dense.step" in control.restored:
        number = min(int(control.restored["dense.step"].item()), steps - 1)
        fraction = number / steps
        for name, tensor in moving.items():
            tensor.copy_(torch.tensor(control.restored[name]))

    def state() -> Tensors:
        return {"dense.step": np.array([number]), **{name: tensor.numpy().copy() for name, tensor in moving.items()}}

    started = time.monotonic()
    while fraction < 1:
        if number % _STEPS_A_STAGE == 0:
            control.checkpoint(state)
            cost.tighten(weights, max(fraction, tightness))
        costs, gradient = cost(weights)
        number += 1
        mean.lerp_(gradient, 1 - _BETA1)
        square.lerp_(gradient.square_(), 1 - _BETA2)
        length = rate * (1 + math.cos(math.pi * fraction)) / 2 / (1 - _BETA1**number)
        weights -= length * mean / (square / (1 - _BETA2**number)).sqrt_().add_(_EPSILON)
        # A run that is on course to overrun hurries through the rest of the schedule in the second half of its time.
        fraction = min(1.0, max(number / steps, 2 * (time.monotonic() - started) / seconds - 1))
        if fraction == 1:
            costs = cost(weights)[0]  # those of the weights that will be kept
        if not math.isfinite(costs.sum() + weights.square().sum()):
            raise Diverged("The loss is no longer a finite number. Lower learning_rate, or leave it out.")
        yield Step(number, fraction, costs)
