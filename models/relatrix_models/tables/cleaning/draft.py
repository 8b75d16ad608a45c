"""The table while it is being cleaned. Each step sees the likely repairs of the steps before it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relatrix_models.data.table import Column, Table
from relatrix_models.tables.cleaning.cells import Cells
from relatrix_models.tables.cleaning.findings import Finding, Repair
from relatrix_models.tables.cleaning.options import DEFAULT_MIN_PROBABILITY, CleanOptions
from relatrix_models.tables.constraints import Constraints, mine_constraints


class Draft:
    """``findings`` holds the one that counts for each cell so far. ``original`` stays as the user gave it."""

    def __init__(self, table: Table, options: CleanOptions) -> None:
        names = {column.name for column in table.columns}.difference(options.computed)
        self.options = replace(
            options, examples={cell: text for cell, text in options.examples.items() if cell[1] in names}
        )
        self.original = {column.name: Cells.from_column(column) for column in table.columns}
        self.findings: dict[tuple[int, str], Finding] = {}
        self.settled: set[str] = set()  # columns whose values a step has judged, which later steps leave alone
        self._table = table
        self._cells = dict(self.original)
        self._constraints: Constraints | None = None

    def __len__(self) -> int:
        return len(self._table)

    def __getitem__(self, name: str) -> Cells:
        return self._cells[name]

    @property
    def key(self) -> str | None:
        return self._table.key

    @property
    def columns(self) -> list[Cells]:
        """Those that a person typed. The results of a spreadsheet's formulas only repeat them."""
        return [cells for name, cells in self._cells.items() if name not in self.options.computed]

    @property
    def constraints(self) -> Constraints:
        if self._constraints is None:
            columns = tuple(cells.column for cells in self.columns)
            self._constraints = mine_constraints(replace(self._table, columns=columns))
        return self._constraints

    def confirmed_texts(self, name: str) -> set[str]:
        """Those that the examples give as right in a column."""
        return {text for (_, column), text in self.options.examples.items() if column == name and text is not None}

    def record(self, findings: Iterable[Finding]) -> None:
        """Keeps the better finding for each cell, and makes the repairs that are likely."""
        likely: dict[str, dict[int, Repair]] = defaultdict(dict)
        for finding in sorted(findings, key=lambda finding: finding.probability):
            cell = (finding.row, finding.column)
            if finding.repair is not None and finding.probability >= DEFAULT_MIN_PROBABILITY:
                likely[finding.column][finding.row] = finding.repair
                self.findings[cell] = finding
            else:
                self.findings[cell] = _choose(self.findings.get(cell, finding), finding)
        for name, repairs in likely.items():
            self._cells[name] = Cells.from_column(_repair_column(self._cells[name], repairs))
            self._constraints = None


def _choose(earlier: Finding, later: Finding) -> Finding:
    """The later one is an unlikely repair. If the earlier one was made, the later one doubts its result."""
    if earlier.probability >= DEFAULT_MIN_PROBABILITY:
        return earlier
    best = max(earlier, later, key=lambda finding: (finding.probability, finding.suspicion))
    return replace(best, suspicion=max(earlier.suspicion, later.suspicion))


def _repair_column(cells: Cells, repairs: dict[int, Repair]) -> Column:
    column = cells.column
    rows = sorted(repairs)
    ordered: Sequence[Repair] = [repairs[row] for row in rows]
    is_repaired = np.zeros(len(cells.codes), dtype=bool)
    is_repaired[rows] = True
    new_texts = pa.array([repair.text for repair in ordered], pa.string())
    written = pc.replace_with_mask(column.texts, pa.array(is_repaired), new_texts)
    if not cells.is_measure:
        with_value = pc.if_else(column.is_blank & ~is_repaired, None, written)
        return replace(Column.from_texts(column.name, with_value, column.kind), written=written)
    values = column.values.copy()
    values[rows] = [cells.read(repair.text) if math.isnan(repair.value) else repair.value for repair in ordered]
    return replace(column, values=values, written=written)
