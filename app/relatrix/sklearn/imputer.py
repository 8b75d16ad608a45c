"""Filling each blank of `X` from the other cells of its row."""

from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags

from relatrix.sklearn.column_codec import find_empty, read_table
from relatrix.sklearn.estimator import TableEstimator, split_columns

# By a column's position: which of its cells are blank, and their new values.
Fills = dict[int, tuple[NDArray[np.bool_], pa.Array]]


class Imputer(OneToOneFeatureMixin, TransformerMixin, TableEstimator):  # type: ignore[misc]
    """Fills every blank with its likeliest value, however unsure that is. `relatrix.fill` leaves unsure blanks alone.

    `fit` learns the columns that have blanks. Any other is learned from the same rows when it first has one.
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """`X` is a pandas, Polars or Arrow table, or an array. `y` is ignored."""
        self._table = self._fit_table(self._check(X, is_fitting=True))
        with_blanks = [column.name for column in self._table.columns if column.is_blank.any()]
        self._predictors = self._fit_predictors(self._table, with_blanks)
        return self

    def transform(self, X: Any) -> Any:
        """A copy of `X` with no blanks. A frame keeps its library, index and types."""
        X = self._check(X, is_fitting=False)
        columns = split_columns(X)
        table = read_table(self._codecs, columns)
        fills: Fills = {}
        for position, (codec, column) in enumerate(zip(self._codecs, columns, strict=True)):
            is_blank = find_empty(column.array())
            if not is_blank.any():
                continue
            if not self._table[codec.name].is_blank.all():
                if codec.name not in self._predictors:
                    self._predictors.update(self._fit_predictors(self._table, [codec.name]))
                prediction = self._predictors[codec.name].predict_new(table.take(np.flatnonzero(is_blank)))
                fills[position] = (is_blank, codec.write(prediction))
            elif codec.kind == "number":  # with nothing to learn from, as scikit-learn's ``keep_empty_features`` does
                fills[position] = (is_blank, pa.array(np.zeros(is_blank.sum())))

        if isinstance(X, np.ndarray):
            return _fill_array(X, fills)
        if hasattr(X, "isetitem"):
            return _fill_pandas(X, fills)
        if isinstance(X, pa.Table | pa.RecordBatch):
            return _fill_arrow(pa.table(X), fills)
        return type(X)(_fill_arrow(X.to_arrow(), fills))


def _fill_array(array: NDArray[Any], fills: Fills) -> NDArray[Any]:
    filled = array.astype(object) if array.dtype.kind == "U" else array.copy()  # a new text may be longer than any
    for position, (is_blank, values) in fills.items():
        filled[is_blank, position] = values.to_pylist()
    return filled


def _fill_pandas(frame: Any, fills: Fills) -> Any:
    filled = frame.copy()
    for position, (is_blank, values) in fills.items():
        dtype = frame.dtypes.iloc[position]
        cells = frame.iloc[:, position].astype(object)
        cells[is_blank] = (_to_durations(values) if dtype.kind == "m" else values).to_pylist()
        if dtype.name == "category":
            dtype = frame.iloc[:, position].cat.add_categories(sorted({*cells[is_blank]} - {*dtype.categories})).dtype
        elif is_blank.all():  # then its type says nothing, and may not hold the values
            dtype = cells.infer_objects().dtype
        filled.isetitem(position, cells.astype(dtype))
    return filled


def _fill_arrow(table: pa.Table, fills: Fills) -> pa.Table:
    for position, (is_blank, values) in fills.items():
        old = table.column(position).combine_chunks()
        if pa.types.is_duration(old.type):
            values = _to_durations(values).cast(old.type, safe=False)
        if is_blank.all():  # then its type says nothing, and may not hold the values
            filled = values
        else:
            plain = old.dictionary_decode() if pa.types.is_dictionary(old.type) else old
            sources = np.where(is_blank, len(old) + is_blank.cumsum() - 1, np.arange(len(old)))
            filled = pa.concat_arrays([plain, values.cast(plain.type, safe=False)]).take(sources).cast(old.type)
        table = table.set_column(position, table.field(position).with_type(filled.type), filled)
    return table


def _to_durations(seconds: pa.Array) -> pa.Array:
    """A duration is read, and so predicted, as its seconds."""
    return pa.array((seconds.to_numpy() * 1e6).round().astype("timedelta64[us]"))
