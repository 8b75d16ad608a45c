"""Ridge regression with a linear and a Gaussian kernel. It learns the smooth relations that trees can only step along.

The Gaussian part uses a sample of the rows as its centres (the Nyström method). A category is learned as one
indicator for each class. scikit-learn has these pieces, but importing it takes longer than a small table's whole fit.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from relatrix_models.data.graph import Doubles, Mask
from relatrix_models.tables.prediction.dense_encoding import DenseEncoding
from relatrix_models.tables.prediction.target import Target

_LOGIT_SCALE = 5  # brings the scores for classes, from 0 to 1, near the trees' log probabilities
_L2_PENALTIES = 10.0 ** np.arange(-5, 2.6, 0.5)
_JITTER = 1e-4  # keeps the centres' kernel matrix invertible where rows repeat
_INTERCEPT_PENALTY = 1e-4  # all but free
_IMPORTANCE_FLOOR = 0.02  # shared among the columns, so that one which the trees did not use still counts
_HUBER_THRESHOLD = 1.2  # of the mean absolute error
# Tuning needs only to rank the choices, so it fits smaller models.
_TUNING_CENTRES = 200
_TUNING_ROWS = 1500
_TUNING_VALIDATION_ROWS = 800


@dataclass(frozen=True, eq=False)
class KernelRidge:
    encoding: DenseEncoding
    input_weights: Doubles
    centres: NDArray[np.float32]
    coefficients: NDArray[np.float32]  # (centres + inputs + 1, outputs)

    def predict(self, matrix: Doubles, target: Target) -> Doubles:
        """(rows, classes) of logits, or (rows, 1) of scaled values."""
        inputs = self.encoding.transform(matrix) * self.input_weights
        scores = _expand(inputs, self.centres) @ self.coefficients
        return scores if target.scale else scores * _LOGIT_SCALE


@dataclass(frozen=True)
class KernelSettings:
    gamma: float  # of the Gaussian, where two random rows are at a squared distance of 2
    importance_power: float = 0.5  # an input's weight in distances is its importance to the trees, to this power


class KernelRidgeTrainer:
    def __init__(
        self, matrix: Doubles, labels: Doubles, target: Target, is_categorical: Mask, importance: Doubles
    ) -> None:
        """The rows must be in random order. ``importance`` has each column's share."""
        self._is_number = target.scale is not None
        self._encoding = DenseEncoding.fit(matrix, is_categorical, importance)
        self._inputs = self._encoding.transform(matrix)
        self._variances = self._inputs.var(axis=0)
        self._importance = importance[self._encoding.columns] + _IMPORTANCE_FLOOR / len(importance)
        if self._is_number:
            self._outputs = target.winsorize(labels)[:, None]
        else:
            self._outputs = np.eye(len(target.prior))[labels.astype(np.int64)]

    def tune(self, centre_count: int) -> tuple[KernelSettings, float]:
        """The settings and the L2 penalty with the least leave-one-out loss, found by a short coordinate search."""
        results: dict[KernelSettings, tuple[float, float]] = {}

        def best_after(*candidates: KernelSettings) -> KernelSettings:
            for candidate in candidates:
                results[candidate] = self._leave_one_out(candidate, min(centre_count, _TUNING_CENTRES))
            return min(results, key=lambda settings: results[settings][0])

        best = best_after(KernelSettings(0.1), KernelSettings(0.5))
        best = best_after(KernelSettings(0.02 if best.gamma == 0.1 else 2.0))
        best = best_after(replace(best, importance_power=1.0), replace(best, importance_power=0.15))
        return best, results[best][1]

    def fit(self, settings: KernelSettings, l2_penalty: float, centre_count: int) -> KernelRidge:
        """For a number, a second pass gives less weight to the rows that fit badly, as Huber's loss would."""
        input_weights = self._weigh_inputs(settings)
        inputs = self._inputs * input_weights
        centres = inputs[:centre_count].astype(np.float32)
        basis = _expand(inputs, centres)
        system = basis.T @ basis + l2_penalty * _penalty_matrix(basis, len(centres), settings)
        moments = basis.T @ self._outputs
        coefficients = np.linalg.solve(system, moments)

        if self._is_number:
            errors = np.abs(basis @ coefficients - self._outputs)[:, 0]
            threshold = _HUBER_THRESHOLD * errors.mean() + 1e-9
            outliers = np.flatnonzero(errors > threshold)
            root_of_lost_weight = np.sqrt(1 - threshold / errors[outliers])[:, None]
            lost = basis[outliers] * root_of_lost_weight
            lost_moments = lost.T @ (self._outputs[outliers] * root_of_lost_weight)
            coefficients = np.linalg.solve(system - lost.T @ lost, moments - lost_moments)
        return KernelRidge(self._encoding, input_weights, centres, coefficients.astype(np.float32))

    def _weigh_inputs(self, settings: KernelSettings) -> Doubles:
        shares = self._importance**settings.importance_power
        return np.asarray(np.sqrt(settings.gamma * shares / (shares @ self._variances + 1e-12)))

    def _leave_one_out(self, settings: KernelSettings, centre_count: int) -> tuple[float, float]:
        """The least loss, and the L2 penalty that gives it. One eigendecomposition serves every penalty."""
        inputs = self._inputs[:_TUNING_ROWS] * self._weigh_inputs(settings)
        outputs = self._outputs[:_TUNING_ROWS]
        centres = inputs[:centre_count].astype(np.float32)
        basis = _expand(inputs, centres)
        whitening = np.linalg.inv(np.linalg.cholesky(_penalty_matrix(basis, len(centres), settings))).T
        eigenvalues, eigenvectors = np.linalg.eigh(whitening.T @ (basis.T @ basis) @ whitening)
        rotation = whitening @ eigenvectors
        moments = rotation.T @ (basis.T @ outputs)

        # The last rows, since a centre fits itself better than it would a new row.
        rotated = basis[-_TUNING_VALIDATION_ROWS:] @ rotation
        squares = np.square(rotated)
        losses = []
        for l2_penalty in _L2_PENALTIES:
            shrinkage = 1 / (np.maximum(eigenvalues, 0) + l2_penalty)
            residuals = rotated @ (moments * shrinkage[:, None]) - outputs[-_TUNING_VALIDATION_ROWS:]
            leverages = squares @ shrinkage
            errors = residuals / np.maximum(1 - leverages, 1e-9)[:, None]
            losses.append(float(np.mean(np.abs(errors) if self._is_number else np.square(errors))))
        return min(losses), float(_L2_PENALTIES[np.argmin(losses)])


def _expand(inputs: Doubles, centres: NDArray[np.float32]) -> Doubles:
    """(rows, centres + inputs + 1): the Gaussian kernel with each centre, the inputs themselves, and an intercept."""
    points = centres.astype(np.float64)
    exponents = inputs @ (2 * points.T)
    exponents -= np.vecdot(inputs, inputs)[:, None]
    exponents -= np.vecdot(points, points)
    return np.concatenate([np.exp(exponents, out=exponents), inputs, np.ones((len(inputs), 1))], axis=1)


def _penalty_matrix(basis: Doubles, centre_count: int, settings: KernelSettings) -> Doubles:
    """The quadratic form that gives a fit's squared norm from its coefficients. The first rows are the centres."""
    penalties = np.diag(np.full(basis.shape[1], settings.gamma))
    penalties[:centre_count, :centre_count] = basis[:centre_count, :centre_count] + _JITTER * np.eye(centre_count)
    penalties[-1, -1] = _INTERCEPT_PENALTY
    return penalties
