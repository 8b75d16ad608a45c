"""Counting the values of one column within the groups of rows that another column makes."""

from dataclasses import dataclass

import numpy as np

from relatrix_models.tables.constraints.constraint import Floats, Ints

BLANK = -1  # the code of a blank cell


def encode(values: Floats) -> Ints:
    """Codes from 0, equal where the values are, and in their order. NaN becomes BLANK."""
    codes = np.full(len(values), BLANK)
    known = ~np.isnan(values)
    codes[known] = np.unique(values[known], return_inverse=True)[1]
    return codes


def combine(first: Ints, second: Ints) -> Ints:
    """One code for each distinct pair of codes, or BLANK where either is."""
    pairs = first * (second.max(initial=0) + 1.0) + second
    return encode(np.where((first == BLANK) | (second == BLANK), np.nan, pairs))


def count_codes(codes: Ints) -> Ints:
    """How many rows have each code."""
    return np.bincount(codes[codes != BLANK], minlength=1)


def sample_rows(row_count: int, most: int) -> Ints:
    """All rows, or always the same random ones, in ascending order."""
    if row_count <= most:
        return np.arange(row_count)
    return np.sort(np.random.default_rng(0).choice(row_count, most, replace=False))


@dataclass(frozen=True, eq=False)
class Contingency:
    """A sparse contingency table of groups and values, from the rows that have both."""

    # One entry for each pair that occurs, sorted by group and then by value:
    groups: Ints
    values: Ints
    counts: Ints
    # One entry for each group:
    sizes: Ints
    majority: Ints  # its commonest value, or BLANK
    majority_counts: Ints

    @classmethod
    def count(cls, groups: Ints, values: Ints) -> "Contingency":
        """``groups`` and ``values`` hold a code for each row."""
        group_count = int(groups.max(initial=0)) + 1
        value_count = int(values.max(initial=0)) + 1
        both = (groups != BLANK) & (values != BLANK)
        pairs, counts = np.unique(groups[both] * value_count + values[both], return_counts=True)
        pair_groups, pair_values = np.divmod(pairs, value_count)

        majority_counts = np.zeros(group_count, dtype=np.int64)
        np.maximum.at(majority_counts, pair_groups, counts)
        is_commonest = counts == majority_counts[pair_groups]
        majority = np.full(group_count, BLANK)
        majority[pair_groups[is_commonest]] = pair_values[is_commonest]
        sizes = np.bincount(groups[both], minlength=group_count)
        return cls(pair_groups, pair_values, counts, sizes, majority, majority_counts)

    def look_up(self, groups: Ints, values: Ints) -> Ints:
        """How many rows have each of these pairs."""
        if not len(self.counts):
            return np.zeros(len(groups), dtype=np.int64)
        value_count = int(max(self.values.max(), values.max(initial=0))) + 1
        pairs = self.groups * value_count + self.values
        wanted = groups * value_count + values
        places = np.searchsorted(pairs, wanted).clip(max=len(pairs) - 1)
        found = (pairs[places] == wanted) & (groups != BLANK) & (values != BLANK)
        return np.where(found, self.counts[places], 0)

    @property
    def support(self) -> int:
        """The rows that repeat an earlier row's group. Only those can agree or disagree with it."""
        return int(np.maximum(self.sizes - 1, 0).sum())

    @property
    def confidence(self) -> float:
        """The share of those rows that have their group's commonest value."""
        return int(np.maximum(self.majority_counts - 1, 0).sum()) / max(self.support, 1)
