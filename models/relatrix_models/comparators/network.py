"""The networks of Weyde and Kopparti (2018), figure 1: one ReLU layer, and a softmax over two classes.

A differential rectifier (DR) unit is the fixed ``|x − y|`` of one dimension. Early fusion puts the DR units among
``inputs``. Mid fusion gives them as ``fused``, beside the hidden layer.
"""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from relatrix_models.data.graph import Doubles, Floats, Ids, Mask
from relatrix_models.errors import Diverged
from relatrix_models.fitting.storage import Tensors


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

    def log_odds(self, inputs: Floats | Doubles, fused: Floats | Doubles) -> Floats:
        """(pairs,), from inputs (pairs, inputs) and fused (pairs, DR units)."""
        false, true = self._logits(inputs, fused).T
        return np.asarray(true - false)

    def _logits(self, inputs: Any, fused: Any) -> Any:
        """Of arrays while answering, and of tensors while learning."""
        activity = (inputs @ self.hidden + self.hidden_bias).clip(min=0)
        return activity @ self.output + fused @ self.fused + self.output_bias

    def learn(
        self, inputs: Floats, fused: Floats, labels: Mask, steps: Iterable[tuple[Ids, float]], decay: float = 0.0
    ) -> None:
        """Run Adam in place. A step is a batch's rows and a learning rate. Only the hidden branch has ``decay``."""
        import torch  # which answering never loads

        from relatrix_models.fitting.optimizer import Adam, small_steps

        weights: dict[str, Any] = {name: torch.from_numpy(weight) for name, weight in vars(self).items()}
        learner, decayed = Network(**weights), [weights.pop("hidden"), weights.pop("output")]
        adams = Adam(decayed, decay=decay), Adam(list(weights.values()))
        with small_steps():
            for rows, rate in steps:
                logits = learner._logits(*(torch.from_numpy(side[rows]).float() for side in (inputs, fused)))
                torch.autograd.backward(
                    torch.nn.functional.cross_entropy(logits, torch.from_numpy(labels[rows]).long())
                )
                for adam in adams:
                    adam.step(rate)
        if not all(np.isfinite(weight).all() for weight in vars(self).values()):
            raise Diverged("The network's weights are no longer finite numbers. Check the pairs for extreme values.")

    def to_tensors(self) -> Tensors:
        return dict(vars(self))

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
