"""A table as the learners see it: rows by position, columns of numbers or codes, and links to other tables' rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from relatrix_models.data.attributes import Kind

NO_ROW = -1
_MILLISECONDS_A_DAY = 86_400_000


@dataclass(frozen=True, eq=False)
class Column:
    """One value for each row: a number, a date as days since 1970, or a position in ``levels``. NaN is a blank."""

    name: str
    kind: Kind
    values: NDArray[np.float64]
    levels: tuple[str, ...] = ()  # the distinct values of a category or a text, sorted
    # Each cell as it was typed, null where it was empty. `N/A`, or `2x` among numbers, is here and NaN in ``values``.
    written: pa.Array | None = None

    @classmethod
    def from_numbers(cls, name: str, numbers: ArrayLike, kind: Kind = "number") -> "Column":
        return cls(name, kind, np.asarray(numbers, dtype=np.float64))

    @classmethod
    def from_texts(cls, name: str, texts: pa.Array | Sequence[str | None], kind: Kind = "category") -> "Column":
        """None is a blank."""
        cells = pa.array(texts, pa.string())
        levels = pc.unique(cells).drop_null().sort()
        codes = pc.index_in(cells, levels).cast(pa.float64()).to_numpy(zero_copy_only=False)
        return cls(name, kind, codes, tuple(levels.to_pylist()))

    @cached_property
    def is_blank(self) -> NDArray[np.bool_]:
        return np.isnan(self.values)

    @cached_property
    def texts(self) -> pa.Array:
        """Each cell as it was typed, if that is known, and otherwise its value in plain form."""
        if self.written is not None:
            return self.written
        values = pa.array(self.values, from_pandas=True)
        if self.kind == "number":
            return values.cast(pa.string())
        if self.kind == "date":
            moments = pc.round(pc.multiply(values, _MILLISECONDS_A_DAY)).cast(pa.int64()).cast(pa.timestamp("ms"))
            return pc.replace_substring_regex(moments.cast(pa.string()), r"( 00:00:00)?\.000$", "")
        return pa.array(self.levels, pa.string()).take(values.cast(pa.int64()))

    def take(self, rows: NDArray[np.int64]) -> "Column":
        """These rows, in this order. The levels stay, also those that no row has any more."""
        written = None if self.written is None else self.written.take(rows)
        return replace(self, values=self.values[rows], written=written)


@dataclass(frozen=True, eq=False)
class ForeignKey:
    """For each row, the position of the row of ``target`` that it refers to, or NO_ROW."""

    name: str
    target: str
    rows: NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Table:
    """``key``, ``label`` and ``time`` are names of columns. A table need have none of them."""

    name: str
    columns: tuple[Column, ...]  # in the user's order, at least one
    key: str | None = None  # its values name the rows, and say nothing else of them
    label: str | None = None  # what a person knows a row by
    time: str | None = None  # when a row happened
    foreign_keys: tuple[ForeignKey, ...] = ()

    def __len__(self) -> int:
        return len(self.columns[0].values)

    def __getitem__(self, name: str) -> Column:
        return self._by_name[name]

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    def take(self, rows: NDArray[np.int64]) -> "Table":
        """These rows, in this order. Foreign keys still count the rows of their whole targets."""
        return replace(
            self,
            columns=tuple(column.take(rows) for column in self.columns),
            foreign_keys=tuple(replace(key, rows=key.rows[rows]) for key in self.foreign_keys),
        )
