"""Approximate functional dependencies: a column whose value is fixed by one or two others, as zip fixes city."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from relatrix_models.data.table import Column
from relatrix_models.tables.constraints.constraint import (
    MIN_CONFIDENCE,
    MIN_SUPPORT,
    Constraint,
    Floats,
    Ints,
    RowValues,
    show_value,
)
from relatrix_models.tables.constraints.grouping import BLANK, Contingency, combine, count_codes, sample_rows

_ROW_PAIRS = 600  # measures a share to within two points
_DETERMINANTS_KEPT = 4  # for each column, so that the number of dependencies grows only with the width
_COMBINED_COLUMNS = 16  # those with the fewest values are tried two at a time
_COMBINED_ROWS = 3000
# A determinant must remove this share of the disagreement between random rows. A near-constant column follows anything.
_MIN_STRENGTH = 0.7
# There are many more pairs of columns than columns, and so more that fit by chance.
_MIN_COMBINED_STRENGTH = 0.9
_MIN_COMBINED_SUPPORT = 30


def held_out(name: str) -> str:
    """The key of ``RowValues`` for the stored cells of a column that are being predicted, and must not vote."""
    return f" held out: {name}"


@dataclass(frozen=True, eq=False)
class Dependency(Constraint):
    """Rows that agree on the ``determinants`` agree on the ``dependent``."""

    kind: ClassVar[str] = "dependency"
    determinants: tuple[Column, ...]
    dependent: Column

    def solve(self, rows: RowValues) -> tuple[Floats, Ints, Ints]:
        """For each row: the commonest value in its group, how many rows have that, and how many have any.

        The value is NaN where the table has no such group. See also ``held_out``.
        """
        keys, values, table = self._groups
        wanted = self._group_keys([rows[column.name] for column in self.determinants])
        places = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        found = (keys[places] == wanted) & (table.sizes[places] > 0)
        commonest = np.where(found, values[table.majority[places]], np.nan)
        agreeing = table.majority_counts[places] * found
        sizes = table.sizes[places] * found
        own = rows.get(held_out(self.dependent.name))
        if own is None:
            return commonest, agreeing, sizes
        return commonest, agreeing - (own == commonest), sizes - (found & ~np.isnan(own))

    def describe_group(self, rows: RowValues, row: int) -> str:
        """Such as "zip 35233"."""
        parts = [f"{column.name} {show_value(column, rows[column.name][row])}" for column in self.determinants]
        return " and ".join(parts)

    @cached_property
    def _groups(self) -> tuple[NDArray[np.complex128], Floats, Contingency]:
        row_keys = self._group_keys([column.values for column in self.determinants])
        known = ~np.isnan(row_keys) & ~self.dependent.is_blank
        keys, groups = np.unique(row_keys[known], return_inverse=True)
        values, codes = np.unique(self.dependent.values[known], return_inverse=True)
        return keys, values, Contingency.count(groups, codes)

    @staticmethod
    def _group_keys(determinants: Sequence[Floats]) -> NDArray[np.complex128]:
        """A complex number holds a pair of values in a form that NumPy can sort and search."""
        return np.asarray(determinants[0] + 1j * determinants[-1])


@dataclass(frozen=True, eq=False)
class Association:
    """For each two columns, by position: how well the first tells the second."""

    names: tuple[str, ...]
    # The chance that two rows which agree on the first agree on the second, scaled so that chance is 0 and always is 1.
    strength: Floats

    @classmethod
    def measure(cls, codes: Mapping[str, Ints]) -> "Association":
        matrix = np.column_stack(list(codes.values()))
        chance = _chance_agreement(matrix)
        strength = np.array([_measure_strength(groups, matrix, chance) for groups in codes.values()])
        np.fill_diagonal(strength, 0)
        return cls(tuple(codes), strength)

    def between(self, determinant: str, dependent: str) -> float:
        return float(self.strength[self.names.index(determinant), self.names.index(dependent)])


def mine_dependencies(
    columns: Sequence[Column], codes: Mapping[str, Ints], association: Association
) -> list[Dependency]:
    """The strongest few dependencies of each column."""
    by_name = {column.name: column for column in columns}
    dependencies = []
    for determinants, dependent, table in find_determinants(codes, association):
        text = f"{dependent} is fixed by {' and '.join(determinants)}"
        dependencies.append(
            Dependency(
                (*determinants, dependent),
                text,
                table.support,
                table.confidence,
                tuple(by_name[name] for name in determinants),
                by_name[dependent],
            )
        )
    return dependencies


def find_determinants(
    codes: Mapping[str, Ints], association: Association
) -> list[tuple[tuple[str, ...], str, Contingency]]:
    """Each dependency among coded columns: its determinants, its dependent, and their contingency table."""
    names = association.names
    repeats = np.array([np.maximum(count_codes(codes[name]) - 1, 0).sum() for name in names])
    candidates: list[tuple[tuple[str, ...], str]] = []
    for place, dependent in enumerate(names):
        strength = association.strength[:, place]
        # Of equally strong determinants, the one that repeats most can check the most rows.
        merit = np.where(strength >= _MIN_STRENGTH, strength - 1 / np.sqrt(repeats + 1), -np.inf)
        best = np.argsort(-merit, kind="stable")[:_DETERMINANTS_KEPT]
        candidates += [((names[other],), dependent) for other in best if np.isfinite(merit[other])]
    candidates += _find_combined_determinants(codes, association)

    found = []
    for determinants, dependent in candidates:
        table = Contingency.count(group_rows(codes, determinants), codes[dependent])
        if table.confidence >= MIN_CONFIDENCE and _beats_chance(table):
            found.append((determinants, dependent, table))
    return found


def group_rows(codes: Mapping[str, Ints], determinants: Sequence[str]) -> Ints:
    """Each row's group under one or two determinants."""
    if len(determinants) == 1:
        return codes[determinants[0]]
    return combine(codes[determinants[0]], codes[determinants[1]])


