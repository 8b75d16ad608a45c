"""The networks of Weyde and Kopparti (2018), figure 1: one ReLU layer, and a softmax over two classes.

A differential rectifier (DR) unit is the fixed ``|x − y|`` of one dimension. Early fusion puts the DR units among
the ``inputs`` of the hidden layer. Mid fusion gives them as ``fused``, which goes straight to the output.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from relatrix_models.data.graph import Doubles, Floats, Ids, Mask
from relatrix_models.errors import Diverged

Step = tuple[Ids, float]  # a batch's rows, and the learning rate


@dataclass(frozen=True, eq=False)
class Network:
    hidden: Floats  # (inputs, units)
    hidden_bias: Floats  # (units,)
    output: Floats  # (units, 2), for the classes false and true
    fused: Floats  # (DR units, 2)
    output_bias: Floats  # (2,)

    @classmethod
    def random(cls, inputs: int, units: int, fused: int, rng: np.random.Generator) -> "Network":
        """For so many inputs, hidden units and fused values. As in PyTorch, a layer is uniform within 1/√(fan-in)."""

        def uniform(shape: tuple[int, ...], fan_in: int) -> Floats:
            return np.asarray(rng.uniform(-1, 1, shape) / np.sqrt(max(fan_in, 1)), dtype=np.float32)

        return cls(
            hidden=uniform((inputs, units), fan_in=inputs),
            hidden_bias=uniform((units,), fan_in=inputs),
            output=uniform((units, 2), fan_in=units + fused),
            fused=uniform((fused, 2), fan_in=units + fused),
            output_bias=uniform((2,), fan_in=units + fused),
        )

    def log_odds(self, inputs: Floats | Doubles, fused: Floats | Doubles) -> Floats:
        """The log odds of the class true, for each row of ``inputs`` and ``fused``."""
        false, true = self._logits(inputs, fused).T
        return np.asarray(true - false)

    def _logits(self, inputs: Any, fused: Any) -> Any:
        """(pairs, 2). It takes NumPy arrays while answering, and PyTorch tensors while learning."""
        activations = (inputs @ self.hidden + self.hidden_bias).clip(min=0)
        return activations @ self.output + fused @ self.fused + self.output_bias

    def learn(self, inputs: Floats, fused: Floats, labels: Mask, steps: Iterable[Step], decay: float = 0.0) -> None:
        """Minimise the cross-entropy with Adam, in place. Only ``hidden`` and ``output`` have weight ``decay``."""
        import torch  # which answering never loads

        from relatrix_models.fitting.optimizer import Adam, small_steps

        # The tensors share this network's memory.
        weights: dict[str, Any] = {name: torch.from_numpy(weight) for name, weight in vars(self).items()}
        differentiable = Network(**weights)
        with_decay = Adam([weights["hidden"], weights["output"]], decay=decay)
        without_decay = Adam([weights["hidden_bias"], weights["fused"], weights["output_bias"]])
        with small_steps():
            for rows, learning_rate in steps:
                batch_inputs = torch.from_numpy(inputs[rows]).float()
                batch_fused = torch.from_numpy(fused[rows]).float()
                logits = differentiable._logits(batch_inputs, batch_fused)
                loss = torch.nn.functional.cross_entropy(logits, torch.from_numpy(labels[rows]).long())
                torch.autograd.backward(loss)
                with_decay.step(learning_rate)
                without_decay.step(learning_rate)
        if not all(np.isfinite(weight).all() for weight in vars(self).values()):
            raise Diverged("The network's weights are no longer finite numbers. Check the pairs for extreme values.")


def annealed(pairs: int, steps: int, batch_size: int, learning_rate: float, rng: np.random.Generator) -> list[Step]:
    """Steps on random batches, or on all the pairs where they are few, at a rate that falls linearly to zero."""
    all_rows = np.arange(pairs)
    schedule = []
    for step in range(steps):
        rows = all_rows if pairs <= batch_size else rng.integers(pairs, size=batch_size)
        schedule.append((rows, learning_rate * (1 - step / steps)))
    return schedule
