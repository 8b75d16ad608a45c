"""The gradient of one batch's cost, written out so that nearly all the time goes to three matrix products.

For each fact (A, R, B), asked in each direction with its own R, the cost is the sum of

- the cross-entropy of a softmax over the candidates C, of ⟨RA, C⟩ or of −‖RA − C‖²;
- ``regularization`` times either N3, the cubed norms of the blocks of A, R and B (Lacroix et al., 2018), or a form
  of DURA, ‖RA‖² + (‖A‖² + ‖B‖²) / 2 (Zhang et al., 2020);
- ``relation_prediction`` times the cross-entropy of a softmax over the links R, of ⟨RA, B⟩ (Chen et al., 2021).

A statement stored as false costs −5·log(1 − its probability). Matrices are (count, size, size, blocks), and ``x_grad``
is the cost's gradient for ``x``. ``benchmarks.step_rate`` shows what this gains over autograd, and a test holds the
two equal.
"""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from relatrix_models.embedding.blocks.batches import Minibatch
from relatrix_models.embedding.blocks.schedule import Recipe
from relatrix_models.embedding.mre import closeness

_LEAST_PROBABILITY = 1e-30  # keeps the reported loss finite
# A false statement's probability is small from the start, so unweighted it would teach far less than a fact.
_FALSE_WEIGHT = 5.0
_MOST_FALSE_ODDS = 4.0  # clips the gradient of a false statement that the model is nearly sure of


def multiply(left: Tensor, right: Tensor) -> Tensor:
    """The products of block-diagonal matrices, pair by pair, with no temporary of every partial product."""
    product = left[:, :, :1] * right[:, None, 0]
    for inner in range(1, left.shape[2]):
        product.addcmul_(left[:, :, inner, None], right[:, None, inner])
    return product


def transposed(matrices: Tensor) -> Tensor:
    return matrices.transpose(1, 2)


def per_matrix(values: Tensor) -> Tensor:
    """One value for each matrix, shaped to broadcast over it."""
    return values.view(-1, 1, 1, 1)


