"""Distinct things that are alike in nearly all fields: twins, the sizes of a product, or one customer's invoices.

Weights alone would merge them. These rules hold whatever the judge says.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from relatrix_models.data.graph import Doubles, Ids, Mask, unpack
from relatrix_models.matching.records.comparison import EQUAL, UNRELATED, Comparisons, Unit
from relatrix_models.matching.records.fields import BLANK, Field
from relatrix_models.matching.records.weighing import FieldWeights, per_thing

WORTH_CHECKING = 0.15  # the probability that is left to two members of a family

_FEWEST_WORDS_IN_A_NAME = 2.5  # on average
_MOST_STREETS = 0.7  # the share of texts that start with a digit, above which they are addresses

# In duplicates, a given name is taken to be replaced up to so many times as often as the steadiest other field.
_GIVEN_NAME_ALLOWANCE = 10.0
_LEAST_REPLACEMENT_RATE = 0.002
_MOST_CHANCE_OF_AGREEING = 0.1  # in a field with fewer values, a replacement would often go unseen

# Without a text that agrees, a pair needs so many equal values, and this share of those that both have.
_FEWEST_EQUAL_VALUES = 5
_LEAST_SHARE_EQUAL = 0.9
_MOST_CATEGORIES = 15
_FEWEST_DIGITS_OF_A_CODE = 7  # a whole number so long, such as a telephone number, counts as a text

# Seeming duplicates are events if they come in groups, have columns of their own, and have hardly a typo in the rest.
_FEWEST_EVENTS_IN_A_GROUP = 3  # on average
_FEWEST_OWN_COLUMNS = 2
_MOST_AGREEMENT_IN_OWN_COLUMN = 0.3
_MOST_SHARE_WITH_TYPOS = 0.03


def probability_limits(
    fields: Sequence[Field],
    weights: Sequence[FieldWeights],
    compared: Comparisons,
    duplicates: Doubles,
    is_one_table: bool,
) -> Doubles:
    """The highest probability that each pair may have. Each counts as ``duplicates`` pairs of seeming duplicates."""
    limits = np.ones(len(compared.keys))
    limits[_share_too_little(fields, compared, is_one_table)] = WORTH_CHECKING
    main = int(np.argmax([field.importance for field in weights]))
    limits[_are_sisters(fields[main], compared.units[:, main])] = WORTH_CHECKING
    for position, field in enumerate(fields):
        if field.has_sizes_or_colours:
            limits[compared.units[Unit.OTHER_MARKER, position] > 0] = WORTH_CHECKING
        elif field.has_given_names:
            is_replaced = compared.units[Unit.REPLACED_WORD, position] > 0
            share = _share_of_slips(fields, position, compared, duplicates, is_replaced)
            limits[is_replaced] = np.minimum(limits[is_replaced], share)
    return limits


def own_columns_of_events(
    fields: Sequence[Field], compared: Comparisons, probabilities: Doubles, things: Ids
) -> list[int]:
    """If the seeming duplicates are events of one subject: the positions of the fields that tell them apart.

    A machine copies a customer's address to each invoice letter for letter, and each has its own date and total. Where
    no field names a thing, one column of its own is enough, such as the time of a repeated measurement.
    """
    sizes = np.bincount(things)
    if not (sizes > 1).any():
        return []
    duplicates = per_thing(compared.keys, probabilities * (probabilities >= 0.5))
    is_equal = compared.similarity == EQUAL
    is_unequal = compared.similarity < EQUAL
    is_own = is_equal @ duplicates < _MOST_AGREEMENT_IN_OWN_COLUMN * (is_unequal @ duplicates)
    if not any(_can_name(field, is_one_table=True) for field in fields):
        is_like_id = np.array([len(field.texts) == len(field.codes) for field in fields])
        return list(np.flatnonzero(is_own & ~is_like_id))
    if sizes[sizes > 1].mean() < _FEWEST_EVENTS_IN_A_GROUP:
        return []
    is_copied_text = ~is_own & [field.numbers is None for field in fields]
    has_typo = (is_unequal & (compared.units[Unit.ADDED_WORD] == 0))[is_copied_text].any(axis=0)
    is_own &= [not field.is_list for field in fields]
    if is_own.sum() < _FEWEST_OWN_COLUMNS or duplicates @ has_typo > _MOST_SHARE_WITH_TYPOS * duplicates.sum():
        return []
    return list(np.flatnonzero(is_own))


def _are_sisters(field: Field, units: NDArray[np.uint8]) -> Mask:
    """Which pairs of names differ just in a model number, or in a size, a year or the like."""
    has_other_model = (units[Unit.SISTER_CODE] > 0) & (units[Unit.SHARED_CODE] == 0)
    are_sisters = has_other_model | (units[Unit.ONLY_OTHER_MARKER] > 0)
    # A postcode, or the number of a house, is too often mistyped.
    starts_with_digit = np.mean([words[0][0].isdigit() for words in field.sampled_words] or [False])
    return np.asarray(are_sisters & (field.mean_words >= _FEWEST_WORDS_IN_A_NAME and starts_with_digit < _MOST_STREETS))


def _share_too_little(fields: Sequence[Field], compared: Comparisons, is_one_table: bool) -> Mask:
    """Which pairs are alike only in some numbers, categories and codes of a series. Any large table has such pairs."""
    left, right = unpack(compared.keys)
    shares_a_name = np.zeros(len(left), dtype=bool)
    for field, similarity in zip(fields, compared.similarity, strict=True):
        if _can_name(field, is_one_table):
            of_one_series = (field.series[left] == field.series[right]) & (field.series[left] != BLANK)
            shares_a_name |= np.where(of_one_series, similarity == EQUAL, similarity > UNRELATED / 2)
    equal = (compared.similarity == EQUAL).sum(axis=0)
    filled = (compared.similarity <= EQUAL).sum(axis=0)
    is_nearly_a_copy = (equal >= _FEWEST_EQUAL_VALUES) & (equal >= _LEAST_SHARE_EQUAL * filled)
    return np.asarray(~shares_a_name & ~is_nearly_a_copy)


def _can_name(field: Field, is_one_table: bool) -> bool:
    """Whether it is a varied text or a long code. A short code that recurs within a table refers to another table."""
    if field.digit_code_length >= _FEWEST_DIGITS_OF_A_CODE:
        return True
    if field.numbers is not None or (field.digit_code_length and is_one_table):
        return False
    return len(field.texts) > _MOST_CATEGORIES or field.is_varied_text(len(field.codes))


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
            rates.append(others @ (similarity < UNRELATED) / filled)
    rate = max(min(rates, default=0), _LEAST_REPLACEMENT_RATE)
    explained = _GIVEN_NAME_ALLOWANCE * rate * others.sum()
    return float(np.clip(explained / max(duplicates @ is_replaced, 1), WORTH_CHECKING, 1))
