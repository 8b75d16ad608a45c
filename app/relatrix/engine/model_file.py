"""A model, comparator, snapshot or checkpoint as one safetensors file. docs/architecture.md describes the format."""

import io
import json
import mmap
import os
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import numpy as np
import safetensors.numpy

from relatrix.schemas.common import Refusal
from relatrix_models.data import map_array
from relatrix_models.fitting import Tensors

FORMAT = 3
_HEADER_ROOM = 40_000_000  # safetensors refuses a header over 100 MB, and escaping can double a value's size
_SPOOLED = 1 << 27  # bytes; in memory, the library would hold the result twice. S3 takes a mapping only in parts.
_SPILLED = "metadata."
_MAPPED_FILE, _MAPPED_TENSOR = 1 << 23, 1 << 18  # bytes; less is read into memory
# Safetensors puts booleans last, by name. These zeros let the tensor before them grow in place; see ``amended``.
_ROOM, _ROOM_SHARE = "~room", 32
_TYPES = {"F": "float", "I": "int", "U": "uint"}

Contents = tuple[Tensors, dict[str, Any]]
Encoded = bytes | mmap.mmap


def encode(tensors: Tensors, metadata: Mapping[str, Any]) -> Encoded:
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
    sizes = [array.nbytes for array in arrays.values()]
    if sum(sizes) >= _MAPPED_FILE:
        arrays[_ROOM] = np.zeros(max(sizes) // _ROOM_SHARE, dtype=bool)
    if sum(sizes) < _SPOOLED:
        return safetensors.numpy.save(arrays, metadata=header)
    with TemporaryDirectory() as folder:
        safetensors.numpy.save_file(arrays, path := Path(folder) / "file", metadata=header)
        with path.open("rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def decode(data: bytes) -> Contents:
    # The library reads metadata from a path only. A file starts with its JSON header's length, in eight bytes.
    metadata = _metadata(json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")]))
    return _contents(safetensors.numpy.load(data), metadata)


def opened(file: BinaryIO) -> Contents:
    """As ``decode``, with the large tensors mapped, which the library does only for PyTorch. It takes over the file."""
    if isinstance(file, io.BytesIO) or os.fstat(file.fileno()).st_size < _MAPPED_FILE:
        with file:
            return decode(file.read())
    header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
    metadata, first, tensors = _metadata(header), file.tell(), {}
    for name, about in header.items():
        (start, end), shape, code = about["data_offsets"], tuple(about["shape"]), about["dtype"]
        dtype = np.dtype(bool if code == "BOOL" else _TYPES[code[0]] + code[1:])
        if end - start >= _MAPPED_TENSOR:
            tensors[name] = map_array(file, first + start, shape, dtype)
        else:
            tensors[name] = np.frombuffer(os.pread(file.fileno(), end - start, first + start), dtype).reshape(shape)
    return _contents(tensors, metadata)


def _metadata(header: dict[str, Any]) -> dict[str, Any]:
    metadata = {name: json.loads(text) for name, text in header.pop("__metadata__").items()}
    if (number := metadata.pop("format")) > FORMAT:
        detail = f"This file has format {number}, from a later release. Upgrade Relatrix, or use an earlier version."
        raise Refusal(503, "model_too_new", detail)
    return metadata


def _contents(tensors: Tensors, metadata: dict[str, Any]) -> Contents:
    tensors.pop(_ROOM, None)
    for name in [name for name in tensors if name.startswith(_SPILLED)]:
        metadata[name.removeprefix(_SPILLED)] = json.loads(tensors.pop(name).tobytes())
    return tensors, metadata
