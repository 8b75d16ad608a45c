import numpy as np
import torch

from relatrix_models.comparators.network import Network


def test_learning_agrees_with_a_plain_softmax_and_torchs_optimizer():
    random = np.random.default_rng(0)
    inputs, fused = random.normal(size=(9, 4)).astype(np.float32), random.random((9, 2), dtype=np.float32)
    labels, network = random.random(9) < 0.5, Network.random(4, 3, 2, random)
    weights = [torch.tensor(weight, requires_grad=True) for weight in vars(network).values()]
    hidden, hidden_bias, output, direct, bias = weights
    adam = torch.optim.Adam(weights, lr=0.05)
    for _ in range(5):
        adam.zero_grad()
        logits = (torch.tensor(inputs) @ hidden + hidden_bias).relu() @ output + torch.tensor(fused) @ direct + bias
        decay = 0.1 / 2 * (hidden.square().sum() + output.square().sum())
        (torch.nn.functional.cross_entropy(logits, torch.tensor(labels).long()) + decay).backward()
        adam.step()

    network.learn(inputs, fused, labels, [(np.arange(9), 0.05)] * 5, decay=0.1)
    for ours, theirs in zip(vars(network).values(), weights, strict=True):
        np.testing.assert_allclose(ours, theirs.detach().numpy(), atol=1e-5)
