"""A column of a table that is to be written, in the forms that the formats need."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relatrix.ingest.tables import numbers


@dataclass(frozen=True, eq=False)
class OutputColumn:
    """One column in several forms. All its arrays have an item for each row."""

    name: str
    texts: pa.Array  # what a text format shows. Null is an empty cell.
    plain: pa.Array  # the number, ISO date or truth value behind each text, as text. Null where it is only a text.
    array: pa.Array | pa.ChunkedArray  # the whole column in one type, for Parquet and for frames
    is_value: pa.Array  # true for a number or a date, however it is spelled: its minus sign starts no formula
    notes: pa.Array | None = None  # a workbook marks each cell that has one

    @classmethod
    def from_array(cls, name: str, array: pa.Array) -> "OutputColumn":
        """A column that shows its values as Arrow writes them."""
        texts = array.cast(pa.string())
        if array.type != pa.string():
            return cls(name, texts, texts, array, texts.is_valid())
        are_numbers = pc.match_substring_regex(texts, numbers.PLAIN).fill_null(False)
        return cls(name, texts, pa.nulls(len(array), pa.string()), array, are_numbers)

    @classmethod
    def from_values(cls, name: str, values: Any, value_type: pa.DataType) -> "OutputColumn":
        """A column of these values in this type. None and NaN are empty cells."""
        return cls.from_array(name, pa.array(values, value_type, from_pandas=True))

    def take(self, rows: NDArray[np.int64]) -> "OutputColumn":
        """A column of only these rows."""
        return self._select(lambda array: array.take(rows))

    def __getitem__(self, rows: slice) -> "OutputColumn":
        return self._select(lambda array: array[rows])

    def _select(self, rows_of: Callable[[pa.Array], pa.Array]) -> "OutputColumn":
        notes = None if self.notes is None else rows_of(self.notes)
        texts, plain, array, is_value = map(rows_of, (self.texts, self.plain, self.array, self.is_value))
        return OutputColumn(self.name, texts, plain, array, is_value, notes)

    def __len__(self) -> int:
        return len(self.texts)


def join_texts(*parts: pa.Array | str) -> pa.Array:
    """The parts joined, row by row. Null where any part is."""
    return pc.binary_join_element_wise(*parts, "")
