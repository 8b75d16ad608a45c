import torch

from relatrix_models.fitting import optimizer


def test_the_fused_step_gets_every_tensor_on_the_weights_device(monkeypatch):
    """The meta device stands in for a GPU, whose kernel reads the step counters where the weights are."""
    devices, real_step = set(), optimizer.adam

    def step(**given):
        devices.update(tensor.device.type for part in given.values() if isinstance(part, list) for tensor in part)
        real_step(**given)

    monkeypatch.setattr(optimizer, "adam", step)
    weight = torch.zeros(3, device="meta")
    adam = optimizer.Adam([weight])
    weight.sum().backward()
    adam.step(0.1)
    assert devices == {"meta"}
    assert weight.grad is None
