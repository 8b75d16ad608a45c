"""Whether probabilities mean what they say."""

from typing import Any

import numpy as np

from relatrix_models.data.graph import Floats, Mask

_BINS = 10


def reliability(chances: Floats, labels: Mask, weights: Floats | None = None) -> dict[str, Any]:
    """For each tenth of the probability scale that was used: what was predicted, and how often it was true.

    ``ece``, the expected calibration error, is the mean gap between the two. It is None with no examples.
    """
    weights = np.ones(len(chances), dtype=np.float32) if weights is None else weights
    places = np.minimum(chances * _BINS, _BINS - 1).astype(np.int64)
    total, predicted, observed = (np.bincount(places, weights * values, _BINS) for values in (1, chances, labels))
    return {
        "examples": len(chances),
        "ece": float(np.abs(predicted - observed).sum() / total.sum()) if total.any() else None,
        "bins": [
            {
                "low": place / _BINS,
                "high": (place + 1) / _BINS,
                "count": int(np.count_nonzero(places == place)),
                "predicted": float(predicted[place] / total[place]),
                "observed": float(observed[place] / total[place]),
            }
            for place in np.flatnonzero(total).tolist()
        ],
    }
