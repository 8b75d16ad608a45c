"""PyTorch's Adam and thread count, as the small trainers need them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    """``torch.optim.Adam``'s own step. That class first imports the compiler, which costs a job 1.8 s and 77 MB."""

    def __init__(self, weights: Sequence[Tensor], beta2: float = 0.999, decay: float = 0.0) -> None:
        self._weights, self._beta2, self._decay = [weight.requires_grad_() for weight in weights], beta2, decay
        self._means, self._squares = ([torch.zeros_like(weight) for weight in weights] for _ in range(2))
        self._steps = [torch.zeros(()) for _ in weights]
        # Everything that a step changes, for a checkpoint to copy out and back.
        self.state = [*(weight.detach() for weight in weights), *self._means, *self._squares, *self._steps]

    @property
    def steps(self) -> int:
        return int(self._steps[0])

    def step(self, rate: float) -> None:
        """Move the weights in place, and clear their gradients."""
        gradients = [torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in self._weights]
        usual: dict[str, Any] = {"beta1": 0.9, "eps": 1e-8, "amsgrad": False, "maximize": False, "fused": True}
        chosen: dict[str, Any] = {"lr": rate, "beta2": self._beta2, "weight_decay": self._decay}
        adam(self._weights, gradients, self._means, self._squares, [], self._steps, **usual, **chosen)
        for weight in self._weights:
            weight.grad = None


@contextmanager
def small_steps(one_thread: bool = True) -> Iterator[None]:
    """On small tensors a second thread would mostly wait. Weights that decay to denormals would be slow."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1 if one_thread else threads)
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)
