"""Ridge regression with a linear and a Gaussian kernel. It learns the smooth relations that trees can only step along.

A category is learned as one indicator for each class. The Gaussian part uses a sample of the rows as centres (Nyström).
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from relatrix_models.data.graph import Ids, Mask
from relatrix_models.tables.prediction.scale import Scale
from relatrix_models.tables.prediction.sheet import Values, ones

_MOST_LEVELS, _MOST_INPUTS = 24, 160
_PENALTIES = 10.0 ** np.arange(-5, 2.6, 0.5)
_ROWS_TO_JUDGE = 600
_IMPUTING_STEPS = 6


@dataclass(frozen=True)
class Shape:
    sharpness: float = 0.3  # the Gaussian's, where two random rows are at a squared distance of 2
    focus: float = 0.5  # an input's weight is its importance to the trees, to this power


@dataclass(frozen=True, eq=False)
class Encoding:
    """Columns as centred inputs with no blanks."""

    columns: Ids
    levels: Values  # the level that an input indicates, or NaN for a number
    scale: Scale
    mean: Values
    precision: Values  # the inverse of the inputs' covariance

    @classmethod
    def fit(cls, matrix: Values, categorical: Mask, importance: Values) -> "Encoding":
        inputs: list[tuple[int, float]] = []
        for column in np.argsort(-importance, kind="stable").tolist():
            values = matrix[np.isfinite(matrix[:, column]), column]
            if categorical[column]:
                inputs += [(column, level) for level in np.unique(values)[:_MOST_LEVELS].tolist()]
            elif len(values):
                inputs.append((column, np.nan))
        columns, levels = np.array(inputs[:_MOST_INPUTS]).reshape(-1, 2).T
        columns = columns.astype(np.int64)
        raw = cls(columns, levels, Scale.fit(matrix[:, columns]), np.zeros(len(columns)), np.empty(0))._scaled(matrix)
        mean = np.nanmean(raw, axis=0)
        filled = np.nan_to_num(raw - mean)
        covariance = filled.T @ filled / len(filled) + 0.01 * np.eye(len(columns))
        return cls(columns, levels, Scale.fit(matrix[:, columns]), mean, np.linalg.inv(covariance).astype(np.float32))

    def _scaled(self, matrix: Values) -> Values:
        values = matrix[:, self.columns]
        numbers = self.scale.apply(values).clip(self.scale.low, self.scale.high)
        return np.where(np.isnan(self.levels) | np.isnan(values), numbers, values == self.levels) - self.mean

    def apply(self, matrix: Values) -> Values:
        """A blank gets its mean given the row's other inputs, by a few steps of conjugate gradients."""
        inputs = self._scaled(matrix)
        if len(rows := np.flatnonzero(np.isnan(inputs).any(axis=1))):
            blank, filled = np.isnan(inputs[rows]), np.nan_to_num(inputs[rows])
            direction = residual = -(filled @ self.precision) * blank
            for _ in range(_IMPUTING_STEPS):
                pushed, size = (direction @ self.precision) * blank, _dots(residual, residual)
                step = size / (_dots(direction, pushed) + 1e-12)
                filled, residual = filled + step * direction, residual - step * pushed
                direction = residual + _dots(residual, residual) / (size + 1e-12) * direction
            inputs[rows] = filled
        return inputs


@dataclass(frozen=True, eq=False)
class Kernel:
    encoding: Encoding
    weights: Values  # of the inputs
    centres: Values
    coefficients: Values  # (centres + inputs + 1, outputs)

    def scores(self, matrix: Values) -> Values:
        return _basis(self.encoding.apply(matrix) * self.weights, self.centres) @ self.coefficients


