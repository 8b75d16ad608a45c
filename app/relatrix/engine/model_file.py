"""A model, comparator or checkpoint as one safetensors file. docs/architecture.md describes the format."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors.numpy

from relatrix.schemas.common import Refusal
from relatrix_models.control import Tensors

FORMAT = 2
_HEADER_ROOM = 40_000_000  # safetensors refuses a header over 100 MB, and escaping can double a value's size
_SPILLED = "metadata."


def encode(tensors: Tensors, metadata: Mapping[str, Any]) -> bytes:
    """Each metadata value is JSON text. One too long for the header becomes a tensor of its UTF-8 bytes."""
    header, room = {"format": str(FORMAT)}, _HEADER_ROOM
    arrays = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    for name, value in metadata.items():
        text = json.dumps(value, ensure_ascii=False)
        encoded = text.encode()
        if len(encoded) <= room:
            header[name], room = text, room - len(encoded)
        else:
            arrays[_SPILLED + name] = np.frombuffer(encoded, dtype=np.uint8)
    return safetensors.numpy.save(arrays, metadata=header)


def decode(data: bytes) -> tuple[Tensors, dict[str, Any]]:
    # The library reads metadata from a path only. A file starts with its JSON header's length, in eight bytes.
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])["__metadata__"]
    metadata = {name: json.loads(text) for name, text in header.items()}
    if (number := metadata.pop("format")) > FORMAT:
        detail = f"This file has format {number}, from a later release. Upgrade Relatrix, or use an earlier version."
        raise Refusal(503, "model_too_new", detail)
    tensors = safetensors.numpy.load(data)
    for name in [name for name in tensors if name.startswith(_SPILLED)]:
        metadata[name.removeprefix(_SPILLED)] = json.loads(tensors.pop(name).tobytes())
    return tensors, metadata
