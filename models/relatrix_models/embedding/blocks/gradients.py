"""The gradient of one batch's cost, worked out by hand so that nearly all the time goes to three matrix products.

For each fact (A, R, B), asked in each direction with its own R, the cost is the sum of

- equation 1: the cross-entropy of a softmax over the candidates C, of ⟨RA, C⟩ or of −‖RA − C‖²;
- ``regularization`` times either N3, the cubed norms of the blocks of A, R and B (Lacroix et al., 2018), or a form
  of DURA, ‖RA‖² + (‖A‖² + ‖B‖²) / 2 (Zhang et al., 2020);
- ``relation_prediction`` times the cross-entropy of a softmax over the links R, of ⟨RA, B⟩ (Chen et al., 2021).

Matrices are (count, size, size, blocks).
"""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from relatrix_models.embedding.blocks.batches import Batch
from relatrix_models.embedding.blocks.settings import Settings

_LEAST_CHANCE = 1e-30
_FLOATS_A_CACHE_LINE = 16


def multiply(left: Tensor, right: Tensor) -> Tensor:
    """The products of block-diagonal matrices. For small blocks this beats a batched matrix product."""
    product = left[:, :, :1] * right[:, None, 0]
    for inner in range(1, left.shape[2]):
        product.addcmul_(left[:, :, inner, None], right[:, None, inner])
    return product


def transposed(matrices: Tensor) -> Tensor:
    return matrices.transpose(1, 2)


def _by_row(values: Tensor) -> Tensor:
    return values.view(-1, 1, 1, 1)


class Gradients:
    """Keeps its large buffers between batches, so what it returns is valid until the next call."""

    def __init__(self, settings: Settings, device: torch.device, seed: int) -> None:
        self.settings = settings
        self._device = device
        self._buffers: dict[str, Tensor] = {}
        # Drawing a fresh mask would cost a tenth of a step. Each batch takes a window of this one.
        noise = torch.rand(2 * settings.batch_size * settings.width, generator=torch.Generator().manual_seed(seed))
        self._masks = ((noise >= settings.dropout) / (1 - settings.dropout)).to(device)

    def __call__(self, table: Tensor, links: Tensor, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """The mean cross-entropy, and the summed cost's gradients for the candidates (``table``) and the links."""
        settings = self.settings
        anchor_ids, link_ids, counts = self._put(batch.anchors), self._put(batch.links), self._put(batch.counts).float()
        anchors, relations = table.index_select(0, anchor_ids), links.index_select(0, link_ids)
        products = multiply(relations, anchors)

        mask = self.mask(batch).view_as(products)
        loss, of_products, of_table = self._cross_entropy(products * mask, table, batch, counts)
        of_products *= mask

        of_links = torch.zeros_like(links)
        uses = table.new_zeros(len(table)).index_add_(0, anchor_ids, counts)
        uses.index_add_(0, self._put(batch.answers), counts.new_ones(len(batch.answers)))
        if settings.regularizer == "dura":
            of_products.addcmul_(products, _by_row(counts), value=2 * settings.regularization)
            of_table.addcmul_(table, _by_row(uses), value=settings.regularization)
        else:
            self._add_n3(of_table, table, uses)
            self._add_n3(of_links, links, links.new_zeros(len(links)).index_add_(0, link_ids, counts))

        of_anchors = multiply(transposed(relations), of_products)
        of_links.index_add_(0, link_ids, multiply(of_products, transposed(anchors)))
        if settings.relation_prediction:
            # One answer stands for its whole row. ⟨RA, B⟩ = ⟨R, BAᵀ⟩, so one matrix product scores every R.
            answer_ids = self._put(batch.drawn_answers)
            answers = table.index_select(0, answer_ids)
            pairs = multiply(answers, transposed(anchors)).flatten(1)
            errors = torch.softmax(pairs @ links.flatten(1).T, dim=1)
            errors.scatter_add_(1, link_ids[:, None], errors.new_full((len(errors), 1), -1))
            errors *= settings.relation_prediction * counts[:, None]
            of_links.flatten(1).addmm_(errors.T, pairs)
            of_pairs = (errors @ links.flatten(1)).view_as(anchors)
            of_table.index_add_(0, answer_ids, multiply(of_pairs, anchors))
            of_anchors += multiply(transposed(of_pairs), answers)
        return loss, of_table.index_add_(0, anchor_ids, of_anchors), of_links

    def mask(self, batch: Batch) -> Tensor:
        start = int(batch.draw * len(self._masks) / 2)
        return self._masks[start : start + len(batch.anchors) * self.settings.width]

    def _cross_entropy(self, products: Tensor, table: Tensor, batch: Batch, counts: Tensor) -> tuple[Tensor, ...]:
        """Its mean, and its sum's gradients for the products and the table."""
        queries, candidates = products.flatten(1), table.flatten(1)
        distance = self.settings.score == "distance"
        # Rows an odd number of cache lines apart do not evict each other. That can save a quarter of the time.
        stride = (-(-len(candidates) // _FLOATS_A_CACHE_LINE) | 1) * _FLOATS_A_CACHE_LINE
        padded = self._buffer("logits", len(queries), stride)
        padded[:, len(candidates) :] = -torch.inf
        logits = torch.mm(queries, candidates.T, out=padded[:, : len(candidates)])
        if distance:
            logits.mul_(2).sub_(candidates.square().sum(dim=1))  # equation 3
        if batch.corrections is not None:
            corrections, anchors = self._put(batch.corrections), self._put(batch.anchors)[:, None]
            logits += corrections
            logits.scatter_add_(1, anchors, -corrections[anchors])  # a row's anchor is always there
        errors = torch.softmax(padded, dim=1, out=padded)[:, : len(candidates)]
        places = self._put(batch.rows * stride + batch.answers)
        loss = -padded.take(places).clamp_min_(_LEAST_CHANCE).log_().mean()
        padded.view(-1).index_add_(0, places, counts[self._put(batch.rows)].reciprocal_(), alpha=-1)

        # Each row counts once for each answer. Weighing the narrow factors spares a pass over the wide one.
        weights = (2 * counts if distance else counts)[:, None]
        of_products = (errors @ candidates).mul_(weights)
        of_table = torch.mm(errors.T, queries * weights, out=self._buffer("table", *candidates.shape))
        if distance:
            of_table.addcmul_(candidates, errors.T @ weights, value=-1)
        return loss, of_products.view_as(products), of_table.view_as(table)

    def _add_n3(self, gradient: Tensor, matrices: Tensor, uses: Tensor) -> None:
        norms = matrices.square().sum(dim=(1, 2), keepdim=True).sqrt_()
        gradient.addcmul_(matrices, norms.mul_(_by_row(uses)), value=3 * self.settings.regularization)

    def _buffer(self, name: str, rows: int, columns: int) -> Tensor:
        if name not in self._buffers or len(self._buffers[name]) < rows * columns:
            self._buffers[name] = torch.empty(rows * columns, device=self._device)
        return self._buffers[name][: rows * columns].view(rows, columns)

    def _put(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self._device)
