"""Arrays that are mapped from files, and versions of them that cost only the rows in which they differ."""

import math
import mmap
from tempfile import TemporaryFile
from typing import Any, BinaryIO, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from relatrix_models.data.graph import Ids

Array = TypeVar("Array", bound=NDArray[Any])

MAPPING_BYTES = 1 << 22  # as which a mapping counts, so that a cache also bounds the file descriptors that they hold
_SCRATCH_BYTES = 1 << 24
_NO_ROWS: Ids = np.empty(0, dtype=np.int64)


class _Mapping(mmap.mmap):
    """A file from one array's place to its end. Pages that are written to are copied, and the others stay shared."""

    file: BinaryIO
    start: int  # of the array, in the file
    changed: Ids  # the rows that may differ from the file's


def mapped(file: BinaryIO, start: int, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Read-only. The file must stay open, and must never be rewritten in place."""
    return _map(file, start, shape, dtype, _NO_ROWS, mmap.ACCESS_READ)


def scratch(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """To be filled. A large one lies in a temporary file, so that the system can take its memory back."""
    if (size := math.prod(shape) * np.dtype(dtype).itemsize) < _SCRATCH_BYTES:
        return np.empty(shape, dtype)
    with TemporaryFile() as file:
        for start in range(0, size, _SCRATCH_BYTES):  # writing to a hole on a full disk would kill the process
            file.write(bytes(min(_SCRATCH_BYTES, size - start)))
        file.flush()
        return np.ndarray(shape, dtype, mmap.mmap(file.fileno(), size))


def amended(array: Array, length: int, rows: Ids = _NO_ROWS) -> Array:
    """A copy with ``length`` rows, of which the caller may write to ``rows``, and must write to any new ones.

    A mapped array grows over whatever follows it in its file, which no other mapping sees.
    """
    origin, shape, kept = array.base, (length, *array.shape[1:]), min(length, len(array))
    copy: Any
    if isinstance(origin, _Mapping) and origin.start % mmap.ALLOCATIONGRANULARITY + length * array.strides[0] <= len(
        origin
    ):
        changed = np.unique(np.concatenate([origin.changed[origin.changed < kept], rows, np.arange(kept, length)]))
        copy = _map(origin.file, origin.start, shape, array.dtype, changed, mmap.ACCESS_COPY)
        copy[changed[changed < kept]] = array[changed[changed < kept]]
    else:
        copy = np.empty(shape, array.dtype)
        copy[:kept] = array[:kept]
    return copy  # type: ignore[no-any-return]


def padded(array: Array, length: int, rows: Ids = _NO_ROWS) -> Array:
    """As ``amended``, with zeros in the new rows."""
    longer = amended(array, length, rows)
    longer[len(array) :] = 0
    return longer


def recounted(counts: Ids, length: int, more: Ids, fewer: Ids) -> Ids:
    """With one more for each id in ``more``, and one less for each in ``fewer``."""
    later = padded(counts, length, np.append(more, fewer))
    np.add.at(later, more, 1)
    np.subtract.at(later, fewer, 1)
    return later


def differing(array: NDArray[Any], other: NDArray[Any]) -> Ids:
    """The rows of ``array`` that may not be those of ``other``, which has the same type and shape of row."""
    ours, theirs, kept = array.base, other.base, min(len(array), len(other))
    if isinstance(ours, _Mapping) and isinstance(theirs, _Mapping) and _place(ours) == _place(theirs):
        rows = np.union1d(ours.changed, theirs.changed)
    else:
        left, right = (np.ascontiguousarray(one[:kept]).view(f"u{one.itemsize}") for one in (array, other))
        rows = np.flatnonzero((left != right).any(axis=tuple(range(1, array.ndim))))
    return np.concatenate([rows[rows < kept], np.arange(kept, len(array))])


def own_bytes(array: NDArray[Any]) -> int:
    """About what it adds to this process's own memory."""
    return MAPPING_BYTES + len(array.base.changed) * mmap.PAGESIZE if isinstance(array.base, _Mapping) else array.nbytes


def _place(mapping: _Mapping) -> tuple[str, int]:
    return mapping.file.name, mapping.start


def _map(
    file: BinaryIO, start: int, shape: tuple[int, ...], dtype: DTypeLike, changed: Ids, access: int
) -> NDArray[Any]:
    within = start % mmap.ALLOCATIONGRANULARITY
    mapping = _Mapping(file.fileno(), 0, access=access, offset=start - within)
    mapping.file, mapping.start, mapping.changed = file, start, changed
    return np.ndarray(shape, dtype, mapping, within)
