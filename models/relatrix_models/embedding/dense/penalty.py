"""What the weights cost by themselves: the paper's weight decay, and a nuclear norm across relations.

Take each relation's matrix as one row of a table. A small nuclear norm of that table means that the relations are
mixtures of a few shared matrices, so a relation with few facts borrows from the others.
"""

import torch
from torch import Tensor

from relatrix_models.data.graph import Graph
from relatrix_models.embedding.dense.choice import Settings
from relatrix_models.embedding.dense.layout import Layout

_SMOOTHING = 0.01  # added to each squared singular value, where the norm has a corner at zero
_DECAY_REPLACED = 0.8  # the share of the relations' weight decay that the nuclear norm takes over


class Penalty:
    def __init__(self, graph: Graph, settings: Settings, layout: Layout, shares: Tensor) -> None:
        """``shares`` is (links,), the weight of all that concerns each relation and reverse."""
        self._settings, self._layout, self._shares = settings, layout, shares
        self._ordinary = torch.tensor(~graph.slots.any(axis=1), dtype=shares.dtype)
        self._decay = torch.full((1, layout.width), settings.regularization, dtype=shares.dtype)
        self._bound: tuple[Tensor, Tensor] | None = None
        self.share(self._decay, 0.0)

    def share(self, weights: Tensor, strength: float) -> None:
        """Bring in the nuclear norm, at a strength from 0 to 1, as a quadratic bound that touches it at ``weights``.

        For a table M, ``‖M‖* ≤ (tr(Mᵀ·S⁻¹·M) + tr(S)) / 2``, with equality at ``S = √(M·Mᵀ)``.
        """
        strength = strength if self._settings.sharing else 0.0
        kept = (1 - _DECAY_REPLACED * strength * self._ordinary).repeat(1 + self._settings.reverses)
        self._layout.split(self._decay)[1][:] = (self._settings.regularization * self._shares * kept)[:, None, None]
        if strength:
            tables = self._tables(weights).double() * self._ordinary[:, None]
            values, vectors = torch.linalg.eigh(tables @ tables.mT)
            roots = (values.clamp(min=0) + _SMOOTHING).sqrt()
            scale = strength * self._settings.sharing * self._shares[:: len(self._ordinary), None]
            rows = vectors * self._ordinary[:, None]
            inverse = (rows * (scale / roots)[:, :, None]) @ rows.mT
            # The constant leaves out the norm of a table of zeros, which would blur comparisons of cost.
            constant = (scale * (roots + _SMOOTHING / roots - 2 * _SMOOTHING**0.5)).sum(dim=(1, 2)) / 2
            self._bound = inverse.to(weights.dtype), constant.to(weights.dtype)

    def _tables(self, weights: Tensor) -> Tensor:
        """A view, (restarts, directions, relations, size²)."""
        return self._layout.split(weights)[1].view(len(weights), 1 + self._settings.reverses, len(self._ordinary), -1)

    def __call__(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        gradient = 2 * self._decay * weights
        if self._bound is None:
            return (gradient * weights).sum(dim=1) / 2, gradient
        inverse, constant = self._bound
        self._tables(gradient).add_(inverse @ self._tables(weights))
        return (gradient * weights).sum(dim=1) / 2 + constant, gradient
