"""The job `fill`: a source's blanks filled in, with a report of what was filled and what was left."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from relatrix.file_jobs import changing, wording
from relatrix.file_jobs.edited_copy import EditedCopy
from relatrix.file_jobs.edits import Edit, to_edits
from relatrix.file_jobs.locks import LockedTable, lock_cells
from relatrix.file_jobs.results import Part, Result
from relatrix.file_jobs.sheets import Sheet, Source
from relatrix.ingest.tables.spelling import Spelling
from relatrix.schemas.file_jobs import BlanksLeft, FilledColumn, FillParameters, FillReport
from relatrix_models.data import Database
from relatrix_models.fitting import Control, Deadline
from relatrix_models.tables import Filling, FillOptions, TableWarning, fill_blanks


def fill_source(source: Source, parameters: FillParameters, control: Control) -> Result[FillReport]:
    changing.check_columns(source, parameters.only)
    control = replace(control, deadline=Deadline.after(parameters.max_seconds))
    tables = {sheet: lock_cells(source, sheet) for sheet in source.sheets}
    database = Database(tuple(locked.table for locked in tables.values()))
    edits: dict[Sheet, list[Edit]] = {sheet: [] for sheet in source.sheets}
    columns = []
    warnings: list[TableWarning] = []
    for position, (sheet, locked) in enumerate(tables.items()):
        names = changing.changeable_columns(locked, parameters.only)
        wanted = tuple(name for name in names if (locked.table[name].is_blank & ~locked.locked[name]).any())
        if not wanted:
            continue
        options = FillOptions(wanted, parameters.min_probability, parameters.all, locked.computed, parameters.seed)
        share = control.part(position / len(tables), (position + 1) / len(tables))
        filling = fill_blanks(database, sheet.table.name, options, share)
        changes = [change for change in filling.changes if locked.may_change(change.row, change.column)]
        edits[sheet] = to_edits(sheet, changes)
        columns += _describe_columns(source, sheet, locked, filling, edits[sheet])
        warnings += filling.warnings

    filled = sum(column.filled for column in columns)
    report = FillReport(filled=filled, columns=columns)
    report.warnings = changing.gather_warnings(source, warnings, control.deadline)
    report.summary = wording.summarise_fill(report)
    parts: dict[str, Part] = {"table": EditedCopy(source, edits), "changes": changing.list_changes(source, edits)}
    return Result(report, [source], parts)


def _describe_columns(
    source: Source, sheet: Sheet, locked: LockedTable, filling: Filling, edits: Sequence[Edit]
) -> list[FilledColumn]:
    """A locked cell, such as a formula that shows nothing, is no blank."""
    filled = Counter(edit.column for edit in edits)
    described = []
    for column in filling.columns:
        name = column.column
        left = []
        for blanks in column.left:
            if count := sum(locked.may_change(row, name) for row in blanks.rows):
                left.append(BlanksLeft(code=blanks.code, reason=blanks.reason, count=count))
        if blank := filled[name] + sum(blanks.count for blanks in left):
            described.append(
                FilledColumn(
                    sheet=source.name_of(sheet),
                    name=name,
                    kind=locked.table[name].kind,
                    blank=blank,
                    filled=filled[name],
                    exact=min(column.exact, filled[name]),
                    left=left,
                    quality=_describe_quality(sheet.columns[name].spelling, column.quality),
                )
            )
    return described


def _describe_quality(spelling: Spelling, quality: Mapping[str, Any] | None) -> dict[str, Any] | None:
    """In the words of a trained model's report, with the unit of a number's errors where its column has one."""
    if quality is None:
        return None
    kind = spelling.kind
    described: dict[str, Any] = {"kind": kind}
    if kind == "number" and spelling.number.unit not in ("", "fraction"):
        described["unit"] = spelling.number.unit
    score_name = "mean_absolute_error" if kind in ("number", "date") else "accuracy"
    return described | {score_name if name == "score" else name: value for name, value in quality.items()}
