"""LightGBM's trees. Each model has one thread: several wait for each other, so a busy machine would stall them."""

import re
import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from relatrix_models.data.graph import Ids, Mask
from relatrix_models.tables.prediction.sheet import Values

if TYPE_CHECKING:
    from lightgbm import Booster

_UNREAD = re.compile(r"\n(?:tree_sizes|split_gain|leaf_weight|leaf_count|internal_\w+)=.*")  # half of the text
_ALWAYS = {
    "num_threads": 1,
    "verbosity": -1,
    "force_row_wise": True,  # else a timing test chooses, and results may not repeat
    "feature_pre_filter": False,
    "min_data_in_bin": 1,
}


@dataclass(frozen=True, eq=False)
class Trees:
    text: NDArray[np.uint8]  # LightGBM's, deflated

    @cached_property
    def _booster(self) -> "Booster":
        import lightgbm

        return lightgbm.Booster(model_str=zlib.decompress(self.text.tobytes()).decode())

    def scores(self, matrix: Values) -> Values:
        """(rows, outputs), before any link function."""
        return np.asarray(self._booster.predict(matrix, raw_score=True, num_threads=1)).reshape(len(matrix), -1)

    def leaves(self, matrix: Values) -> Ids:
        """(rows, trees)"""
        return np.asarray(self._booster.predict(matrix, pred_leaf=True, num_threads=1)).reshape(len(matrix), -1)


class Boosting:
    """One model that is growing. With the objective ``none`` it learns a number robustly."""

    def __init__(self, matrix: Values, labels: Values, categorical: Mask, parameters: dict[str, Any]) -> None:
        import lightgbm

        parameters = _ALWAYS | parameters
        categories = np.flatnonzero(categorical).tolist()
        self._data = lightgbm.Dataset(matrix, labels, categorical_feature=categories, params=parameters)
        self._booster = lightgbm.Booster(parameters, self._data)
        self._labels, self._robust = labels.astype(np.float32), parameters["objective"] == "none"
        self._splittable = any(self._data.feature_num_bin(column) > 1 for column in range(matrix.shape[1]))

    def watch(self, matrix: Values, labels: Values) -> None:
        self._booster.add_valid(self._data.create_valid(matrix, labels, params=self._data.params), "held out")

    def grow(self, rounds: int) -> None:
        for _ in range(rounds if self._splittable else 0):
            self._booster.update(fobj=self._gradients if self._robust else None)

    def grow_towards(self, wanted: Values) -> None:
        """One tree that fits these values, whatever the trees before it say."""
        if self._splittable:
            self._booster.update(fobj=lambda *_: (-wanted, np.ones(len(wanted))))

    def loss(self) -> float:
        return float(self._booster.eval_valid()[0][2])

    def _gradients(self, predicted: Any, _: Any) -> tuple[Values, Values]:
        """Huber's loss as reweighted squares, with a bend that follows the errors down.

        LightGBM's own has a fixed bend, which is either too wide to be robust or too narrow to converge.
        """
        errors = predicted.astype(np.float32) - self._labels
        sizes = np.abs(errors)
        bend = max(0.7 * float(sizes.mean()), 1e-9)
        weights = bend / np.maximum(sizes, bend)
        return errors * weights, weights

    def finish(self, rounds: int) -> tuple[Trees, Values]:
        """The first rounds' trees, and each column's share of what they gained."""
        text = _UNREAD.sub("", self._booster.model_to_string(num_iteration=rounds).partition("end of trees")[0])
        deflated = zlib.compress(f"{text}end of trees\n".encode(), 1)
        gains = self._booster.feature_importance("gain", rounds) + 1e-12
        return Trees(np.frombuffer(deflated, dtype=np.uint8)), gains / gains.sum()
