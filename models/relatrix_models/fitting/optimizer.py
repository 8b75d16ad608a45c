"""PyTorch's Adam and thread count, as the small trainers need them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    """The fused step of ``torch.optim.Adam``. That class first imports the compiler, which costs 1.8 s and 77 MB.

    The ``weights`` are made to require gradients. ``decay`` is an L2 penalty.
    """

    def __init__(self, weights: Sequence[Tensor], beta2: float = 0.999, decay: float = 0.0) -> None:
        self._weights = [weight.requires_grad_() for weight in weights]
        self._beta2 = beta2
        self._decay = decay
        self._first_moments = [torch.zeros_like(weight) for weight in weights]
        self._second_moments = [torch.zeros_like(weight) for weight in weights]
        # The fused kernel reads each counter on its weight's device.
        self._step_counters = [torch.zeros((), device=weight.device) for weight in weights]

    @property
    def state(self) -> list[Tensor]:
        """Everything that a step changes, for a checkpoint to copy out and back."""
        weights = [weight.detach() for weight in self._weights]
        return [*weights, *self._first_moments, *self._second_moments, *self._step_counters]

    @property
    def steps(self) -> int:
        """How many have been taken."""
        return int(self._step_counters[0])

    def step(self, learning_rate: float) -> None:
        """Move the weights in place, and clear their gradients."""
        gradients = [torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in self._weights]
        adam(
            params=self._weights,
            grads=gradients,
            exp_avgs=self._first_moments,
            exp_avg_sqs=self._second_moments,
            max_exp_avg_sqs=[],
            state_steps=self._step_counters,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=self._beta2,
            lr=learning_rate,
            weight_decay=self._decay,
            eps=1e-8,
            maximize=False,
        )
        for weight in self._weights:
            weight.grad = None


@contextmanager
def small_steps(one_thread: bool = True) -> Iterator[None]:
    """Settings for many steps on small tensors, where a second thread would mostly wait.

    Denormal numbers are flushed to zero, since weights that decay into them would be slow.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1 if one_thread else threads)
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)
