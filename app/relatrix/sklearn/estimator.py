"""What the three estimators share: their parameters, and checking and reading `X`."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from relatrix.ingest.sources.arrow_cells import simplify
from relatrix.ingest.sources.frames import FrameColumn, frame_columns, is_frame
from relatrix.schemas.common import Refusal
from relatrix.sklearn.column_codec import fit_codecs, read_table
from relatrix_models.data import Database, Table
from relatrix_models.fitting import Control, Deadline
from relatrix_models.tables.prediction import TablePredictor, fit_predictors

_SEEDS = 2**31 - 1


class TableEstimator(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self, *, max_seconds: float | None = None, random_state: int | np.random.RandomState | None = 0
    ) -> None:
        """`max_seconds` limits the fit. Without it, the same data and `random_state` give the same model."""
        self.max_seconds = max_seconds
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags

    def _check(self, X: Any, *, is_fitting: bool) -> Any:
        """`X` as a frame or a NumPy array. Fitting records its columns, and any later `X` must have the same."""
        if not is_fitting:
            check_is_fitted(self)
        if not is_frame(X):
            if isinstance(X, list) and np.array(X).dtype.kind == "U":
                X = np.array(X, dtype=object)  # so that the numbers beside its texts stay numbers
            return validate_data(self, X, reset=is_fitting, dtype=None, ensure_all_finite=False)
        if 0 in X.shape:
            raise ValueError(f"X needs at least one row and one column, but its shape is {X.shape}.")
        return validate_data(self, X, reset=is_fitting, skip_check_array=True)

    def _fit_table(self, X: Any) -> Table:
        """Learn how each column of a checked `X` is to be read, and read it."""
        if self.max_seconds is not None and not self.max_seconds > 0:
            raise ValueError(f"max_seconds must be None or more than 0, not {self.max_seconds!r}.")
        columns = split_columns(X)
        self._seed = int(check_random_state(self.random_state).randint(_SEEDS))
        self._codecs = fit_codecs(columns)
        self.feature_kinds_ = [codec.kind for codec in self._codecs]
        return read_table(self._codecs, columns)

    def _read_table(self, X: Any) -> Table:
        """Check and read an `X` that is to be predicted."""
        columns = split_columns(self._check(X, is_fitting=False))
        return read_table(self._codecs, columns)

    def _fit_predictors(self, table: Table, names: Sequence[str]) -> dict[str, TablePredictor]:
        control = Control(deadline=Deadline.after(self.max_seconds))
        return fit_predictors(Database((table,)), table.name, names, seed=self._seed, control=control)


def split_columns(X: Any) -> list[FrameColumn]:
    """The columns of a frame or of a NumPy array. A pandas index is none of them."""
    if not is_frame(X):
        return [_to_frame_column(str(position), cells) for position, cells in enumerate(X.T)]
    try:
        return frame_columns(X.reset_index(drop=True) if hasattr(X, "reset_index") else X)
    except Refusal as refusal:
        raise ValueError(refusal.problem.detail) from None


def _to_frame_column(name: str, cells: NDArray[Any]) -> FrameColumn:
    """Objects of several types are read as texts."""
    with suppress(pa.ArrowException):
        return FrameColumn(name, simplify(pa.array(cells, from_pandas=True)))
    return FrameColumn(name, [None if isinstance(cell, float) and np.isnan(cell) else cell for cell in cells])
