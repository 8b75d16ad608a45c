"""Which column of one source says the same as which of another, judged by their values in likely pairs."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from relatrix_models.data.graph import Mask
from relatrix_models.matching.records import index
from relatrix_models.matching.records.fields import Field, Records, most_telling

_TRIED, _SAMPLE = 2000, 300  # records, and the best of their pairs
_LEAST_COSINE = 0.2
_SAME_NAME = 0.3  # added to the cosine of a column with its namesake


def aligned(records: Records, second: Mask) -> list[Field]:
    """The fields that both sources have. The first source's records come first."""
    own = records.own_fields
    sides = [most_telling([field for field in own if field.present[side].any()]) for side in (~second, second)]
    if not all(sides):
        return []
    asking, among = sorted((np.flatnonzero(~second), np.flatnonzero(second)), key=len)
    vectors = index.profiles(records, list(dict.fromkeys(sides[0] + sides[1])))
    *ends, overlaps = index.nearest(vectors, asking[:: len(asking) // _TRIED + 1], among, 1)
    left, right = np.sort(ends, axis=0)[:, np.argsort(-overlaps, kind="stable")[:_SAMPLE]]

    def likeness(one: Field, other: Field) -> float:
        both = one.present[left] & other.present[right]
        # A column that is seldom filled must not take the partner of one that always is.
        cosine = records.cosines(one, other, left, right).sum() / (np.sqrt(both.sum() * len(both)) + 1e-9)
        return float(cosine) + _SAME_NAME * (one.sources == other.sources)

    scores = np.array([[likeness(one, other) for other in sides[1]] for one in sides[0]])
    scores[scores < _LEAST_COSINE] = 0
    chosen = zip(*linear_sum_assignment(scores, maximize=True), strict=True)
    return [_joined(sides[0][row], sides[1][column], second) for row, column in chosen if scores[row, column]]


def _joined(one: Field, other: Field, second: Mask) -> Field:
    if one.sources == other.sources:
        return one
    measures = (
        None if one.measures is None or other.measures is None else np.where(second, other.measures, one.measures)
    )
    codes = np.where(second, other.codes, one.codes)
    return Field(
        (one.sources[0], other.sources[0]),
        codes,
        measures,
        one.is_label or other.is_label,
        one.is_link or other.is_link,
    )
