"""How far a dependency can be trusted: the probability that a row which breaks it has an error.

Errors fall evenly over the groups of rows that the determinant makes, and true exceptions cluster.
"""

import re

import numpy as np
from scipy.special import bdtrc

from relatrix_models.data.table import Column
from relatrix_models.tables.cleaning.groups import Groups, find_rows
from relatrix_models.tables.constraints.constraint import Floats
from relatrix_models.tables.constraints.grouping import Contingency

_TRUST = 0.97  # that a lone exception to a dependency which shows no true exceptions is an error
_TRUST_IN_MEASURES = 0.75  # the same where the determinant is a measurement, a flag or two columns
_TRUST_IN_MANY_VALUES = 0.92  # the same again where the dependent has many values, so that nothing fixes it by chance
_MANY_VALUES = 15  # equally common ones
_LARGE_GROUP = 8  # rows, among which a true exception has room to recur
_LONE_FOR_A_CLUSTER = 2  # true exceptions that occur once, for each one that recurs
_USUAL_ERROR_RATE = 0.17  # a dependency that is broken more often than this is more likely loose than dirty
_MIN_COVERAGE = 0.6
_ID_NAME = re.compile(r"(id|code|key|no|nr|num|number|zip)\W*$", re.IGNORECASE)
_SMOOTH = 0.7  # of the groups have the same dependent as the group with the next number
_STRAY_SHARE = 0.02  # of a column of ids, which may be wrong themselves


def estimate_trust(groups: Groups) -> Floats:
    """For each group, the chance that an exception in it is an error."""
    table = groups.table
    repeated = table.sizes > 1
    exceptions = (table.sizes - table.majority_counts)[repeated]
    sizes = table.sizes[repeated]
    # Against the rows that would differ from the commonest value anyway: a column of mostly zeros follows anything.
    value_counts = np.bincount(table.values, table.counts * repeated[table.groups]).astype(np.float64)
    relative_rate = (exceptions.sum() + 0.5) / (table.support * (1 - value_counts.max() / sizes.sum()) + 1e-9)
    looseness = (relative_rate / _USUAL_ERROR_RATE) ** 4
    # Where few rows share their determinant with another, those that do may share it by coincidence.
    coverage = min(sizes.sum() / table.sizes.sum() / _MIN_COVERAGE, 1)
    evenness = np.maximum(_estimate_evenness(table), _estimate_lone_errors(table))
    return np.asarray(_guess_trust(groups, value_counts) * coverage * evenness / (1 + looseness))


def _guess_trust(groups: Groups, value_counts: Floats) -> float:
    """From the kinds of column alone."""
    determinants = groups.dependency.determinants
    value_count = int(np.count_nonzero(value_counts))
    is_measured = any(_is_measured(column, value_count <= 2) for column in determinants)
    is_flag = np.count_nonzero(groups.table.sizes > 1) <= 2
    if len(determinants) == 1 and not is_measured and not is_flag and not _follows_size(groups):
        return _TRUST
    if len(determinants) > 1 and is_measured:
        return _TRUST_IN_MEASURES
    has_many_values = value_counts.sum() ** 2 > _MANY_VALUES * np.sum(value_counts**2)
    return _TRUST_IN_MANY_VALUES if has_many_values else _TRUST_IN_MEASURES


def _is_measured(column: Column, decides_flag: bool) -> bool:
    """Whether a column holds measurements or counts, which name no thing as an id does."""
    if column.kind != "number":
        return False
    values = column.values[~column.is_blank]
    return bool(decides_flag or np.mean((values <= 0) | (values % 1 != 0)) > _STRAY_SHARE)


def _follows_size(groups: Groups) -> bool:
    """Whether the dependent goes by ranges of a quantity, as species by weight. Such ranges overlap at their ends."""
    column = groups.dependency.determinants[0]
    if column.kind != "number" or _ID_NAME.search(column.name):
        return False
    low, high = np.nanquantile(column.values, [_STRAY_SHARE, 1 - _STRAY_SHARE])
    if low >= 10_000 and len(f"{low:.0f}") == len(f"{high:.0f}"):  # a code, such as a postcode
        return False
    filled = np.flatnonzero(groups.table.sizes)
    in_order = groups.table.majority[filled[np.argsort(column.values[find_rows(groups.groups)[filled]])]]
    return bool(np.mean(in_order[1:] == in_order[:-1]) > _SMOOTH)


def _estimate_evenness(table: Contingency) -> float:
    """The share of the exceptions that fall at random, from how many pairs of them share a group, or also a value."""
    exceptions = table.sizes - table.majority_counts
    rate = exceptions.sum() / table.sizes[table.sizes > 1].sum()
    expected_in_groups = rate**2 * table.sizes * (table.sizes - 1) / 2
    shares = np.bincount(table.values, table.counts) / table.counts.sum()
    own_shares = shares[table.majority]
    same_value = (np.sum(shares**2) - own_shares**2) / np.maximum(1 - own_shares, 1e-9) ** 2
    copies = table.counts[table.values != table.majority[table.groups]]
    evenness = 1.0
    for counts, expected in ((exceptions, expected_in_groups.sum()), (copies, expected_in_groups @ same_value)):
        pairs = np.sum(counts * (counts - 1) / 2)
        # Chance explains up to two standard deviations more than are expected.
        explained = expected + 2 * np.sqrt(expected * (1 + 4 * expected / max(exceptions.sum(), 1))) + 1
        evenness = min(evenness, np.sqrt(explained / max(pairs, 1)))
    return float(evenness)


def _estimate_lone_errors(table: Contingency) -> Floats:
    """For each large group with no cluster of exceptions, the share of such groups' exceptions that are errors.

    Two namesakes make a cluster, and say little against the dependency's many scattered exceptions.
    """
    exceptions = table.sizes - table.majority_counts
    is_large = table.sizes >= _LARGE_GROUP
    rate = exceptions[is_large].sum() / max(table.sizes[is_large].sum(), 1)
    is_clustered = bdtrc(exceptions - 1, table.sizes, rate) < 0.01
    is_clustered[table.groups[(table.counts > 1) & (table.values != table.majority[table.groups])]] = True
    is_scattered = is_large & ~is_clustered
    true_count = _LONE_FOR_A_CLUSTER * np.sum(is_large & is_clustered) + 0.5  # no cluster yet is no proof of none
    return np.asarray(is_scattered * max(1 - true_count / (exceptions[is_scattered].sum() + 1), 0))
