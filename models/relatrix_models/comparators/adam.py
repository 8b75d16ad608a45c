"""Adam (Kingma and Ba, 2014) on NumPy arrays, for the small networks whose steps cost less than a call into PyTorch."""

from collections.abc import Sequence

import numpy as np

from relatrix_models.data.graph import Floats

_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-8


class Adam:
    def __init__(self, weights: Sequence[Floats]) -> None:
        self._state = [(weight, np.zeros_like(weight), np.zeros_like(weight)) for weight in weights]
        self._steps = 0

    def step(self, gradients: Sequence[Floats], rate: float) -> None:
        """Move the weights in place."""
        self._steps += 1
        rate /= 1 - _BETA1**self._steps
        for (weight, mean, square), gradient in zip(self._state, gradients, strict=True):
            mean += (1 - _BETA1) * (gradient - mean)
            square += (1 - _BETA2) * (gradient * gradient - square)
            weight -= rate * mean / (np.sqrt(square / (1 - _BETA2**self._steps)) + _EPSILON)
