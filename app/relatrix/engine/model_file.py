"""A model, comparator, snapshot or checkpoint as one safetensors file. docs/architecture.md describes the format.

Such a file is the length of its JSON header in eight bytes, that header, and then the arrays.
"""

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
_LENGTH_BYTES = 8
_HEADER_ROOM = 40_000_000  # safetensors refuses a header over 100 MB, and escaping can double a value's size
_SPILLED_PREFIX = "metadata."  # of a tensor that holds a value too long for the header
_SPOOLED_BYTES = 1 << 27  # a larger file is built on disk, since in memory the library would hold it twice
_MAPPED_FILE = 1 << 23  # bytes; a smaller file is read into memory
_MAPPED_TENSOR = 1 << 18  # bytes; so is a smaller tensor of a mapped file
# Safetensors puts booleans last, by name. These zeros let the mapped tensor before them grow in place.
_PADDING = "~room"
_PADDING_DIVISOR = 32  # of the largest tensor's size
_NUMPY_TYPES = {"F": "float", "I": "int", "U": "uint"}  # by the first letter of a type such as "F32"

Contents = tuple[Tensors, dict[str, Any]]  # the arrays and the metadata
Encoded = bytes | mmap.mmap


def encode(tensors: Tensors, metadata: Mapping[str, Any]) -> Encoded:
    """The file's bytes. Each metadata value is stored as JSON text, in a tensor if it is too long for the header."""
    arrays = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    header = {"format": str(FORMAT)}
    room = _HEADER_ROOM
    for name, value in metadata.items():
        text = json.dumps(value, ensure_ascii=False)
        encoded = text.encode()
        if len(encoded) <= room:
            header[name] = text
            room -= len(encoded)
        else:
            arrays[_SPILLED_PREFIX + name] = np.frombuffer(encoded, dtype=np.uint8)

    sizes = [array.nbytes for array in arrays.values()]
    if sum(sizes) >= _MAPPED_FILE:
        arrays[_PADDING] = np.zeros(max(sizes) // _PADDING_DIVISOR, dtype=bool)
    if sum(sizes) < _SPOOLED_BYTES:
        return safetensors.numpy.save(arrays, metadata=header)
    with TemporaryDirectory() as folder:
        path = Path(folder) / "file"
        safetensors.numpy.save_file(arrays, path, metadata=header)
        with path.open("rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)  # S3 takes a mapping only in parts


def decode(data: bytes) -> Contents:
    """The arrays and the metadata in a file's bytes. Refuses a format from a later release."""
    # The library reads metadata from a path only.
    header_length = int.from_bytes(data[:_LENGTH_BYTES], "little")
    header = json.loads(data[_LENGTH_BYTES : _LENGTH_BYTES + header_length])
    metadata = _pop_metadata(header)
    return _restore_contents(safetensors.numpy.load(data), metadata)


def opened(file: BinaryIO) -> Contents:
    """As ``decode``, with the large tensors mapped, which the library does only for PyTorch. It takes over the file."""
    if isinstance(file, io.BytesIO) or os.fstat(file.fileno()).st_size < _MAPPED_FILE:
        with file:
            return decode(file.read())
    header_length = int.from_bytes(file.read(_LENGTH_BYTES), "little")
    header = json.loads(file.read(header_length))
    metadata = _pop_metadata(header)
    data_start = file.tell()
    tensors = {}
    for name, entry in header.items():
        start, end = entry["data_offsets"]
        shape = tuple(entry["shape"])
        code = entry["dtype"]
        dtype = np.dtype(bool if code == "BOOL" else _NUMPY_TYPES[code[0]] + code[1:])
        if end - start >= _MAPPED_TENSOR:
            tensors[name] = map_array(file, data_start + start, shape, dtype)
        else:
            data = os.pread(file.fileno(), end - start, data_start + start)
            tensors[name] = np.frombuffer(data, dtype).reshape(shape)
    return _restore_contents(tensors, metadata)


def _pop_metadata(header: dict[str, Any]) -> dict[str, Any]:
    """Take the metadata out of a header, which leaves an entry for each tensor."""
    metadata = {name: json.loads(text) for name, text in header.pop("__metadata__").items()}
    number = metadata.pop("format")
    if number > FORMAT:
        detail = f"This file has format {number}, from a later release. Upgrade Relatrix, or use an earlier version."
        raise Refusal(503, "model_too_new", detail)
    return metadata


def _restore_contents(tensors: Tensors, metadata: dict[str, Any]) -> Contents:
    """Drop the padding, and move the values that were spilled into tensors back to the metadata."""
    tensors.pop(_PADDING, None)
    spilled = [name for name in tensors if name.startswith(_SPILLED_PREFIX)]
    for name in spilled:
        metadata[name.removeprefix(_SPILLED_PREFIX)] = json.loads(tensors.pop(name).tobytes())
    return tensors, metadata
