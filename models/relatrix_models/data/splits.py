"""Splitting rows for validation, so that those held out look like those that will be asked about."""

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int64]

NO_GROUP = -1


def shuffle_groups(groups: Ids, rng: np.random.Generator, whole_share: float = 1.0) -> Ids:
    """For each row, its place in a random order, from 0. Rows that must be held out together share a place.

    ``groups`` has each row's group, or ``NO_GROUP``. A random ``whole_share`` of the groups stay together, and the
    rows of the others go singly. Use less than 1 where only some of the rows to be predicted lack their whole group.
    """
    distinct_groups, group_of_row = np.unique(groups, return_inverse=True)
    stays_whole = distinct_groups != NO_GROUP
    if whole_share < 1:
        stays_whole &= rng.random(len(distinct_groups)) < whole_share
    alone = len(distinct_groups) + np.arange(len(groups))
    distinct_units, unit_of_row = np.unique(
        np.where(stays_whole[group_of_row], group_of_row, alone), return_inverse=True
    )
    return rng.permutation(len(distinct_units))[unit_of_row]


def assign_group_folds(groups: Ids, fold_count: int, rng: np.random.Generator, whole_share: float = 1.0) -> Ids:
    """For each row, a fold from 0 to ``fold_count - 1``. The arguments are those of ``shuffle_groups``."""
    return shuffle_groups(groups, rng, whole_share) % fold_count
