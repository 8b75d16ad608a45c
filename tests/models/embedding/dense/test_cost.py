from collections import Counter
from math import exp, log

import numpy as np
import pytest
import torch

from relatrix_models.data.graph import Graph
from relatrix_models.embedding.dense import cost as cost_module
from relatrix_models.embedding.dense.cost import Cost, weight_shapes
from relatrix_models.embedding.dense.hyperparameters import Hyperparameters

ORDINARY = [(0, 0, 1), (1, 0, 2), (2, 0, 2), (0, 1, 1), (0, 1, 3), (3, 1, 0)]
HIGHER = [(0, 2, 1), (1, 2, 1), (3, 3, 0)]
SLOTS = np.array([[False, False], [False, False], [True, True], [False, True]])
SEEN = np.array([[True] * 6, [True, False, True, True, False, True]])


def test_cost_and_gradient_worked_out_on_paper():
    # With A = 1, B = 2 and R = 3, R·A is at squared distances 4 and 1, so the wrong answer has the chance p.
    cost = Cost(Graph.plain(np.array([[0, 0, 1]])), Hyperparameters(1, 1), np.array([[True]]))
    weights = torch.tensor([1.0, 2.0, 3.0], dtype=torch.float64, requires_grad=True)
    value, p = cost(weights[:2].view(1, 1, 1, 2), weights[2].view(1, 1, 1, 1)), 1 / (1 + exp(3))
    assert value.item() == pytest.approx(log(1 + exp(-3)) + 0.01 * (1 + 4 + 9))
    assert weights.grad.tolist() == pytest.approx([-2 * p + 0.02, -2 * p + 0.04, -2 * p + 0.06])


def plain_cost(graph, settings, seen, entities, links):
    """The same cost, one fact at a time."""
    entities, shares = entities.permute(2, 0, 1), [1, settings.backward_share][: 1 + settings.reverses]
    total = settings.regularization * entities.square().sum()
    for backwards, (share, matrices) in enumerate(zip(shares, links.split(graph.relations), strict=True)):
        facts = [fact[::-1] if backwards else fact for fact in ORDINARY]
        several = {relation for (_, relation), count in Counter(fact[:2] for fact in facts).items() if count > 1}
        for (start, relation, end), counts in zip(facts, seen, strict=True):
            product = matrices[relation] @ entities[start]
            terms = -((product - entities) ** 2) if settings.distance else product * entities
            scores = terms.sum(dim=(1, 2))
            exactness = 0 if relation in several else settings.exactness
            total = total - share * counts * (scores.log_softmax(0)[end] + exactness * scores[end])
        decayed = matrices.square().sum() * (0.2 if settings.sharing else 1)
        nuclear = ((torch.linalg.svdvals(matrices.flatten(1)) ** 2 + 0.01).sqrt() - 0.1).sum()
        total = total + share * (settings.regularization * decayed + settings.sharing * nuclear)
    for start, relation, end in graph.higher_order.tolist():
        source = links[start] if SLOTS[relation, 0] else entities[start]
        total = total + (links[relation] @ source - links[end]).square().sum()
    return total


@pytest.mark.parametrize("logits_at_once", [16, 10_000])
@pytest.mark.parametrize(
    "settings",
    [
        Hyperparameters(),
        Hyperparameters(3, 1, vectors=True),
        Hyperparameters(2, 2, backward_share=0.3, distance=False),
        Hyperparameters(3, 3, backward_share=0.3, exactness=0.7, sharing=0.4),
        Hyperparameters(4, 2, backward_share=0.3, exactness=0.7, sharing=0.4),
    ],
)
def test_agrees_with_the_plain_formula(settings, logits_at_once, monkeypatch):
    monkeypatch.setattr(cost_module, "LOGITS_AT_ONCE", logits_at_once)
    graph = Graph(4, 4, np.array(ORDINARY + (HIGHER if settings.columns == settings.matrix_size else [])), SLOTS)
    cost, random = Cost(graph, settings, SEEN), np.random.default_rng(0)
    weights = [
        torch.tensor(random.normal(size=(2, *shape)), requires_grad=True) for shape in weight_shapes(graph, settings)
    ]
    cost.anneal(weights[1], 1.0)
    values = cost(*weights)

    restarts = zip(SEEN.tolist(), *weights, strict=True)
    expected = torch.stack([plain_cost(graph, settings, *restart) for restart in restarts])
    torch.testing.assert_close(values, expected.detach(), atol=1e-4, rtol=1e-6)
    gradients = torch.autograd.grad(expected.sum(), weights)
    torch.testing.assert_close([weight.grad for weight in weights], list(gradients), atol=1e-4, rtol=1e-6)
