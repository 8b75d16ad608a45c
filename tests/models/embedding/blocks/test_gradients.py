import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from relatrix_models.data.graph import Graph, as_questions
from relatrix_models.embedding.blocks.batches import Batches
from relatrix_models.embedding.blocks.gradients import Gradients, multiply
from relatrix_models.embedding.blocks.member import AdagradTable, Member, join_members
from relatrix_models.embedding.blocks.schedule import Recipe

CPU = torch.device("cpu")
PLAIN = Recipe(2, 3, "inner_product", 8, 0, 0.1, "dura", regularization=0, dropout=0, relation_prediction=0)
FACTS = np.unique(np.random.default_rng(0).integers([30, 2, 3], size=(120, 3)), axis=0)
GRAPH = replace(Graph.plain(FACTS), entities=200)


def test_a_product_of_blocks_worked_out_on_paper():
    left = torch.tensor([[[1.0, 2], [3, 4]], [[0, 1], [1, 0]]]).permute(1, 2, 0)[None]
    right = torch.tensor([[[5.0, 6], [7, 8]], [[1, 2], [3, 4]]]).permute(1, 2, 0)[None]
    assert multiply(left, right)[0].permute(2, 0, 1).tolist() == [[[19, 22], [43, 50]], [[3, 4], [1, 2]]]


@pytest.mark.parametrize(
    ("score", "links", "loss", "of_entities", "of_links"),
    [
        # A = 1, B = 2, R = log 3, and its reverse is 0. Forwards the chances are 1/4 and 3/4; backwards, 1/2 each.
        ("inner_product", [math.log(3), 0], math.log(8 / 3) / 2, [0, -math.log(3) / 4], [-1 / 4, 1]),
        # RA and R⁻¹B are both 1.5, halfway between A and B, so every chance is 1/2.
        ("distance", [1.5, 0.75], math.log(2), [-1.5, 0.75], [-1, 2]),
    ],
)
def test_gradients_worked_out_on_paper(score, links, loss, of_entities, of_links):
    recipe = replace(PLAIN, matrix_size=1, blocks=1, score=score)
    batch = Batches(Graph.plain(np.array([[0, 0, 1]])), recipe, 0)[0]
    matrices = [torch.tensor(values).view(2, 1, 1, 1) for values in ([1.0, 2.0], links)]
    found = Gradients(recipe, CPU, torch.float32, 0)(*matrices, batch)
    assert [*np.concatenate([part.flatten() for part in found])] == pytest.approx(
        [loss, *of_entities, *of_links], abs=1e-6
    )


def cost_fact_by_fact(table, links, batch, recipe, mask):
    """The cost as the module's docstring states it, with ordinary matrices."""

    def dense(blocks):
        return torch.block_diag(*blocks.permute(2, 0, 1))

    entities, relations = torch.stack([*map(dense, table)]), torch.stack([*map(dense, links)])
    cost = 0
    for row, answer in zip(batch.answer_rows, batch.answers, strict=True):
        anchor, link = batch.anchors[row], batch.links[row]
        product = relations[link] @ entities[anchor]
        query = product * dense(mask[row])
        logits = (-((query - entities) ** 2) if recipe.score == "distance" else query * entities).sum((1, 2))
        if batch.corrections is not None:
            logits = logits + torch.tensor(batch.corrections) * (torch.arange(len(table)) != anchor)
        cost -= 5 * (-logits.softmax(0)[answer]).log1p() if row in batch.false_rows else logits.log_softmax(0)[answer]
        if recipe.regularizer == "n3":
            penalty = sum((part.norm(dim=(0, 1)) ** 3).sum() for part in (table[anchor], links[link], table[answer]))
        else:
            penalty = product.square().sum() + (table[anchor].square().sum() + table[answer].square().sum()) / 2
        by_link = (relations @ entities[anchor] * entities[batch.sampled_answers[row]]).sum((1, 2))
        cost += (
            recipe.regularization * penalty
            - recipe.relation_prediction * (row not in batch.false_rows) * by_link.log_softmax(0)[link]
        )
    return cost