class Gradients:
    """Call it for a batch's loss and gradients. ``precision`` is that of the large products alone."""

    def __init__(self, recipe: Recipe, device: torch.device, precision: torch.dtype, seed: int) -> None:
        self.recipe = recipe
        self._device = device
        self._precision = precision
        # Drawing a fresh dropout mask would cost a tenth of a step. Each batch takes a window of this one.
        noise = torch.rand(2 * recipe.batch_size * recipe.width, generator=torch.Generator().manual_seed(seed))
        self._long_mask = ((noise >= recipe.dropout) / (1 - recipe.dropout)).to(device)

    def __call__(self, candidates: Tensor, links: Tensor, batch: Minibatch) -> tuple[Tensor, Tensor, Tensor]:
        """The mean cross-entropy, and the summed cost's gradients for the candidates' and the links' matrices."""
        recipe = self.recipe
        anchor_ids = self._tensor(batch.anchors)
        link_ids = self._tensor(batch.links)
        counts = self._tensor(batch.answer_counts).float()
        anchors = candidates.index_select(0, anchor_ids)
        relations = links.index_select(0, link_ids)
        products = multiply(relations, anchors)

        mask = self.dropout_mask(batch).view_as(products)
        loss, products_grad, candidates_grad = self._cross_entropy(products * mask, candidates, batch, counts)
        products_grad *= mask

        # A matrix is regularised once for each fact that it is in.
        links_grad = torch.zeros_like(links)
        entity_uses = candidates.new_zeros(len(candidates)).index_add_(0, anchor_ids, counts)
        entity_uses.index_add_(0, self._tensor(batch.answers), counts.new_ones(len(batch.answers)))
        if recipe.regularizer == "dura":
            products_grad.addcmul_(products, per_matrix(counts), value=2 * recipe.regularization)
            candidates_grad.addcmul_(candidates, per_matrix(entity_uses), value=recipe.regularization)
        else:
            link_uses = links.new_zeros(len(links)).index_add_(0, link_ids, counts)
            self._add_n3(candidates_grad, candidates, entity_uses)
            self._add_n3(links_grad, links, link_uses)

        anchors_grad = multiply(transposed(relations), products_grad)
        links_grad.index_add_(0, link_ids, multiply(products_grad, transposed(anchors)))

        if recipe.relation_prediction:
            # One answer stands for its whole row. ⟨RA, B⟩ = ⟨R, BAᵀ⟩, so one matrix product scores every R.
            answer_ids = self._tensor(batch.sampled_answers)
            answers = candidates.index_select(0, answer_ids)
            row_weights = recipe.relation_prediction * counts.index_fill(0, self._tensor(batch.false_rows), 0)
            pairs = multiply(answers, transposed(anchors))
            pairs_grad, more_links_grad = self._relation_prediction(pairs, links, link_ids, row_weights)
            links_grad += more_links_grad
            candidates_grad.index_add_(0, answer_ids, multiply(pairs_grad, anchors))
            anchors_grad += multiply(transposed(pairs_grad), answers)

        candidates_grad.index_add_(0, anchor_ids, anchors_grad)
        return loss, candidates_grad, links_grad

    def dropout_mask(self, batch: Minibatch) -> Tensor:
        """(rows · width,): 0 for each dropped value of the batch's products, and a scale for the others."""
        start = int(batch.dropout_offset * len(self._long_mask) / 2)
        return self._long_mask[start : start + len(batch.anchors) * self.recipe.width]

    def _cross_entropy(
        self, products: Tensor, candidates: Tensor, batch: Minibatch, counts: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Its mean, and its sum's gradients for the products and the candidates."""
        distance = self.recipe.score == "distance"
        queries = products.flatten(1).to(self._precision)
        flat_candidates = candidates.flatten(1).to(self._precision)
        logits = closeness(queries, flat_candidates, distance)
        if batch.corrections is not None:
            corrections = self._tensor(batch.corrections).to(self._precision)
            anchor_ids = self._tensor(batch.anchors)[:, None]
            logits += corrections
            logits.scatter_add_(1, anchor_ids, -corrections[anchor_ids])  # a row's anchor is always a candidate

        # The gradient of a row's logits is its softmax, less an equal share of 1 at each of its answers.
        logits_grad = torch.softmax(logits, dim=1, out=logits)
        answer_rows = self._tensor(batch.answer_rows)
        answer_cells = self._tensor(batch.answer_rows * len(candidates) + batch.answers)
        probabilities = logits_grad.take(answer_cells).float()
        logits_grad.view(-1)[answer_cells] = (probabilities - 1 / counts[answer_rows]).to(self._precision)

        # A row counts once for each answer. For a false statement, −log(1 − p) has −p / (1 − p) times that gradient.
        row_weights = counts.clone()
        false = self._tensor(batch.answer_rows.searchsorted(batch.false_rows))
        false_odds = probabilities[false] / (1 - probabilities[false])
        row_weights[answer_rows[false]] = -_FALSE_WEIGHT * false_odds.clamp_(max=_MOST_FALSE_ODDS)
        probabilities[false] = 1 - probabilities[false]
        loss = -probabilities.clamp_min_(_LEAST_PROBABILITY).log_().mean()

        # Weighing the narrow factors spares a pass over the wide one.
        row_weights = (2 * row_weights if distance else row_weights)[:, None]
        products_grad = (logits_grad @ flat_candidates).float().mul_(row_weights)
        weighted_queries = (products.flatten(1) * row_weights).to(self._precision)
        candidates_grad = (logits_grad.T @ weighted_queries).float()
        if distance:  # of the term −‖C‖²
            candidates_grad.addcmul_(flat_candidates, logits_grad.T @ row_weights, value=-1)
        return loss, products_grad.view_as(products), candidates_grad.view_as(candidates)

    def _relation_prediction(
        self, pairs: Tensor, links: Tensor, link_ids: Tensor, row_weights: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The gradients for ``pairs``, which are each row's BAᵀ, and for the links, of a softmax over the links."""
        flat_pairs = pairs.flatten(1).to(self._precision)
        flat_links = links.flatten(1).to(self._precision)
        logits_grad = torch.softmax(flat_pairs @ flat_links.T, dim=1)
        logits_grad.scatter_add_(1, link_ids[:, None], logits_grad.new_full((len(pairs), 1), -1))
        logits_grad *= row_weights[:, None]
        pairs_grad = (logits_grad @ flat_links).float().view_as(pairs)
        return pairs_grad, (logits_grad.T @ flat_pairs).view_as(links)

    def _add_n3(self, gradient: Tensor, matrices: Tensor, uses: Tensor) -> None:
        """Add the gradient of each block's cubed norm, once for each use of its matrix."""
        norms = matrices.square().sum(dim=(1, 2), keepdim=True).sqrt_()
        gradient.addcmul_(matrices, norms.mul_(per_matrix(uses)), value=3 * self.recipe.regularization)

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self._device)
