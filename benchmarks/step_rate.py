"""The training step on CoDEx-S with its hand-written gradient, beside the same cost under autograd."""

import argparse
import time
from collections.abc import Callable

import torch
from torch import Tensor

from benchmarks.graphs import Numbered
from relatrix_models.embedding.blocks.batches import Batches, Minibatch
from relatrix_models.embedding.blocks.gradients import Gradients, multiply, transposed
from relatrix_models.embedding.blocks.member import Member
from relatrix_models.embedding.blocks.schedule import recipe_for
from relatrix_models.embedding.devices import pick_precision
from relatrix_models.options import TrainOptions

CPU = torch.device("cpu")


def by_autograd(by_hand: Gradients, table: Tensor, links: Tensor, batch: Minibatch) -> object:
    recipe, counts = by_hand.recipe, torch.from_numpy(batch.answer_counts).float()
    table, links = table.detach().requires_grad_(), links.detach().requires_grad_()
    anchors, answers = table[batch.anchors], table[batch.answers]
    products = multiply(links[batch.links], anchors)
    pairs = multiply(table[batch.sampled_answers], transposed(anchors))
    with torch.autocast("cpu", enabled=pick_precision(CPU, recipe.score, recipe.width) == torch.bfloat16):
        logits = (products * by_hand.dropout_mask(batch).view_as(products)).flatten(1) @ table.flatten(1).T
        by_link = pairs.flatten(1) @ links.flatten(1).T
    penalty = counts @ (products.square() + anchors.square() / 2).sum((1, 2, 3)) + answers.square().sum() / 2
    cost = recipe.regularization * penalty - logits.log_softmax(1)[batch.answer_rows, batch.answers].sum()
    cost -= recipe.relation_prediction * counts @ by_link.log_softmax(1)[range(len(counts)), batch.links].float()
    return torch.autograd.grad(cost, [table, links])


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    torch.set_num_threads(1)
    graph = Numbered.load("codex-s").graph
    recipe = recipe_for(graph, TrainOptions())
    member, batches = Member.random(graph, recipe, 0, CPU), Batches(graph, recipe, 0)
    weights = member.entities.weights, member.links.weights
    by_hand = Gradients(recipe, CPU, pick_precision(CPU, recipe.score, recipe.width), 0)

    def epoch(gradient: Callable[..., object]) -> float:
        start = time.process_time()
        for step in range(batches.per_epoch):
            gradient(*weights, batches[step])
        return time.process_time() - start

    turns = [(epoch(by_hand), epoch(lambda *given: by_autograd(by_hand, *given))) for _ in range(5)]
    ours, theirs = map(min, zip(*turns, strict=True))
    print(f"an epoch's gradients take {ours:.2f} s by hand and {theirs:.2f} s by autograd: {theirs / ours:.1f} times")


if __name__ == "__main__":
    main()
