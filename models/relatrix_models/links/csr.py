"""Reading rows of a SciPy CSR matrix without building a new one, which would cost a single question too much."""

import numpy as np
from scipy import sparse

from relatrix_models.data.graph import Ids, spans


def row_entries(matrix: sparse.csr_array, rows: Ids, most: int | None = None) -> tuple[Ids, Ids]:
    """The stored entries of some rows, or the first ``most`` of each.

    Gives two arrays: each entry's position in ``rows``, and its position in ``matrix.indices`` and ``matrix.data``.
    """
    starts = matrix.indptr[rows].astype(np.int64)
    sizes = matrix.indptr[rows + 1] - starts
    return spans(starts, sizes if most is None else np.minimum(sizes, most))
