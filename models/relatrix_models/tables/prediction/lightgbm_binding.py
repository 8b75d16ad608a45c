"""The few calls of LightGBM's C API that training and predicting need.

``import lightgbm`` also imports scikit-learn and pandas, which takes two seconds: longer than learning a small table.
So only the package's shared library is loaded. See https://lightgbm.readthedocs.io/en/latest/C-API.html.
"""

import ctypes
import runpy
import threading
import weakref
from collections.abc import Mapping
from ctypes import byref, c_int, c_int64, c_void_p
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relatrix_models.data.graph import Doubles, Ids, Mask

Parameters = Mapping[str, str | int | float | bool]

# Constants of the C API.
_FLOAT32 = 0
_FLOAT64 = 1
_ROW_MAJOR = 1
_PREDICT_RAW_SCORE = 1
_PREDICT_LEAF_INDEX = 2
_PREDICT_CONTRIBUTIONS = 3
_IMPORTANCE_BY_GAIN = 1
_ALL_ROUNDS = -1
_TRAINING_DATA = 0
_VALIDATION_DATA = 1

_COMMON_PARAMETERS: Parameters = {
    "num_threads": 1,  # its threads wait for each other at every split, so a busy machine would stall them
    "verbosity": -1,
    "force_row_wise": True,  # otherwise a timing test chooses, and results may not repeat
    "feature_pre_filter": False,
    "min_data_in_bin": 1,
}
_TEXT_BYTES_GUESS = 2**24  # a model's text is written a second time if it is longer


@cache
def _library() -> ctypes.CDLL:
    """Loaded by LightGBM's own ``libpath`` module, which is run without the rest of its package."""
    package = find_spec("lightgbm")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("No module named 'lightgbm'")
    library: ctypes.CDLL = runpy.run_path(str(Path(package.origin).with_name("libpath.py")))["_LIB"]
    library.LGBM_GetLastError.restype = ctypes.c_char_p
    return library


class _QuietThread(threading.local):
    """LightGBM prints to standard output, and keeps its verbosity for each thread.

    A booster may be grown by another thread than the one that gave it its parameters, so each thread sets that itself.
    """

    def __init__(self) -> None:
        _library().LGBM_GetSampleCount(1, b"verbosity=-1", byref(c_int()))  # any call that reads parameters will do
        self.library = _library()


_quiet_thread = cache(_QuietThread)


def _call(function: str, *arguments: object) -> None:
    if getattr(_quiet_thread().library, function)(*arguments) != 0:
        raise RuntimeError(f"{function}: {_library().LGBM_GetLastError().decode()}")


def _pointer(array: NDArray[Any]) -> c_void_p:
    """The array must be contiguous, and stay referenced until the call has returned."""
    return c_void_p(array.ctypes.data)


def _spell(parameters: Parameters) -> bytes:
    return " ".join(f"{name}={value}" for name, value in {**_COMMON_PARAMETERS, **parameters}.items()).encode()


class BinnedDataset:
    """Examples with their values sorted into bins. Several boosters can learn from one."""

    def __init__(
        self,
        matrix: Doubles,
        labels: Doubles,
        is_categorical: Mask,
        max_bins: int,
        reference: "BinnedDataset | None" = None,
    ) -> None:
        """A validation set takes its bins from ``reference``, the training set."""
        self.row_count, self.column_count = matrix.shape
        self.labels = labels.astype(np.float32)
        self.handle = c_void_p()
        parameters: dict[str, str | int] = {"max_bin": max_bins}
        if is_categorical.any():
            parameters["categorical_feature"] = ",".join(map(str, np.flatnonzero(is_categorical)))
        matrix = np.ascontiguousarray(matrix, dtype=np.float64)
        data = (_pointer(matrix), _FLOAT64, *matrix.shape, _ROW_MAJOR)
        bins_from = reference.handle if reference else None
        _call("LGBM_DatasetCreateFromMat", *data, _spell(parameters), bins_from, byref(self.handle))
        weakref.finalize(self, _call, "LGBM_DatasetFree", self.handle).atexit = False
        _call("LGBM_DatasetSetField", self.handle, b"label", _pointer(self.labels), self.row_count, _FLOAT32)

    def set_offsets(self, offsets: Doubles) -> None:
        """Each example's raw score before any tree. Predictions for other rows do not include it."""
        offsets = np.ascontiguousarray(offsets, dtype=np.float64)
        _call("LGBM_DatasetSetField", self.handle, b"init_score", _pointer(offsets), self.row_count, _FLOAT64)

    def set_weights(self, weights: Doubles) -> None:
        """How much each example counts in the loss."""
        singles = weights.astype(np.float32)
        _call("LGBM_DatasetSetField", self.handle, b"weight", _pointer(singles), self.row_count, _FLOAT32)

    def can_be_split(self) -> bool:
        """Whether some column has more than one bin. LightGBM refuses a custom loss otherwise."""
        bin_count = c_int()
        for column in range(self.column_count):
            _call("LGBM_DatasetGetFeatureNumBin", self.handle, column, byref(bin_count))
            if bin_count.value > 1:
                return True
        return False


