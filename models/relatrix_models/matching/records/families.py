"""Distinct things that are alike in all but one field: twins, or the sizes of a product.

Weights alone would merge them, since everything else agrees.
"""

from collections.abc import Sequence

import numpy as np

from relatrix_models.data.graph import Doubles, Mask
from relatrix_models.matching.records.comparison import EQUAL, Comparisons, Unit
from relatrix_models.matching.records.fields import Field

WORTH_CHECKING = 0.15  # the probability that is left to two members of a family

# In duplicates, a given name is taken to be replaced up to so many times as often as the steadiest other field.
_GIVEN_NAME_ALLOWANCE = 10.0
_LEAST_REPLACEMENT_RATE = 0.002
_UNRELATED = 0.5  # the similarity below which a value was replaced, and not mistyped
_MOST_CHANCE_OF_AGREEING = 0.1  # in a field with fewer values, a replacement would often go unseen


def probability_limits(fields: Sequence[Field], compared: Comparisons, duplicates: Doubles) -> Doubles:
    """The highest probability that each pair may have. Each counts as ``duplicates`` pairs of seeming duplicates."""
    limits = np.ones(len(compared.keys))
    for position, field in enumerate(fields):
        if field.has_sizes_or_colours:
            limits[compared.units[Unit.OTHER_MARKER, position] > 0] = WORTH_CHECKING
        elif field.has_given_names:
            is_replaced = compared.units[Unit.REPLACED_WORD, position] > 0
            share = _share_of_slips(fields, position, compared, duplicates, is_replaced)
            limits[is_replaced] = np.minimum(limits[is_replaced], share)
    return limits


def _share_of_slips(
    fields: Sequence[Field], position: int, compared: Comparisons, duplicates: Doubles, is_replaced: Mask
) -> float:
    """Of the seeming duplicates whose given name at ``position`` is replaced, the share that slips can explain.

    What gives twins away is that this one field differs far more often than any other does.
    """
    others = duplicates * ~is_replaced
    rates = []
    for other, (field, similarity) in enumerate(zip(fields, compared.similarity, strict=True)):
        filled = others @ (similarity <= EQUAL)
        if other != position and field.chance_of_agreeing < _MOST_CHANCE_OF_AGREEING and 2 * filled > others.sum():
            rates.append(others @ (similarity < _UNRELATED) / filled)
    rate = max(min(rates, default=0), _LEAST_REPLACEMENT_RATE)
    explained = _GIVEN_NAME_ALLOWANCE * rate * others.sum()
    return float(np.clip(explained / max(duplicates @ is_replaced, 1), WORTH_CHECKING, 1))
