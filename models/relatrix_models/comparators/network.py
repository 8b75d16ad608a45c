"""The networks of Weyde and Kopparti (2018), figure 1: one ReLU layer, and a softmax over two classes.

A differential rectifier (DR) unit is the fixed ``|x − y|`` of one dimension. Early fusion puts the DR units among
``inputs``. Mid fusion gives them as ``fused``, beside the hidden layer.
"""

from collections.abc import Iterable
from dataclasses import dataclass, fields

import numpy as np
from scipy.special import expit

from relatrix_models.comparators.adam import Adam
from relatrix_models.control import Tensors
from relatrix_models.data.graph import Floats, Ids, Mask
from relatrix_models.errors import Diverged


@dataclass(frozen=True, eq=False)
class Network:
    hidden: Floats  # (inputs, units)
    hidden_bias: Floats  # (units,)
    output: Floats  # (units, 2), for the classes false and true
    fused: Floats  # (DR units, 2)
    output_bias: Floats  # (2,)

    @classmethod
    def random(cls, inputs: int, units: int, fused: int, random: np.random.Generator) -> "Network":
        """Each layer starts as in PyTorch: uniform within 1/√(its number of inputs)."""

        def uniform(fan_in: int, *shape: int) -> Floats:
            return np.asarray(random.uniform(-1, 1, shape) / np.sqrt(max(fan_in, 1)), dtype=np.float32)

        top = units + fused
        hidden = uniform(inputs, inputs, units), uniform(inputs, units)
        return cls(*hidden, uniform(top, units, 2), uniform(top, fused, 2), uniform(top, 2))

    @property
    def weights(self) -> list[Floats]:
        return [self.hidden, self.hidden_bias, self.output, self.fused, self.output_bias]

    def log_odds(self, inputs: Floats, fused: Floats) -> Floats:
        """(pairs,), from inputs (pairs, inputs) and fused (pairs, DR units)."""
        return self._forward(inputs, fused)[1]

    def _forward(self, inputs: Floats, fused: Floats) -> tuple[Floats, Floats]:
        activity = np.maximum(inputs @ self.hidden + self.hidden_bias, 0)
        logits = activity @ self.output + fused @ self.fused + self.output_bias
        return activity, logits[:, 1] - logits[:, 0]

    def gradients(self, inputs: Floats, fused: Floats, labels: Mask, decay: float) -> list[Floats]:
        """Of the mean cross-entropy, plus ``decay / 2`` times the squared weights of the hidden branch alone."""
        activity, log_odds = self._forward(inputs, fused)
        errors = (expit(log_odds) - labels)[:, None] * np.array([-1, 1], dtype=np.float32) / len(labels)
        hidden_errors = (errors @ self.output.T) * (activity > 0)
        return [
            inputs.T @ hidden_errors + decay * self.hidden,
            hidden_errors.sum(axis=0),
            activity.T @ errors + decay * self.output,
            fused.T @ errors,
            errors.sum(axis=0),
        ]

    def learn(
        self, inputs: Floats, fused: Floats, labels: Mask, steps: Iterable[tuple[Ids, float]], decay: float = 0.0
    ) -> None:
        """Run Adam in place. Each step is the rows of one batch and a learning rate."""
        adam = Adam(self.weights)
        for rows, rate in steps:
            adam.step(self.gradients(inputs[rows], fused[rows], labels[rows], decay), rate)
        if not all(np.isfinite(weight).all() for weight in self.weights):
            raise Diverged("The network's weights are no longer finite numbers. Check the pairs for extreme values.")

    def to_tensors(self) -> Tensors:
        return {part.name: getattr(self, part.name) for part in fields(self)}

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "Network":
        return cls(*(tensors[part.name] for part in fields(cls)))


def annealed(pairs: int, steps: int, batch: int, rate: float, random: np.random.Generator) -> list[tuple[Ids, float]]:
    """Steps on random batches, or on all the pairs where they are few, with a rate that falls to zero."""
    everything = np.arange(pairs)
    return [
        (everything if pairs <= batch else random.integers(pairs, size=batch), rate * (1 - step / steps))
        for step in range(steps)
    ]
