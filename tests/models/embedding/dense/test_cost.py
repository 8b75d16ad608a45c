from collections import Counter
from math import exp, log

import numpy as np
import pytest
import torch

from relatrix_models.data.graph import Graph
from relatrix_models.embedding.dense import cost as cost_module
from relatrix_models.embedding.dense.choice import Settings
from relatrix_models.embedding.dense.cost import Cost

ORDINARY = [(0, 0, 1), (1, 0, 2), (2, 0, 2), (0, 1, 1), (0, 1, 3), (3, 1, 0)]
HIGHER = [(0, 2, 1), (1, 2, 1), (3, 3, 0)]
SLOTS = np.array([[False, False], [False, False], [True, True], [False, True]])
SEEN = np.array([[True] * 6, [True, False, True, True, False, True]])


def test_cost_and_gradient_worked_out_on_paper():
    # With A = 1, B = 2 and R = 3, R·A is at squared distances 4 and 1, so the wrong answer has the chance p.
    cost = Cost(Graph.plain(np.array([[0, 0, 1]])), Settings(1, 1), np.array([[True]]), torch.float64)
    value, gradient = cost(torch.tensor([[1.0, 2.0, 3.0]], dtype=torch.float64))
    p = 1 / (1 + exp(3))
    assert value.item() == pytest.approx(log(1 + exp(-3)) + 0.01 * (1 + 4 + 9))
    assert gradient[0].tolist() == pytest.approx([-2 * p + 0.02, -2 * p + 0.04, -2 * p + 0.06])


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
        decayed = matrices.square().sum() - (0.8 * matrices[:2].square().sum() if settings.sharing else 0)
        nuclear = ((torch.linalg.svdvals(matrices[:2].flatten(1)) ** 2 + 0.01).sqrt() - 0.1).sum()
        total = total + share * (settings.regularization * decayed + settings.sharing * nuclear)
    for start, relation, end in graph.higher_order.tolist():
        source = links[start] if SLOTS[relation, 0] else entities[start]
        total = total + (links[relation] @ source - links[end]).square().sum()
    return total


@pytest.mark.parametrize("logits_at_once", [16, 10_000])
@pytest.mark.parametrize(
    "settings",
    [
        Settings(),
        Settings(3, 1, vectors=True),
        Settings(2, 2, backward_share=0.3, distance=False),
        Settings(3, 3, backward_share=0.3, exactness=0.7, sharing=0.4),
        Settings(4, 2, backward_share=0.3, exactness=0.7, sharing=0.4),
    ],
)
def test_agrees_with_autograd_on_the_plain_formula(settings, logits_at_once, monkeypatch):
    monkeypatch.setattr(cost_module, "LOGITS_AT_ONCE", logits_at_once)
    graph = Graph(4, 4, np.array(ORDINARY + (HIGHER if settings.columns == settings.matrix_size else [])), SLOTS)
    cost = Cost(graph, settings, SEEN, torch.float64)
    weights = torch.tensor(np.random.default_rng(0).normal(size=(2, cost.layout.width)))
    cost.tighten(weights, 1.0)
    values, gradient = cost(weights)

    weights.requires_grad_()
    restarts = zip(SEEN.tolist(), *cost.layout.split(weights), strict=True)
    expected = torch.stack([plain_cost(graph, settings, *restart) for restart in restarts])
    expected.sum().backward()
    torch.testing.assert_close(values, expected.detach())
    torch.testing.assert_close(gradient, weights.grad)
