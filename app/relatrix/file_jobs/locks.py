"""The cells that filling and cleaning must not change, and the formulas that they must not learn from."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relatrix.file_jobs.copies.json_lines import nested_keys
from relatrix.file_jobs.frames import library_of
from relatrix.file_jobs.sheets import FRAME, Sheet, Source, holds_cells
from relatrix_models.data import Column, Table

Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class LockedTable:
    table: Table  # to learn from: a formula that depends on a blank is blank here
    locked: dict[str, Mask]  # by column, for each row
    computed: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the columns that each column of formulas reads

    def may_change(self, row: int, column: str) -> bool:
        return not self.locked[column][row]


def lock_cells(source: Source, sheet: Sheet) -> LockedTable:
    """Locks formulas, merged cells, a frame's index, lists, objects and bytes, and the rows with nothing in them."""
    is_empty = np.ones(len(sheet.lines), bool)
    for column in sheet.columns.values():
        is_empty &= _is_empty(column.cells.texts)
    locked = {column.name: is_empty.copy() for column in sheet.table.columns}
    if source.format == "xlsx":
        return _lock_formulas(source, sheet, locked)
    names = sheet.stated_names or []
    whole_columns = _locked_columns(source, names)
    for name, rows in locked.items():
        if whole_columns and names[sheet.columns[name].place] in whole_columns:
            rows[:] = True
    return LockedTable(sheet.table, locked)


def _locked_columns(source: Source, names: list[str]) -> set[str]:
    """A list or a picture is read as an empty cell, but is no blank. `names` are the columns' in the source."""
    if source.format in ("json", "jsonl"):
        return nested_keys(source.text, names)
    if source.format == "parquet":
        return {field.name for field in source.parquet_table.schema if not holds_cells(field.type)}
    if source.format == FRAME:
        index = set(names).difference(library_of(source.frame).columns(source.frame))
        return index | source.opaque_columns
    return set()


def _lock_formulas(source: Source, sheet: Sheet, locked: dict[str, Mask]) -> LockedTable:
    from relatrix.file_jobs import formulas  # lxml is seldom needed
    from relatrix.ingest.writing.xlsx.package import Package
    from relatrix.ingest.writing.xlsx.worksheet import Area, Worksheet

    package = Package(source.content)
    worksheet = Worksheet(package.read(package.sheet_parts()[sheet.name]))
    found = formulas.find_formulas(package, sheet.name, worksheet)
    names = {sheet.columns[name].place: name for name in locked}

    def cover(areas: list[Area]) -> dict[str, Mask]:
        """For each column, which of the table's rows lie in one of the areas."""
        masks = {name: np.zeros(len(sheet.lines), bool) for name in locked}
        starts = np.searchsorted(sheet.lines, [area.top for area in areas])
        ends = np.searchsorted(sheet.lines, [area.bottom for area in areas], side="right")
        for area, start, end in zip(areas, starts, ends, strict=True):
            for place in names.keys() & range(area.left, area.right + 1):
                masks[names[place]][start:end] = True
        return masks

    is_formula = cover([formula.area for formula in found])
    is_merged = cover(worksheet.merged_areas())
    blanks = []
    for place, name in names.items():
        locked[name] |= is_formula[name] | is_merged[name]
        is_blank = sheet.table[name].is_blank & ~is_formula[name]
        blanks += [(line, place) for line in sheet.lines[is_blank].tolist()]
    is_unfounded = cover([formula.area for formula in formulas.dependents(found, blanks)])

    spans_read: dict[int, set[tuple[int, int]]] = defaultdict(set)
    for formula in found:
        if len(sheet.lines) and sheet.lines[0] <= formula.area.top <= sheet.lines[-1]:
            for place in range(formula.area.left, formula.area.right + 1):
                spans_read[place].update((area.left, area.right) for area in formula.reads)
    computed = {}
    for place, name in names.items():
        if 2 * is_formula[name].sum() > (is_formula[name] | ~sheet.table[name].is_blank).sum():
            read = (other for other in names if any(left <= other <= right for left, right in spans_read[place]))
            computed[name] = tuple(names[other] for other in read if other != place)

    columns = tuple(_blanked(column, is_unfounded[column.name]) for column in sheet.table.columns)
    return LockedTable(replace(sheet.table, columns=columns), locked, computed)


def _blanked(column: Column, rows: Mask) -> Column:
    if not rows.any():
        return column
    return replace(column, values=np.where(rows, np.nan, column.values), written=pc.if_else(rows, None, column.texts))


def _is_empty(texts: pa.Array) -> Mask:
    return np.asarray(texts.is_null().to_numpy(zero_copy_only=False))
