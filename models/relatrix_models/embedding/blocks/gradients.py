"""The gradient of one batch's cost, worked out by hand so that nearly all the time goes to three matrix products.

For each fact (A, R, B), asked in each direction with its own R, the cost is the sum of

- equation 1: the cross-entropy of a softmax over the candidates C, of ⟨RA, C⟩ or of −‖RA − C‖²;
- ``regularization`` times either N3, the cubed norms of the blocks of A, R and B (Lacroix et al., 2018), or a form
  of DURA, ‖RA‖² + (‖A‖² + ‖B‖²) / 2 (Zhang et al., 2020);
- ``relation_prediction`` times the cross-entropy of a softmax over the links R, of ⟨RA, B⟩ (Chen et al., 2021).

A statement stored as false costs −5·log(1 − its share of that softmax). Matrices are (count, size, size, blocks).
``benchmarks.step_rate`` shows what this gains over autograd, and a test holds the two equal.
"""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from relatrix_models.embedding.blocks.batches import Minibatch
from relatrix_models.embedding.blocks.schedule import Recipe
from relatrix_models.embedding.mre import closeness

_LEAST_CHANCE = 1e-30
# A false statement's share of the softmax is small from the start, so unweighted it would teach far less than a fact.
_FALSE_WEIGHT, _MOST_ODDS = 5.0, 4.0


def multiply(left: Tensor, right: Tensor) -> Tensor:
    """As ``mre.multiply``, without its temporary of every partial product."""
    product = left[:, :, :1] * right[:, None, 0]
    for inner in range(1, left.shape[2]):
        product.addcmul_(left[:, :, inner, None], right[:, None, inner])
    return product


def transposed(matrices: Tensor) -> Tensor:
    return matrices.transpose(1, 2)


def _by_row(values: Tensor) -> Tensor:
    return values.view(-1, 1, 1, 1)


class Gradients:
    def __init__(self, recipe: Recipe, device: torch.device, precision: torch.dtype, seed: int) -> None:
        """``precision`` is that of the large products alone."""
        self.recipe, self._device, self._precision = recipe, device, precision
        # Drawing a fresh mask would cost a tenth of a step. Each batch takes a window of this one.
        noise = torch.rand(2 * recipe.batch_size * recipe.width, generator=torch.Generator().manual_seed(seed))
        self._masks = ((noise >= recipe.dropout) / (1 - recipe.dropout)).to(device)

    def __call__(self, table: Tensor, links: Tensor, batch: Minibatch) -> tuple[Tensor, Tensor, Tensor]:
        """The mean cross-entropy, and the summed cost's gradients for the candidates (``table``) and the links."""
        recipe = self.recipe
        anchor_ids, link_ids, counts = self._put(batch.anchors), self._put(batch.links), self._put(batch.counts).float()
        anchors, relations = table.index_select(0, anchor_ids), links.index_select(0, link_ids)
        products = multiply(relations, anchors)

        mask = self.mask(batch).view_as(products)
        loss, of_products, of_table = self._cross_entropy(products * mask, table, batch, counts)
        of_products *= mask

        of_links = torch.zeros_like(links)
        uses = table.new_zeros(len(table)).index_add_(0, anchor_ids, counts)
        uses.index_add_(0, self._put(batch.answers), counts.new_ones(len(batch.answers)))
        if recipe.regularizer == "dura":
            of_products.addcmul_(products, _by_row(counts), value=2 * recipe.regularization)
            of_table.addcmul_(table, _by_row(uses), value=recipe.regularization)
        else:
            self._add_n3(of_table, table, uses)
            self._add_n3(of_links, links, links.new_zeros(len(links)).index_add_(0, link_ids, counts))

        of_anchors = multiply(transposed(relations), of_products)
        of_links.index_add_(0, link_ids, multiply(of_products, transposed(anchors)))
        if recipe.relation_prediction:
            # One answer stands for its whole row. ⟨RA, B⟩ = ⟨R, BAᵀ⟩, so one matrix product scores every R.
            answer_ids = self._put(batch.drawn_answers)
            answers = table.index_select(0, answer_ids)
            pairs = multiply(answers, transposed(anchors)).flatten(1)
            pairs, flat_links = pairs.to(self._precision), links.flatten(1).to(self._precision)
            errors = torch.softmax(pairs @ flat_links.T, dim=1)
            errors.scatter_add_(1, link_ids[:, None], errors.new_full((len(errors), 1), -1))
            errors *= recipe.relation_prediction * counts.index_fill(0, self._put(batch.false), 0)[:, None]
            of_links += (errors.T @ pairs).view_as(links)
            of_pairs = (errors @ flat_links).float().view_as(anchors)
            of_table.index_add_(0, answer_ids, multiply(of_pairs, anchors))
            of_anchors += multiply(transposed(of_pairs), answers)
        return loss, of_table.index_add_(0, anchor_ids, of_anchors), of_links

    def mask(self, batch: Minibatch) -> Tensor:
        start = int(batch.draw * len(self._masks) / 2)
        return self._masks[start : start + len(batch.anchors) * self.recipe.width]

    def _cross_entropy(self, products: Tensor, table: Tensor, batch: Minibatch, counts: Tensor) -> tuple[Tensor, ...]:
        """Its mean, and its sum's gradients for the products and the table."""
        distance = self.recipe.score == "distance"
        queries, candidates = products.flatten(1).to(self._precision), table.flatten(1).to(self._precision)
        logits = closeness(queries, candidates, distance)
        if batch.corrections is not None:
            corrections, anchors = self._put(batch.corrections).to(self._precision), self._put(batch.anchors)[:, None]
            logits += corrections
            logits.scatter_add_(1, anchors, -corrections[anchors])  # a row's anchor is always there
        errors = torch.softmax(logits, dim=1, out=logits)
        rows, places = self._put(batch.rows), self._put(batch.rows * len(candidates) + batch.answers)
        chances = errors.take(places).float()
        errors.view(-1)[places] = (chances - 1 / counts[rows]).to(self._precision)

        # Each row counts once for each answer. Weighing the narrow factors spares a pass over the wide one.
        weights, false = counts.clone(), self._put(batch.rows.searchsorted(batch.false))
        weights[rows[false]] = -_FALSE_WEIGHT * (chances[false] / (1 - chances[false])).clamp_(max=_MOST_ODDS)
        chances[false] = 1 - chances[false]
        weights = (2 * weights if distance else weights)[:, None]
        of_products = (errors @ candidates).float().mul_(weights)
        of_table = (errors.T @ (products.flatten(1) * weights).to(self._precision)).float()
        if distance:
            of_table.addcmul_(candidates, errors.T @ weights, value=-1)
        return -chances.clamp_min_(_LEAST_CHANCE).log_().mean(), of_products.view_as(products), of_table.view_as(table)

    def _add_n3(self, gradient: Tensor, matrices: Tensor, uses: Tensor) -> None:
        norms = matrices.square().sum(dim=(1, 2), keepdim=True).sqrt_()
        gradient.addcmul_(matrices, norms.mul_(_by_row(uses)), value=3 * self.recipe.regularization)

    def _put(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self._device)
