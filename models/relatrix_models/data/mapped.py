"""Arrays that are mapped from files, and versions of them that cost only the rows in which they differ."""

import math
import mmap
from tempfile import TemporaryFile
from typing import Any, BinaryIO, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from relatrix_models.data.graph import Ids, no_ids

Array = TypeVar("Array", bound=NDArray[Any])

MAPPING_BYTES = 1 << 22  # as which a mapping counts, so that a cache also bounds the file descriptors that they hold
_SCRATCH_BYTES = 1 << 24  # a smaller array is not worth a file
_NO_ROWS = no_ids()


class _Mapping(mmap.mmap):
    """A file from one array's place to its end. Pages that are written to are copied, and the others stay shared."""

    file: BinaryIO
    start: int  # of the array, in the file
    changed_rows: Ids  # those that may differ from the file's

    @property
    def capacity(self) -> int:
        """The bytes from the array's start to the file's end."""
        return len(self) - self.start % mmap.ALLOCATIONGRANULARITY

    def is_of_same_array(self, other: "_Mapping") -> bool:
        return self.file.name == other.file.name and self.start == other.start


def map_array(file: BinaryIO, start: int, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """The read-only array at byte ``start``. The file must stay open, and must never be rewritten in place."""
    return _map(file, start, shape, dtype, _NO_ROWS, mmap.ACCESS_READ)


def scratch(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """An array to be filled. A large one lies in a temporary file, so that the system can take its memory back."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size < _SCRATCH_BYTES:
        return np.empty(shape, dtype)
    with TemporaryFile() as file:
        for start in range(0, size, _SCRATCH_BYTES):  # writing to a hole on a full disk would kill the process
            file.write(bytes(min(_SCRATCH_BYTES, size - start)))
        file.flush()
        return np.ndarray(shape, dtype, mmap.mmap(file.fileno(), size))


def amended(array: Array, length: int, rows: Ids = _NO_ROWS) -> Array:
    """A copy with ``length`` rows, of which the caller may write to ``rows``, and must write to any new ones.

    A mapped array is copied on write. It grows over whatever follows it in its file, which no other mapping sees.
    """
    shape = (length, *array.shape[1:])
    kept = min(length, len(array))
    origin = array.base
    if not isinstance(origin, _Mapping) or length * array.strides[0] > origin.capacity:
        copy = np.empty(shape, array.dtype)
        copy[:kept] = array[:kept]
        return cast(Array, copy)
    changed_before = origin.changed_rows[origin.changed_rows < kept]
    changed = np.unique(np.concatenate([changed_before, rows, np.arange(kept, length)]))
    copy = _map(origin.file, origin.start, shape, array.dtype, changed, mmap.ACCESS_COPY)
    copy[changed[changed < kept]] = array[changed[changed < kept]]
    return cast(Array, copy)


def padded(array: Array, length: int, rows: Ids = _NO_ROWS) -> Array:
    """As ``amended``, with zeros in the new rows."""
    longer = amended(array, length, rows)
    longer[len(array) :] = 0
    return longer


def recounted(counts: Ids, length: int, more: Ids, fewer: Ids) -> Ids:
    """``counts`` with ``length`` rows, plus one for each id in ``more``, and minus one for each in ``fewer``."""
    later = padded(counts, length, np.append(more, fewer))
    np.add.at(later, more, 1)
    np.subtract.at(later, fewer, 1)
    return later


def differing(array: NDArray[Any], other: NDArray[Any]) -> Ids:
    """The rows of ``array`` that may not be those of ``other``, which has the same type and shape of row."""
    shared = min(len(array), len(other))
    ours = array.base
    theirs = other.base
    if isinstance(ours, _Mapping) and isinstance(theirs, _Mapping) and ours.is_of_same_array(theirs):
        rows = np.union1d(ours.changed_rows, theirs.changed_rows)
    else:
        unequal = _as_bits(array[:shared]) != _as_bits(other[:shared])
        rows = np.flatnonzero(unequal.any(axis=tuple(range(1, array.ndim))))
    return np.concatenate([rows[rows < shared], np.arange(shared, len(array))])


def own_bytes(array: NDArray[Any]) -> int:
    """About what an array adds to this process's own memory."""
    if isinstance(array.base, _Mapping):
        return MAPPING_BYTES + len(array.base.changed_rows) * mmap.PAGESIZE
    return array.nbytes


def _as_bits(array: NDArray[Any]) -> NDArray[Any]:
    """As unsigned integers, so that NaN equals itself."""
    return np.ascontiguousarray(array).view(f"u{array.itemsize}")


def _map(
    file: BinaryIO, start: int, shape: tuple[int, ...], dtype: DTypeLike, changed_rows: Ids, access: int
) -> NDArray[Any]:
    within_page = start % mmap.ALLOCATIONGRANULARITY
    mapping = _Mapping(file.fileno(), 0, access=access, offset=start - within_page)
    mapping.file = file
    mapping.start = start
    mapping.changed_rows = changed_rows
    return np.ndarray(shape, dtype, mapping, within_page)
