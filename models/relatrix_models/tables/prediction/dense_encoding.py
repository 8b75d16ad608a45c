"""Turning a feature matrix into inputs for a kernel: categories one-hot, numbers scaled, and blanks imputed."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from relatrix_models.data.graph import Doubles, Ids, Mask
from relatrix_models.tables.prediction.scaling import RobustScale

# A kernel's cost grows with the square of its inputs.
_MAX_LEVELS = 24
_MAX_INPUTS = 160
_COVARIANCE_RIDGE = 0.01  # keeps the covariance invertible, though a category's indicators sum to 1
_IMPUTATION_STEPS = 6  # stored predictors were calibrated with so many


@dataclass(frozen=True, eq=False)
class DenseEncoding:
    """Each field has an entry for each input."""

    columns: Ids  # of the feature matrix
    levels: Doubles  # the level that the input indicates, or NaN for a number
    scale: RobustScale
    mean: Doubles
    precision: NDArray[np.float32]  # (inputs, inputs): the inverse of their covariance

    @classmethod
    def fit(cls, matrix: Doubles, is_categorical: Mask, importance: Doubles) -> "DenseEncoding":
        """The most important columns come first. The matrix needs some value that is not blank."""
        columns = []
        levels: list[float] = []
        for column in np.argsort(-importance, kind="stable").tolist():
            values = matrix[~np.isnan(matrix[:, column]), column]
            if len(values):
                own_levels = np.unique(values)[:_MAX_LEVELS].tolist() if is_categorical[column] else [np.nan]
                columns += [column] * len(own_levels)
                levels += own_levels
        kept = np.array(columns[:_MAX_INPUTS])
        scale = RobustScale.fit(matrix[:, kept])
        uncentred = cls(kept, np.array(levels[:_MAX_INPUTS]), scale, np.zeros(len(kept)), np.empty(0, np.float32))

        inputs = uncentred._encode(matrix)
        mean = np.nanmean(inputs, axis=0)
        centred = np.where(np.isnan(inputs), 0, inputs - mean)
        covariance = centred.T @ centred / len(centred) + _COVARIANCE_RIDGE * np.eye(len(kept))
        return replace(uncentred, mean=mean, precision=np.linalg.inv(covariance).astype(np.float32))

    def transform(self, matrix: Doubles) -> Doubles:
        """(rows, inputs), centred and with no blanks."""
        inputs = self._encode(matrix)
        incomplete = np.flatnonzero(np.isnan(inputs).any(axis=1))
        if len(incomplete):
            inputs[incomplete] = self._impute(inputs[incomplete])
        return inputs

    def _encode(self, matrix: Doubles) -> Doubles:
        values = matrix[:, self.columns]
        numbers = self.scale.winsorize(self.scale.transform(values))
        is_number_or_blank = np.isnan(self.levels) | np.isnan(values)
        return np.where(is_number_or_blank, numbers, values == self.levels) - self.mean

    def _impute(self, inputs: Doubles) -> Doubles:
        """A blank gets its Gaussian conditional mean given the row's other inputs, by conjugate gradients."""
        is_blank = np.isnan(inputs)
        precision = self.precision.astype(np.float64)
        filled = np.where(is_blank, 0, inputs)
        residual = -(filled @ precision) * is_blank
        direction = residual
        residual_norm = np.vecdot(residual, residual)[:, None]
        for _ in range(_IMPUTATION_STEPS):
            curvature = (direction @ precision) * is_blank
            step = residual_norm / (np.vecdot(direction, curvature)[:, None] + 1e-12)
            filled = filled + step * direction
            residual = residual - step * curvature
            previous_norm = residual_norm
            residual_norm = np.vecdot(residual, residual)[:, None]
            direction = residual + residual_norm / (previous_norm + 1e-12) * direction
        return filled
