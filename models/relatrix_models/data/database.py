"""Tables that refer to each other, and what was known of them at some moment."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from relatrix_models.data.table import NO_ROW, Table


@dataclass(frozen=True, eq=False)
class Database:
    """Every foreign key's target is one of ``tables``, whose names differ."""

    tables: tuple[Table, ...]

    def __getitem__(self, name: str) -> Table:
        return {table.name: table for table in self.tables}[name]

    def row_times(self, name: str) -> NDArray[np.float64]:
        """When each row of a table happened, as days since 1970, or NaN.

        A table with no time of its own takes the latest of the rows that it refers to, as an invoice's lines do.
        """
        return self._row_times(self[name], visiting=frozenset())

    def _row_times(self, table: Table, visiting: frozenset[str]) -> NDArray[np.float64]:
        if table.time is not None:
            return table[table.time].values
        visiting |= {table.name}
        times = np.full(len(table), np.nan)
        for key in table.foreign_keys:
            if key.target not in visiting:
                target_times = np.append(self._row_times(self[key.target], visiting), np.nan)  # the last is NO_ROW's
                times = np.fmax(times, target_times[key.rows])
        return times

    def until(self, moment: float) -> "Database":
        """Without the rows that happened after a moment. A reference to such a row becomes NO_ROW."""
        kept = {table.name: np.flatnonzero(~(self.row_times(table.name) > moment)) for table in self.tables}
        new_positions = {}
        for table in self.tables:
            positions = np.full(len(table) + 1, NO_ROW)  # the last is NO_ROW's
            positions[kept[table.name]] = np.arange(len(kept[table.name]))
            new_positions[table.name] = positions
        tables = []
        for table in self.tables:
            earlier = table.take(kept[table.name])
            keys = tuple(replace(key, rows=new_positions[key.target][key.rows]) for key in earlier.foreign_keys)
            tables.append(replace(earlier, foreign_keys=keys))
        return Database(tuple(tables))
