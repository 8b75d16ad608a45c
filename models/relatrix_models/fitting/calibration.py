"""Measuring whether probabilities mean what they say. To correct them, fit ``regression.fit_logistic`` on log odds."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_BIN_COUNT = 10


def measure_reliability(
    probabilities: NDArray[Any], labels: NDArray[np.bool_], weights: NDArray[Any] | None = None
) -> dict[str, Any]:
    """A reliability table, as JSON: for each tenth of the scale that was used, the mean prediction and the true share.

    ``ece``, the expected calibration error, is the mean gap between the two. It is None with no examples.
    """
    if weights is None:
        weights = np.ones(len(probabilities), dtype=np.float32)
    bins = np.minimum(probabilities * _BIN_COUNT, _BIN_COUNT - 1).astype(np.int64)
    total = np.bincount(bins, weights, _BIN_COUNT)
    predicted = np.bincount(bins, weights * probabilities, _BIN_COUNT)
    observed = np.bincount(bins, weights * labels, _BIN_COUNT)
    return {
        "examples": len(probabilities),
        "ece": float(np.abs(predicted - observed).sum() / total.sum()) if total.any() else None,
        "bins": [
            {
                "low": used / _BIN_COUNT,
                "high": (used + 1) / _BIN_COUNT,
                "count": int(np.count_nonzero(bins == used)),
                "predicted": float(predicted[used] / total[used]),
                "observed": float(observed[used] / total[used]),
            }
            for used in np.flatnonzero(total).tolist()
        ],
    }