class KernelFitting:
    """Rows come in random order. ``classes`` is 0 for a number."""

    def __init__(self, matrix: Values, labels: Values, classes: int, categorical: Mask, importance: Values) -> None:
        self._encoding = Encoding.fit(matrix, categorical, importance)
        self._inputs, self._classes = self._encoding.apply(matrix), classes
        self._importance = importance[self._encoding.columns] + 0.02 / len(importance)
        rows = np.arange(len(labels))
        self._wanted = ones(rows, labels.astype(int), (len(rows), classes)) if classes else csr_array(labels[:, None])

    def best_shape(self, centres: int) -> Shape:
        losses: dict[Shape, float] = {}

        def best(*shapes: Shape) -> Shape:
            losses.update({shape: self.fit(shape, centres, passes=1)[1] for shape in shapes})
            return min(losses, key=losses.__getitem__)

        shape = best(Shape(0.1), Shape(0.5))
        shape = best(Shape(0.02 if shape.sharpness < 0.3 else 2.0))
        return best(replace(shape, focus=1.0), replace(shape, focus=0.15))

    def fit(self, shape: Shape, centres: int, passes: int = 2) -> tuple[Kernel, float]:
        """The model and its leave-one-out loss. A number's second pass gives less weight to rows that fit badly."""
        shares = self._importance**shape.focus
        weights = np.sqrt(shape.sharpness * shares / (shares @ self._inputs.var(axis=0) + 1e-12))
        inputs = self._inputs * weights
        chosen = inputs[:centres].astype(np.float32)
        basis = _basis(inputs, chosen)
        whitening = np.eye(basis.shape[1])
        among = basis[: len(chosen), : len(chosen)] + 1e-4 * np.eye(len(chosen))
        whitening[: len(chosen), : len(chosen)] = np.linalg.inv(np.linalg.cholesky(among)).T
        whitening[len(chosen) :] *= 1 / np.sqrt(shape.sharpness)
        whitening[-1, -1] = 100  # the intercept is all but free
        trust = np.ones(len(basis))
        for _ in range(1 if self._classes else passes):
            coefficients, loss = self._ridge(basis, whitening, trust)
            if not self._classes:
                errors = np.abs(basis @ coefficients - self._wanted.toarray())[:, 0]
                trust = 1 / np.maximum(errors / (1.2 * loss + 1e-9), 1)
        return Kernel(self._encoding, weights, chosen, coefficients.astype(np.float32)), loss

    def _ridge(self, basis: Values, whitening: Values, trust: Values) -> tuple[Values, float]:
        weighted = basis * np.sqrt(trust)[:, None]
        values, vectors = np.linalg.eigh(whitening.T @ (weighted.T @ weighted) @ whitening)
        rotation = whitening @ vectors
        moments = rotation.T @ (self._wanted.multiply(trust[:, None]).T @ basis).T
        # The last rows, since a centre fits itself better than it would a new row.
        judged, wanted = basis[-_ROWS_TO_JUDGE:] @ rotation, self._wanted[-_ROWS_TO_JUDGE:].toarray()
        squares, losses = np.square(judged) * trust[-_ROWS_TO_JUDGE:, None], []
        for penalty in _PENALTIES:
            shrink = 1 / (values.clip(min=0) + penalty)
            errors = (judged @ (moments * shrink[:, None]) - wanted) / (1 - squares @ shrink).clip(min=1e-9)[:, None]
            losses.append(float(np.mean(np.square(errors) if self._classes else np.abs(errors))))
        shrink = 1 / (values.clip(min=0) + _PENALTIES[np.argmin(losses)])
        return rotation @ (moments * shrink[:, None]), min(losses)


def _basis(inputs: Values, centres: Values) -> Values:
    centres = centres.astype(np.float64)
    exponents = 2 * inputs @ centres.T - _dots(inputs, inputs) - _dots(centres, centres).T
    return np.column_stack([np.exp(exponents), inputs, np.ones(len(inputs))])


def _dots(left: Values, right: Values) -> Values:
    dots: Values = np.einsum("nd,nd->n", left, right)[:, None]
    return dots
