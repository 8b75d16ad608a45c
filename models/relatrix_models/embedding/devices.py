"""Where PyTorch computes, and in which precision."""

import torch

from relatrix_models.errors import Unsupported

# In a matrix with fewer weights, the large products are too small a part of a step to repay the conversions.
_LEAST_WIDTH_FOR_BFLOAT16 = 32


def pick_device(name: str) -> torch.device:
    """The device for ``auto``, ``cpu`` or ``cuda``. Raises ``Unsupported`` if CUDA is asked for and absent."""
    if name == "cuda" and not torch.cuda.is_available():
        raise Unsupported("device is 'cuda', but PyTorch finds no CUDA device on the worker. Use 'auto' or 'cpu'.")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def pick_precision(device: torch.device, score: str | None, width: int) -> torch.dtype:
    """The type for products of queries with all candidates, where a matrix has ``width`` weights.

    It is bfloat16 on a processor that has instructions for that. A distance would lose too much to its rounding.
    """
    if device.type != "cpu" or score == "distance" or width < _LEAST_WIDTH_FOR_BFLOAT16:
        return torch.float32
    capabilities = torch.cpu.get_capabilities()
    has_bfloat16 = capabilities.get("amx_bf16") or capabilities.get("avx512_bf16")
    return torch.bfloat16 if has_bfloat16 else torch.float32
