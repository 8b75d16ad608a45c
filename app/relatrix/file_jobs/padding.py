"""Trimming stray spaces around a cell's text. The learners never see them, since every cell is trimmed when read."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from relatrix.file_jobs.sheets import SheetColumn
from relatrix_models.tables import Change

_PROBABILITY = 0.99


def find_stray_padding(column: SheetColumn, min_probability: float) -> Iterator[Change]:
    """Only where most cells with that text have none: `Boston ` beside `Boston` splits one value in two."""
    if column.untrimmed is None or column.spelling.kind in ("number", "date") or min_probability > _PROBABILITY:
        return
    encoded = pc.dictionary_encode(column.cells.texts, null_encoding="encode")
    codes = encoded.indices.to_numpy()
    is_padded = column.untrimmed.is_valid().to_numpy(zero_copy_only=False)
    padded_counts = np.bincount(codes, is_padded)
    plain_counts = np.bincount(codes, ~is_padded)
    for row in np.flatnonzero(is_padded & (plain_counts > np.maximum(padded_counts, 1))[codes]).tolist():
        if text := column.cells.texts[row].as_py():
            reason = f"It has stray spaces around it: {plain_counts[codes[row]]:,.0f} other rows have it without"
            yield Change(row, column.name, text, reason, _PROBABILITY)