class Booster:
    """Trees that are being grown, or that were loaded from their text."""

    def __init__(self, handle: c_void_p, datasets: tuple[BinnedDataset, ...] = ()) -> None:
        self._handle = handle
        self._datasets = datasets  # LightGBM does not own them
        weakref.finalize(self, _call, "LGBM_BoosterFree", handle).atexit = False
        self._output_count = self._get_integer("LGBM_BoosterGetNumClasses")
        self._column_count = self._get_integer("LGBM_BoosterGetNumFeature")

    @classmethod
    def create(cls, train: BinnedDataset, parameters: Parameters, validation: BinnedDataset | None = None) -> "Booster":
        handle = c_void_p()
        _call("LGBM_BoosterCreate", train.handle, _spell({"metric": "none", **parameters}), byref(handle))
        if validation is None:
            return cls(handle, (train,))
        _call("LGBM_BoosterAddValidData", handle, validation.handle)
        return cls(handle, (train, validation))

    @classmethod
    def from_text(cls, text: bytes) -> "Booster":
        handle = c_void_p()
        _call("LGBM_BoosterLoadModelFromString", text, byref(c_int()), byref(handle))
        return cls(handle)

    def to_text(self, rounds: int = _ALL_ROUNDS) -> bytes:
        """The trees of the first so many rounds, in LightGBM's model format."""
        length = c_int64(_TEXT_BYTES_GUESS)
        buffer = np.empty(0, dtype=np.uint8)
        while len(buffer) < length.value:
            buffer = np.empty(length.value, dtype=np.uint8)
            result = (c_int64(len(buffer)), byref(length), _pointer(buffer))
            _call("LGBM_BoosterSaveModelToString", self._handle, 0, rounds, _IMPORTANCE_BY_GAIN, *result)
        return buffer[: length.value - 1].tobytes()

    def grow(self) -> None:
        """Add one round of trees, by the objective in the parameters."""
        _call("LGBM_BoosterUpdateOneIter", self._handle, byref(c_int()))

    def grow_by_gradients(self, gradients: NDArray[Any], hessians: NDArray[Any]) -> None:
        """Add one tree, given the loss's derivatives for each training example. The objective must be ``none``."""
        gradients = np.ascontiguousarray(gradients, dtype=np.float32)
        hessians = np.ascontiguousarray(hessians, dtype=np.float32)
        _call("LGBM_BoosterUpdateOneIterCustom", self._handle, _pointer(gradients), _pointer(hessians), byref(c_int()))

    def training_predictions(self) -> Doubles:
        """(examples, outputs) so far. They are probabilities if the objective is a classification."""
        return self._dataset_predictions(_TRAINING_DATA)

    def validation_predictions(self) -> Doubles:
        """As ``training_predictions``, for the validation set."""
        return self._dataset_predictions(_VALIDATION_DATA)

    def raw_scores(self, matrix: Doubles) -> Doubles:
        """(rows, outputs), before any link function."""
        return self._predict(matrix, _PREDICT_RAW_SCORE, self._output_count)

    def leaf_indices(self, matrix: Doubles) -> Ids:
        """(rows, trees): the leaf that each row reaches in each tree."""
        tree_count = self._get_integer("LGBM_BoosterNumberOfTotalModel")
        return self._predict(matrix, _PREDICT_LEAF_INDEX, tree_count).astype(np.int64)

    def contributions(self, matrix: Doubles) -> Doubles:
        """(rows, columns): how far each value moves its row's raw score, as SHAP values. For a single output."""
        return self._predict(matrix, _PREDICT_CONTRIBUTIONS, self._column_count + 1)[:, :-1]

    def gains(self, rounds: int = _ALL_ROUNDS) -> Doubles:
        """For each column, how much its splits lowered the loss in the first so many rounds."""
        gains = np.zeros(self._column_count)
        _call("LGBM_BoosterFeatureImportance", self._handle, rounds, _IMPORTANCE_BY_GAIN, _pointer(gains))
        return gains

    def _get_integer(self, function: str) -> int:
        value = c_int()
        _call(function, self._handle, byref(value))
        return value.value

    def _dataset_predictions(self, dataset: int) -> Doubles:
        predictions = np.empty((self._output_count, self._datasets[dataset].row_count))
        _call("LGBM_BoosterGetPredict", self._handle, dataset, byref(c_int64()), _pointer(predictions))
        return predictions.T

    def _predict(self, matrix: Doubles, kind: int, width: int) -> Doubles:
        matrix = np.ascontiguousarray(matrix, dtype=np.float64)
        found = np.zeros((len(matrix), width))
        if found.size:
            data = (_pointer(matrix), _FLOAT64, *matrix.shape, _ROW_MAJOR)
            options = (kind, 0, _ALL_ROUNDS, b"num_threads=1")
            _call("LGBM_BoosterPredictForMat", self._handle, *data, *options, byref(c_int64()), _pointer(found))
        return found
