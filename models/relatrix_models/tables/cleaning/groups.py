"""The groups of rows that a dependency makes, with the dependent's values counted in each."""

from dataclasses import dataclass

import numpy as np

from relatrix_models.tables.cleaning.draft import Draft
from relatrix_models.tables.cleaning.findings import shorten
from relatrix_models.tables.constraints.constraint import Ints
from relatrix_models.tables.constraints.dependencies import Dependency, group_rows
from relatrix_models.tables.constraints.grouping import Contingency, encode


@dataclass(frozen=True, eq=False)
class Groups:
    """``groups`` and ``codes`` give each row's group, and the code of its dependent cell."""

    dependency: Dependency
    groups: Ints
    codes: Ints
    table: Contingency

    @classmethod
    def count(cls, dependency: Dependency, codes: Ints) -> "Groups":
        determinants = {column.name: encode(column.values) for column in dependency.determinants}
        groups = group_rows(determinants, list(determinants))
        return cls(dependency, groups, codes, Contingency.count(groups, codes))

    def count_in_group(self, rows: Ints, codes: Ints) -> Ints:
        """How many rows in each of these rows' groups have the code."""
        return self.table.look_up(self.groups[rows], codes)

    def size_of_group(self, rows: Ints) -> Ints:
        """How many rows in each of these rows' groups have a value."""
        return np.append(self.table.sizes, 0)[self.groups[rows]]

    def name_group(self, draft: Draft, row: int) -> str:
        """Such as "zip 35233"."""
        names = [column.name for column in self.dependency.determinants]
        return " and ".join(f"{name} {shorten(str(draft[name].text_at(row)))}" for name in names)

    def describe(self, draft: Draft, row: int, agreeing: int, size: int, text: str) -> str:
        """Such as "41 of the 42 rows with zip 35233 have birmingham"."""
        group = self.name_group(draft, row)
        return f"{agreeing:,} of the {size:,} rows with {group} {'has' if agreeing == 1 else 'have'} {shorten(text)}"


def find_rows(codes: Ints) -> Ints:
    """A row that has each code."""
    rows = np.zeros(codes.max() + 2, dtype=np.int64)
    rows[codes] = np.arange(len(codes))
    return rows
