"""What filling and cleaning share: choosing columns, the list of changes, and warnings."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches

import numpy as np
import pyarrow as pa

from relatrix.file_jobs.edits import Edit
from relatrix.file_jobs.locks import LockedTable
from relatrix.file_jobs.new_table import NewTable
from relatrix.file_jobs.sheets import FRAME, Sheet, Source
from relatrix.ingest.problems import listed, shown
from relatrix.ingest.writing.columns import OutputColumn
from relatrix.schemas.common import Notice, Refusal
from relatrix_models.fitting import Deadline
from relatrix_models.tables import TableWarning

PROBABILITY_DECIMALS = 4


def check_columns(source: Source, names: Sequence[str] | None) -> None:
    known = list(dict.fromkeys(column.name for sheet in source.sheets for column in sheet.table.columns))
    for name in names or ():
        if name not in known:
            detail = f"There is no column {shown(name)}. Choose from {listed(known)}."
            raise Refusal(422, "unknown_attribute", detail, suggestions=get_close_matches(name, known))


def changeable_columns(table: LockedTable, only: Sequence[str] | None) -> list[str]:
    """Those that were asked for, and have a cell that is not locked."""
    return [name for name, locked in table.locked.items() if (not only or name in only) and not locked.all()]


def cell_columns(source: Source, cells: Sequence[tuple[Sheet, int, str]]) -> list[OutputColumn]:
    """The columns that say where some cells are, each given by its sheet, its row and its column."""
    columns = []
    if len(source.sheets) > 1:
        columns.append(OutputColumn.from_values("sheet", [sheet.table.name for sheet, _, _ in cells], pa.string()))
    columns.append(OutputColumn.from_values("row", [row for _, row, _ in cells], pa.int64()))
    if source.format != FRAME:
        columns.append(OutputColumn.from_values("line", [sheet.lines[row] for sheet, row, _ in cells], pa.int64()))
    keys = {sheet: sheet.keys.to_pylist() for sheet in source.sheets if sheet.keys is not None}
    if keys:
        cell_keys = [keys[sheet][row] if sheet in keys else None for sheet, row, _ in cells]
        columns.append(OutputColumn.from_values("key", cell_keys, pa.string()))
    headings = [sheet.columns[name].heading for sheet, _, name in cells]
    return [*columns, OutputColumn.from_values("column", headings, pa.string())]


def list_changes(source: Source, edits: Mapping[Sheet, Sequence[Edit]]) -> NewTable:
    every = [edit for some in edits.values() for edit in some]

    def make_columns() -> list[OutputColumn]:
        cells = [(sheet, edit.row, edit.column) for sheet, some in edits.items() for edit in some]
        probabilities = [edit.probability and round(edit.probability, PROBABILITY_DECIMALS) for edit in every]
        return [
            *cell_columns(source, cells),
            OutputColumn.from_values("old", [edit.old_text for edit in every], pa.string()),
            OutputColumn.from_values("new", [edit.text for edit in every], pa.string()),
            OutputColumn.from_values("probability", probabilities, pa.float64()),
            OutputColumn.from_values("low", [edit.interval and edit.interval[0] for edit in every], pa.string()),
            OutputColumn.from_values("high", [edit.interval and edit.interval[1] for edit in every], pa.string()),
            OutputColumn.from_values("reason", [edit.reason for edit in every], pa.string()),
        ]

    return NewTable(make_columns, source.frame, np.array([edit.row for edit in every], np.int64))


def gather_warnings(source: Source, found: Iterable[TableWarning], deadline: Deadline) -> list[Notice]:
    """Those of the reading, of the learning and of the time limit."""
    warnings = [*source.warnings, *(Notice(code=warning.code, detail=warning.detail) for warning in found)]
    if deadline.left_out:
        detail = f"The time ran out, so this was left out: {'; '.join(deadline.left_out)}."
        warnings.append(Notice(code="out_of_time", detail=detail))
    if source.format in ("xls", "ods"):
        detail = f"Of an .{source.format} file, the copy has no formats or formulas."
        warnings.append(Notice(code="values_copied", detail=detail))
    return warnings
