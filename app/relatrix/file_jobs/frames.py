"""Giving results in the library of the caller's frame. pandas and Polars are loaded already if a frame is theirs."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from relatrix.file_jobs.copies import arrow
from relatrix.file_jobs.edits import Edit


class Library(Protocol):
    """What differs between pandas, Polars and Arrow."""

    def edit(self, frame: Any, edits: Mapping[str, Sequence[Edit]]) -> Any:
        """A copy with the frame's index and types. `edits` are by the column's name in the frame."""

    def columns(self, frame: Any) -> dict[str, Any]:
        """The library's own columns, by name. An index is none of them."""

    def take(self, column: Any, rows: NDArray[np.int64]) -> Any: ...

    def build(self, columns: Mapping[str, Any], index: Any = None) -> Any:
        """A frame from columns, each the library's own or an Arrow array."""

    def index(self, frame: Any, rows: NDArray[np.int64] | slice) -> Any:
        """The labels of these rows, in a library that has any."""


def library_of(frame: Any) -> Library:
    """Arrow for anything that is not pandas' or Polars'."""
    for name, library in (("pandas", _Pandas), ("polars", _Polars)):
        module = sys.modules.get(name)
        if module is not None and isinstance(frame, module.DataFrame):
            return library(module)
    return _Arrow()


class _Arrow:
    def edit(self, frame: Any, edits: Mapping[str, Sequence[Edit]]) -> Any:
        table = arrow.edit_table(pa.table(frame), [edit for some in edits.values() for edit in some])
        if isinstance(frame, pa.RecordBatch):
            return pa.record_batch([column.combine_chunks() for column in table.columns], schema=table.schema)
        return table

    def columns(self, frame: Any) -> dict[str, Any]:
        table = pa.table(frame)
        return dict(zip(table.column_names, table.columns, strict=True))

    def take(self, column: Any, rows: NDArray[np.int64]) -> Any:
        return arrow.take(column, rows)

    def build(self, columns: Mapping[str, Any], index: Any = None) -> Any:
        return pa.table(dict(columns))

    def index(self, frame: Any, rows: NDArray[np.int64] | slice) -> None:
        return None


class _Polars:
    def __init__(self, polars: Any) -> None:
        self._polars = polars

    def edit(self, frame: Any, edits: Mapping[str, Sequence[Edit]]) -> Any:
        edited = []
        for name, column_edits in edits.items():
            column = arrow.edit_column(pa.chunked_array([frame[name].to_arrow()]), column_edits)
            if pa.types.is_dictionary(column.type):
                column = column.dictionary_decode()
            edited.append(self._polars.Series(name, column).cast(frame[name].dtype))
        return frame.with_columns(edited)

    def columns(self, frame: Any) -> dict[str, Any]:
        return dict(frame.to_dict())

    def take(self, column: Any, rows: NDArray[np.int64]) -> Any:
        return column.gather(rows)

    def build(self, columns: Mapping[str, Any], index: Any = None) -> Any:
        return self._polars.DataFrame([self._polars.Series(name, column) for name, column in columns.items()])

    def index(self, frame: Any, rows: NDArray[np.int64] | slice) -> None:
        return None


class _Pandas:
    def __init__(self, pandas: Any) -> None:
        self._pandas = pandas

    def edit(self, frame: Any, edits: Mapping[str, Sequence[Edit]]) -> Any:
        copy = frame.copy()
        for position, name in enumerate(frame.columns):
            if str(name) in edits:
                copy.isetitem(position, self._edit_series(frame.iloc[:, position], edits[str(name)]))
        return copy

    def _edit_series(self, series: Any, edits: Sequence[Edit]) -> Any:
        example_lines = sorted({edit.example_line for edit in edits if edit.example_line})
        examples = dict(zip(example_lines, series.iloc[[line - 1 for line in example_lines]], strict=True))
        values = []
        for edit in edits:
            example = examples.get(edit.example_line or 0)
            values.append(example if edit.repeats_example else arrow.value_like(example, edit))
        if isinstance(series.dtype, self._pandas.CategoricalDtype):
            known = {None, *series.cat.categories}
            series = series.cat.add_categories([value for value in dict.fromkeys(values) if value not in known])
        elif series.dtype.kind in "iub" and isinstance(series.dtype, np.dtype) and None in values:
            series = series.convert_dtypes()  # NumPy's integers and truth values have no blank
        edited = series.copy()
        with arrow.must_fit(edits[0]):
            edited.iloc[[edit.line - 1 for edit in edits]] = self._pandas.Series(values, dtype=series.dtype).array
        return edited

    def columns(self, frame: Any) -> dict[str, Any]:
        return {str(name): series for name, series in frame.items()}

    def take(self, column: Any, rows: NDArray[np.int64]) -> Any:
        return column.iloc[rows]

    def build(self, columns: Mapping[str, Any], index: Any = None) -> Any:
        series = {}
        for name, column in columns.items():
            if not isinstance(column, self._pandas.Series):
                series[name] = column.to_pandas()
            else:
                label = column.name if str(column.name) == name else name  # a label need not be a text
                series[label] = column.reset_index(drop=True)
        frame = self._pandas.DataFrame(series)
        return frame if index is None else frame.set_axis(index)

    def index(self, frame: Any, rows: NDArray[np.int64] | slice) -> Any:
        return frame.index[rows]
