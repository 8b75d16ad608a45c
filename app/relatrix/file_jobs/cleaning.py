"""The job `clean`: a source's errors mended, with a report of what was changed, what is odd and what to check."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from relatrix.file_jobs import changing, wording
from relatrix.file_jobs.edited_copy import EditedCopy
from relatrix.file_jobs.edits import Edit, to_edits
from relatrix.file_jobs.examples import align_examples
from relatrix.file_jobs.locks import lock_cells
from relatrix.file_jobs.new_table import NewTable, ResultColumn, own_columns, row_numbers, unused_name
from relatrix.file_jobs.padding import find_stray_padding
from relatrix.file_jobs.results import Part, Result
from relatrix.file_jobs.sheets import FRAME, Sheet, Source
from relatrix.ingest.writing.columns import OutputColumn
from relatrix.schemas.file_jobs import LISTED_ITEMS, CleanedColumn, CleanParameters, CleanReport, OddCell
from relatrix.values import units
from relatrix_models.fitting import Control, Deadline
from relatrix_models.tables import Change, CleanOptions, Suspect, clean_table


def clean_source(
    source: Source, parameters: CleanParameters, control: Control, examples: Source | None = None
) -> Result[CleanReport]:
    """`examples` holds some of the source's rows, corrected."""
    changing.check_columns(source, parameters.only)
    control = replace(control, deadline=Deadline.after(parameters.max_seconds))
    corrected = {} if examples is None else align_examples(source, examples)
    edits: dict[Sheet, list[Edit]] = {sheet: [] for sheet in source.sheets}
    odd: list[tuple[Sheet, Suspect]] = []
    to_check: dict[Sheet, tuple[int, ...]] = {}
    for position, sheet in enumerate(source.sheets):
        locked = lock_cells(source, sheet)
        wanted = tuple(changing.changeable_columns(locked, parameters.only))
        if not wanted:
            continue
        cells = {cell: text for cell, text in corrected.get(sheet, {}).items() if locked.may_change(*cell)}
        options = CleanOptions(wanted, examples=cells, computed=locked.computed, read_unit=units.parse)
        if parameters.min_probability is not None:
            options = replace(options, min_probability=parameters.min_probability)
        share = control.part(position / len(source.sheets), (position + 1) / len(source.sheets))
        cleaning = clean_table(locked.table, options, share)
        found = _with_trimmed_cells(cleaning.changes, sheet, options)
        changes = [change for change in found if locked.may_change(change.row, change.column)]
        edits[sheet] = to_edits(sheet, changes)
        odd += [(sheet, suspect) for suspect in cleaning.odd if locked.may_change(suspect.row, suspect.column)]
        to_check[sheet] = cleaning.rows_to_check

    odd_cells = _describe_odd_cells(source, odd)
    report = CleanReport(
        changed=sum(map(len, edits.values())),
        odd=len(odd),
        examples=sum(len({row for row, _ in cells}) for cells in corrected.values()),
        columns=_describe_columns(source, edits, odd),
        odd_cells=odd_cells[:LISTED_ITEMS],
        rows_to_check=[source.row_name(sheet, row) for sheet, rows in to_check.items() for row in rows],
        warnings=changing.gather_warnings(source, [], control.deadline),
    )
    report.summary = wording.summarise_clean(report, edits)
    parts: dict[str, Part] = {
        "table": EditedCopy(source, edits),
        "changes": changing.list_changes(source, edits),
        "odd": _list_odd_cells(source, odd_cells),
        "rows_to_check": _list_rows(source, to_check),
    }
    return Result(report, [source] if examples is None else [source, examples], parts)


def _with_trimmed_cells(changes: Sequence[Change], sheet: Sheet, options: CleanOptions) -> list[Change]:
    """A cell that has a repair loses its spaces with that. Other tables may refer to a key as it is."""
    names = [name for name in options.columns or () if name != sheet.table.key]
    trimmed = [change for name in names for change in find_stray_padding(sheet.columns[name], options.min_probability)]
    return list({(change.row, change.column): change for change in (*trimmed, *changes)}.values())


def _describe_columns(
    source: Source, edits: dict[Sheet, list[Edit]], odd: list[tuple[Sheet, Suspect]]
) -> list[CleanedColumn]:
    changed = Counter((sheet, edit.column) for sheet, some in edits.items() for edit in some)
    suspect = Counter((sheet, one.column) for sheet, one in odd)
    return [
        CleanedColumn(sheet=source.name_of(sheet), name=name, changed=changed[sheet, name], odd=suspect[sheet, name])
        for sheet in source.sheets
        for name in sheet.columns
        if changed[sheet, name] or suspect[sheet, name]
    ]


def _describe_odd_cells(source: Source, odd: list[tuple[Sheet, Suspect]]) -> list[OddCell]:
    """The most suspect first."""
    suggestions: dict[tuple[Sheet, int, str], str | None] = {}
    for sheet in source.sheets:
        repairs = [suspect.repair for own, suspect in odd if own is sheet and suspect.repair]
        suggestions |= {(sheet, edit.row, edit.column): edit.text for edit in to_edits(sheet, repairs)}
    cells = [
        OddCell(
            **dict(source.row_name(sheet, suspect.row)),
            column=suspect.column,
            value=sheet.columns[suspect.column].cells.texts[suspect.row].as_py(),
            suspicion=round(suspect.suspicion, changing.PROBABILITY_DECIMALS),
            reason=suspect.reason,
            suggestion=suggestions.get((sheet, suspect.row, suspect.column)),
        )
        for sheet, suspect in odd
    ]
    return sorted(cells, key=lambda cell: -cell.suspicion)


def _list_odd_cells(source: Source, cells: list[OddCell]) -> NewTable:
    def make_columns() -> list[OutputColumn]:
        sheets = {source.name_of(sheet): sheet for sheet in source.sheets}
        return [
            *changing.cell_columns(source, [(sheets[cell.sheet], cell.row, cell.column) for cell in cells]),
            OutputColumn.from_values("value", [cell.value for cell in cells], pa.string()),
            OutputColumn.from_values("suggestion", [cell.suggestion for cell in cells], pa.string()),
            OutputColumn.from_values("suspicion", [cell.suspicion for cell in cells], pa.float64()),
            OutputColumn.from_values("reason", [cell.reason for cell in cells], pa.string()),
        ]

    return NewTable(make_columns, source.frame, np.array([cell.row for cell in cells], np.int64))


def _list_rows(source: Source, to_check: dict[Sheet, tuple[int, ...]]) -> NewTable:
    """As they were, each after its line or position. Of a workbook, those of the first sheet that has any."""
    sheet = next((sheet for sheet, rows in to_check.items() if rows), source.sheets[0])
    rows = np.array(to_check.get(sheet, ()), np.int64)

    def make_columns() -> list[ResultColumn]:
        heading = unused_name("row" if source.format == FRAME else "line", sheet)
        return [row_numbers(heading, source, sheet, rows), *own_columns(source, sheet, rows)]

    return NewTable(make_columns, source.frame, rows)
