"""Mining every kind of constraint from a table."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from relatrix_models.data.table import Column, Table
from relatrix_models.tables.constraints.applicability import AppliesIf, mine_applicability, mine_starts
from relatrix_models.tables.constraints.combinations import mine_combinations
from relatrix_models.tables.constraints.constraint import Constraint, Ints, Mask, RowValues
from relatrix_models.tables.constraints.dependencies import Association, Dependency, mine_dependencies
from relatrix_models.tables.constraints.domains import Range, mine_range, mine_whole_numbers
from relatrix_models.tables.constraints.formats import mine_format
from relatrix_models.tables.constraints.formula_search import mine_formulas
from relatrix_models.tables.constraints.formulas import Formula
from relatrix_models.tables.constraints.grouping import encode
from relatrix_models.tables.constraints.neighbours import Grouped, mine_grouping
from relatrix_models.tables.constraints.orders import Order, mine_orders
from relatrix_models.tables.constraints.placeholders import Placeholder, find_gaps, mine_placeholder
from relatrix_models.tables.constraints.presence import mine_presence
from relatrix_models.tables.constraints.recency import find_latest, is_calendar_time, is_period
from relatrix_models.tables.constraints.running_totals import RunningTotal, mine_running_totals
from relatrix_models.tables.constraints.sequences import Progression, mine_sequence
from relatrix_models.tables.constraints.zeros import BlankAsZero, mine_blanks_as_zeros


@dataclass(frozen=True, eq=False)
class Constraints:
    """What holds in a table. Each kind is mined when it is first asked for; iterating gives all of them."""

    table: Table  # with its placeholders blanked out
    placeholders: Mapping[str, Placeholder]
    gaps: Mapping[str, Mask]  # each column's empty cells, which placeholders and stray texts are not

    @cached_property
    def codes(self) -> dict[str, Ints]:
        """Each column's values as codes from 0, or BLANK."""
        return {column.name: encode(column.values) for column in self.table.columns}

    @cached_property
    def association(self) -> Association:
        return Association.measure(self.codes)

    @cached_property
    def dependencies(self) -> list[Dependency]:
        return mine_dependencies(self.table.columns, self.codes, self.association)

    @cached_property
    def formulas(self) -> list[Formula]:
        return mine_formulas(self._measures)

    @cached_property
    def sequences(self) -> dict[str, Progression]:
        return {column.name: found for column in self._measures if (found := mine_sequence(column))}

    @cached_property
    def ranges(self) -> dict[str, Range]:
        return {column.name: found for column in self._measures if (found := mine_range(column))}

    @cached_property
    def orders(self) -> list[Order]:
        columns = [column for column in self._measures if column.name != self.table.key]
        dates = [column for column in columns if column.kind == "date"]
        numbers = [column for column in columns if column.kind == "number"]
        return mine_orders(dates) + mine_orders(numbers)

    @cached_property
    def applicability(self) -> list[AppliesIf]:
        """Time is a condition only for the earliest rows. The latest may just not have been filled in yet."""
        times = self.clocks | self.sequences.keys()
        conditions = [column for column in self.table.columns if column.name not in times]
        found = mine_starts(self.gaps, self.table.columns)
        found += mine_applicability(self.gaps, conditions, self._find_open_rows(found), self.find_latest)
        found += mine_presence(self.table, self.gaps, self._find_open_rows(found), self._is_event, self.find_latest)
        return found + mine_combinations(conditions, self.gaps, self._find_open_rows(found))

    @cached_property
    def clocks(self) -> set[str]:
        """The columns that tell when a row came: dates, years, the key, and sequences that do not go round."""
        names = {column.name for column in self.table.columns if is_calendar_time(column)}
        names |= {name for name in (self.table.key, self.table.time) if name}
        return names | {name for name in self.sequences if self.codes[name].max() > len(self.table) / 2}

    @cached_property
    def blanks_as_zeros(self) -> list[BlankAsZero]:
        if not any(self.gaps[column.name].any() for column in self._measures):
            return []
        return mine_blanks_as_zeros(self._measures, self.gaps, self.formulas)

    @cached_property
    def running_totals(self) -> list[RunningTotal]:
        numbers = [column for column in self._measures if column.kind == "number"]
        return mine_running_totals([column for column in numbers if column.name not in self.sequences])

    @cached_property
    def groupings(self) -> dict[str, Grouped]:
        return {column.name: found for column in self.table.columns if (found := mine_grouping(column))}

    @cached_property
    def rows(self) -> RowValues:
        """All of the table's."""
        return {column.name: column.values for column in self.table.columns}

    def find_not_applicable(self, name: str, ignored: Collection[str] = ()) -> Mask:
        """The rows to which a column does not apply. Conditions on the ``ignored`` columns do not count."""
        excluded = np.zeros(len(self.table), dtype=bool)
        for condition in self.applicability:
            if condition.dependent == name and set(condition.conditions).isdisjoint(ignored):
                excluded |= condition.excludes(self.rows)
        return excluded

    def find_latest(self, name: str) -> Mask:
        """The blanks that come after a column's last value."""
        times = [
            column
            for column in self.table.columns
            if column.name in self.clocks or column.name in self.sequences or is_period(column)
        ]
        return find_latest(self.gaps[name], [time for time in times if time.name != name])

    def __iter__(self) -> Iterator[Constraint]:
        yield from self.dependencies
        yield from self.formulas
        yield from self.blanks_as_zeros
        yield from self.applicability
        yield from self.sequences.values()
        yield from self.running_totals
        yield from self.groupings.values()
        yield from self.orders
        yield from self.ranges.values()
        yield from filter(None, map(mine_whole_numbers, self._measures))
        yield from filter(None, map(mine_format, self.table.columns))
        yield from self.placeholders.values()

    @property
    def _measures(self) -> list[Column]:
        return [column for column in self.table.columns if column.kind in ("number", "date")]

    def _find_open_rows(self, conditions: Sequence[AppliesIf]) -> dict[str, Mask]:
        """For each column, the rows to which it applies under these conditions."""
        open_rows = {name: np.ones(len(self.table), dtype=bool) for name in self.gaps}
        for condition in conditions:
            open_rows[condition.dependent] &= ~condition.excludes(self.rows) & ~condition.is_undecided(self.rows)
        return open_rows

    def _is_event(self, first: str, second: str) -> bool:
        """Whether one column is a date that follows another, and the row does not already give either column."""
        date, detail = (first, second) if self.table[first].kind == "date" else (second, first)
        if self.table[date].kind != "date" or self.table[detail].kind == "date":
            return False
        computed = {name for formula in self.formulas if not formula.is_copy for name in formula.attributes}
        is_computed = date in computed or detail in computed
        is_fixed = any(dependency.dependent.name == detail for dependency in self.dependencies)
        return any(order.upper == date for order in self.orders) and not is_computed and not is_fixed


def mine_constraints(table: Table) -> Constraints:
    """The constraints of a table that may have errors. The same table always gives the same ones."""
    placeholders = {}
    columns = []
    for column in table.columns:
        is_measure = column.kind in ("number", "date") and column.name != table.key
        placeholder = mine_placeholder(column) if is_measure else None
        if placeholder is None:
            columns.append(column)
        else:
            placeholders[column.name] = placeholder
            columns.append(placeholder.blank_out(column))
    gaps = {column.name: find_gaps(column) for column in table.columns}
    return Constraints(replace(table, columns=tuple(columns)), placeholders, gaps)