@pytest.mark.parametrize("score", ["inner_product", "distance"])
@pytest.mark.parametrize("regularizer", ["n3", "dura"])
@pytest.mark.parametrize(("negatives", "size"), [(0, 2), (4, 3)])
def test_gradients_agree_with_autograd(score, regularizer, negatives, size):
    recipe = Recipe(size, 3, score, 16, negatives, 0.1, regularizer, 0.05, dropout=0.3, relation_prediction=0.4)
    batch = Batches(replace(GRAPH, false_facts=FACTS[:20] + np.array([0, 0, 3])), recipe, 0)[1]
    assert batch.answer_counts.max() > 1
    assert len(batch.false_rows)
    torch.manual_seed(0)
    table, links = (torch.randn(rows, size, size, 3) / 2 for rows in (len(batch.candidates) if negatives else 200, 4))
    gradients = Gradients(recipe, CPU, torch.float32, 0)
    _, *found = gradients(table, links, batch)
    mask = gradients.dropout_mask(batch).view(-1, size, size, 3)
    cost = cost_fact_by_fact(table.requires_grad_(), links.requires_grad_(), batch, recipe, mask)
    torch.testing.assert_close(found, [*torch.autograd.grad(cost, [table, links])], atol=1e-4, rtol=1e-4)


def test_every_tensor_of_a_batch_goes_to_the_device():
    """The meta device does no arithmetic, but refuses to mix with the CPU as a GPU does."""
    recipe, meta = Recipe(2, 3, "distance", 8, 4, 0.1, "n3", 0.1, 0.1, 0.1), torch.device("meta")
    batch = Batches(GRAPH, recipe, 0)[0]
    table, links = (torch.empty(rows, 2, 2, 3, device=meta) for rows in (len(batch.candidates), 4))
    assert {part.device for part in Gradients(recipe, meta, torch.float32, 0)(table, links, batch)} == {meta}


@pytest.mark.parametrize("negatives", [0, 5])
def test_an_epoch_asks_every_fact_once_in_each_direction(negatives):
    batches, asked = Batches(GRAPH, replace(PLAIN, negatives=negatives), 0), []
    for step in range(batches.per_epoch, 2 * batches.per_epoch):
        batch = batches[step]
        ids = batch.candidates if negatives else np.arange(200)
        asked += zip(
            ids[batch.anchors[batch.answer_rows]], batch.links[batch.answer_rows], ids[batch.answers], strict=True
        )
    assert sorted(asked) == sorted(zip(*as_questions(FACTS), strict=True))


def test_bfloat16_products_give_nearly_the_same_gradients():
    recipe, table, links = (
        replace(PLAIN, relation_prediction=0.1),
        torch.randn(200, 2, 2, 3) / 2,
        torch.randn(4, 2, 2, 3) / 2,
    )
    batch = Batches(GRAPH, recipe, 0)[0]
    exact, rough = (
        Gradients(recipe, CPU, precision, 0)(table, links, batch) for precision in (torch.float32, torch.bfloat16)
    )
    for wanted, found in zip(exact, rough, strict=True):
        assert (found - wanted).norm() < 0.02 * wanted.norm()


def test_adagrad_worked_out_on_paper():
    every, some = (AdagradTable(torch.zeros(2, 1)) for _ in range(2))
    for gradient in (3.0, -4.0):
        every.step(torch.tensor([[0], [gradient]]), 1)
        some.step(torch.tensor([[gradient]]), 1, torch.tensor([1]))
    assert every.weights.flatten().tolist() == some.weights.flatten().tolist() == pytest.approx([0, -3 / 3 + 4 / 5])


@pytest.mark.parametrize("score", ["inner_product", "distance"])
def test_joined_members_score_the_mean_of_their_scores(score):
    recipe, (anchors, links, answers) = replace(PLAIN, score=score), as_questions(FACTS)
    members = [Member(torch.randn(30, 2, 2, 3), torch.randn(4, 2, 2, 3), recipe, 0) for _ in range(2)]
    sides = [
        (multiply(one.links.weights[links], one.entities.weights[anchors]), one.entities.weights[answers])
        for one in members
    ]
    alone = [
        (-((products - ends) ** 2) if score == "distance" else products * ends).sum((1, 2, 3))
        for products, ends in sides
    ]
    together = join_members(members).scores(anchors, links)[np.arange(len(links)), answers]
    np.testing.assert_allclose(together, sum(alone) / 2, atol=1e-3)
