"""Rows that are equal in every field, or but for one typo: one thing entered twice, unless chance explains it."""

from collections.abc import Sequence

import numpy as np

from relatrix_models.data.graph import Doubles, Floats, Ids, unpack
from relatrix_models.matching.records.comparison import EQUAL, Comparisons, Unit
from relatrix_models.matching.records.fields import Field, group_equal_records

SUREST_COPY = 0.999
_FEWEST_COPIES = 0.002  # for each row, as far as the prior goes
_SHARE_UNSEEN = 0.5
_MARGIN = 2.0  # the estimate of chance copies misses some dependence among the columns, so it is doubled

_FEWEST_EQUAL_FIELDS = 3
_LEAST_SIMILARITY_OF_TYPO = 0.6
_DOUBT_OF_WEIGHTS = 3.0  # in nats: few things have a duplicate, and fields repeat each other
_SUREST_RETYPED = 2.5  # in log-odds


def copy_probabilities(fields: Sequence[Field], sizes: Ids) -> Doubles:
    """For each distinct record, which stands for ``sizes`` equal rows: the probability that they are one thing.

    A record with a name or a code is copied by chance only if it is otherwise nearly blank. Among numbers and
    categories, chance is judged by the records that miss being equal by one field.
    """
    count = len(sizes)
    expected = _MARGIN * _expected_chance_copies(fields, sizes)
    explained = (1 - np.exp(-expected)).sum()
    copied = np.count_nonzero(sizes > 1)
    rate = max(copied - explained, 0) / count + _FEWEST_COPIES
    probabilities = np.minimum(rate / (rate + expected), SUREST_COPY)
    return np.where(np.any([field.is_filled for field in fields], axis=0), probabilities, 0)


def probabilities_as_copies(fields: Sequence[Field], keys: Ids) -> Doubles:
    """For each pair of records: as ``copy_probabilities`` if the two are equal in every field, and otherwise 0."""
    groups = group_equal_records(fields)
    _, first_records, sizes = np.unique(groups, return_index=True, return_counts=True)
    of_groups = copy_probabilities([field.take(first_records) for field in fields], sizes)
    left, right = (groups[records] for records in unpack(keys))
    return np.where(left == right, of_groups[left], 0)


def least_log_odds_of_retyped(fields: Sequence[Field], compared: Comparisons, by_weights: Floats) -> Doubles:
    """For each pair that is equal but for a typo in one name, the least that its log-odds may be. Otherwise −∞.

    ``by_weights`` has each pair's match weight, less what it takes to single out one thing. This floor lets EM start
    where duplicates are few and every value is common, as in a register of people.
    """
    is_equal = compared.similarity == EQUAL
    is_unequal = compared.similarity < EQUAL
    is_typo = is_unequal & (compared.similarity >= _LEAST_SIMILARITY_OF_TYPO)
    is_typo &= ~compared.units[Unit.REPLACED_WORD :].any(axis=0)
    is_typo[[field.numbers is not None or not field.is_name for field in fields]] = False
    is_retyped = is_typo.any(axis=0) & (is_unequal.sum(axis=0) == 1) & (is_equal.sum(axis=0) >= _FEWEST_EQUAL_FIELDS)
    return np.where(is_retyped, np.minimum(by_weights - _DOUBT_OF_WEIGHTS, _SUREST_RETYPED), -np.inf)


def _expected_chance_copies(fields: Sequence[Field], sizes: Ids) -> Doubles:
    """For each distinct record, how many other things would equal it by chance."""
    count = len(sizes)
    rng = np.random.default_rng(0)
    hashes = [rng.integers(1 << 62, size=len(field.texts) + 1)[field.codes] for field in fields]
    whole = np.sum(hashes, axis=0)

    if_independent = np.full(count, float(count))
    by_near_misses = np.zeros(count)
    has_name = np.zeros(count, dtype=bool)
    for field, own_hashes in zip(fields, hashes, strict=True):
        holders = np.bincount(field.codes + 1)[field.codes + 1]
        is_name = field.is_filled & field.is_varied_text(count)
        has_name |= is_name
        shares = (holders - np.where(is_name, 1, 0.5)) / count
        if_independent *= shares
        _, rest, rest_counts = np.unique(whole - own_hashes, return_inverse=True, return_counts=True)
        by_near_misses = np.maximum(by_near_misses, (rest_counts[rest] - 1) * shares / (1 - shares))
    # Copies that chance explains show that the columns are tied in ways that neither estimate sees in rarer rows.
    expected = np.maximum(if_independent, by_near_misses)
    unseen = _SHARE_UNSEEN * np.sum(1 - np.exp(-expected[sizes > 1])) / count
    return np.where(has_name, if_independent, expected + unseen)
