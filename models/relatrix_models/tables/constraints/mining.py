"""Mining every kind of constraint from a table."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from relatrix_models.data.table import Column, Table
from relatrix_models.tables.constraints.applicability import AppliesIf, mine_applicability
from relatrix_models.tables.constraints.constraint import Constraint, Ints, Mask
from relatrix_models.tables.constraints.dependencies import Association, Dependency, mine_dependencies
from relatrix_models.tables.constraints.domains import Range, mine_range, mine_whole_numbers
from relatrix_models.tables.constraints.formats import mine_format
from relatrix_models.tables.constraints.formula_search import mine_formulas
from relatrix_models.tables.constraints.formulas import Formula
from relatrix_models.tables.constraints.grouping import encode
from relatrix_models.tables.constraints.orders import Order, mine_orders
from relatrix_models.tables.constraints.placeholders import Placeholder, find_gaps, mine_placeholder
from relatrix_models.tables.constraints.presence import mine_presence
from relatrix_models.tables.constraints.sequences import Progression, mine_sequence

_YEARS = (1800, 2200)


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
        """When a row happened is never a condition: the latest rows may just not have been filled in yet."""
        conditions = [column for column in self.table.columns if not self._tells_time(column)]
        by_value = mine_applicability(self.gaps, conditions)
        return by_value + mine_presence(self.table, self.gaps, by_value)

    def find_not_applicable(self, name: str, ignored: Collection[str] = ()) -> Mask:
        """The rows to which a column does not apply. Conditions on the ``ignored`` columns do not count."""
        excluded = np.zeros(len(self.table), dtype=bool)
        for condition in self.applicability:
            if condition.dependent == name and condition.condition.name not in ignored:
                excluded |= condition.excludes(condition.condition.values)
        return excluded

    def __iter__(self) -> Iterator[Constraint]:
        yield from self.dependencies
        yield from self.formulas
        yield from self.applicability
        yield from self.sequences.values()
        yield from self.orders
        yield from self.ranges.values()
        yield from filter(None, map(mine_whole_numbers, self._measures))
        yield from filter(None, map(mine_format, self.table.columns))
        yield from self.placeholders.values()

    @property
    def _measures(self) -> list[Column]:
        return [column for column in self.table.columns if column.kind in ("number", "date")]

    def _tells_time(self, column: Column) -> bool:
        if column.kind == "date" or column.name in (self.table.key, self.table.time) or column.name in self.sequences:
            return True
        values = column.values[~column.is_blank]
        return column.kind == "number" and bool(np.all((values > _YEARS[0]) & (values < _YEARS[1])))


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