def _beats_chance(table: Contingency) -> bool:
    """Whether enough rows agree that would not have by chance, and the commonest value would do clearly worse."""
    repeated = table.sizes[table.groups] > 1
    shares = np.bincount(table.values, table.counts) / table.counts.sum()
    is_majority = table.values == table.majority[table.groups]
    agreeing = np.where(repeated & is_majority, table.counts - 1, 0)
    halves_the_errors = 1 - table.confidence <= (1 - shares.max()) / 2
    return bool(halves_the_errors and np.sum(agreeing * (1 - shares[table.values])) >= MIN_SUPPORT)


def _find_combined_determinants(
    codes: Mapping[str, Ints], association: Association
) -> list[tuple[tuple[str, ...], str]]:
    """For each column, the pair of columns that fixes it best, if that is clearly better than any one column."""
    names = association.names
    rows = sample_rows(len(codes[names[0]]), _COMBINED_ROWS)
    matrix = np.column_stack([codes[name][rows] for name in names])
    chance = _chance_agreement(matrix)
    value_counts = matrix.max(axis=0, initial=0) + 1
    varied = [place for place in np.argsort(value_counts, kind="stable").tolist() if chance[place] < MIN_CONFIDENCE]

    unexplained = 1 - association.strength.max(axis=0)
    best_strength = np.maximum(_MIN_COMBINED_STRENGTH, 1 - unexplained / 4)
    best_pair: dict[int, tuple[str, ...]] = {}
    for first, second in combinations(sorted(varied[:_COMBINED_COLUMNS]), 2):
        groups = matrix[:, first] * value_counts[second] + matrix[:, second]
        groups[(matrix[:, first] == BLANK) | (matrix[:, second] == BLANK)] = BLANK
        strength = _measure_strength(groups, matrix, chance, _MIN_COMBINED_SUPPORT)
        strength[[first, second]] = 0
        if np.mean(strength > _MIN_COMBINED_STRENGTH) > 0.5:
            continue  # rows that agree on these two are simply copies of each other
        for place in np.flatnonzero(strength > best_strength).tolist():
            best_strength[place] = strength[place]
            best_pair[place] = (names[first], names[second])
    return [(pair, names[place]) for place, pair in best_pair.items()]


def _chance_agreement(matrix: Ints) -> Floats:
    """For each column of codes: the chance that two random rows agree on it."""
    counts = [count_codes(codes) for codes in matrix.T]
    return np.array([np.sum(one * (one - 1.0)) / max(one.sum() * (one.sum() - 1.0), 1) for one in counts])


def _measure_strength(groups: Ints, matrix: Ints, chance: Floats, min_pairs: int = MIN_SUPPORT) -> Floats:
    """The strength of one determinant for every column of the matrix, from random pairs of rows in the same group."""
    rng = np.random.default_rng(0)
    rows = np.flatnonzero(groups != BLANK)
    rows = rows[np.argsort(groups[rows] + rng.random(len(rows)))]
    starts = np.flatnonzero(groups[rows[:-1]] == groups[rows[1:]])
    starts = starts[:: len(starts) // _ROW_PAIRS + 1]
    first = matrix[rows[starts]]
    second = matrix[rows[starts + 1]]
    compared = (first != BLANK) & (second != BLANK)
    pair_counts = compared.sum(axis=0)
    disagreeing = (compared & (first != second)).sum(axis=0)
    strength = 1 - (disagreeing + 1) / (pair_counts * (1 - chance) + 1)
    return np.where(pair_counts >= min_pairs, strength.clip(min=0), 0.0)
