"""A job's result as a review, which the console shows as a sheet."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from relatrix.file_jobs.edited_copy import EditedCopy
from relatrix.file_jobs.edits import Edit
from relatrix.file_jobs.new_table import NewTable
from relatrix.file_jobs.results import Part
from relatrix.file_jobs.sheets import Sheet, Source
from relatrix.schemas.reviews import CellChange, Review, ShownRow, ShownTable

MOST_SHOWN_CELLS = 200_000  # of one table: a few megabytes, which a browser reads at once


def checksum_of(source: Source) -> str:
    return hashlib.sha256(source.content).hexdigest()


def write_review(job: str, source: Source, table: Part, reading: Mapping[str, Any]) -> bytes:
    """As JSON. `table` is the main result of the job, and `source` its first input."""
    tables = []
    changes = []
    if isinstance(table, EditedCopy):
        for sheet, edits in table.edits.items():
            tables.append(_show_sheet(sheet, edits))
            changes += [_describe_edit(sheet, edit) for edit in edits]
    elif isinstance(table, NewTable):
        tables.append(_show_new_table(job, source, table))
    review = Review(checksum=checksum_of(source), changes=changes, tables=tables, reading=dict(reading))
    return review.model_dump_json().encode()


def _describe_edit(sheet: Sheet, edit: Edit) -> CellChange:
    return CellChange(
        sheet=sheet.table.name,
        row=edit.row,
        column=edit.column,
        old=edit.old_text,
        new=edit.text,
        probability=edit.probability,
        interval=edit.interval,
        reason=edit.reason,
    )


def _show_sheet(sheet: Sheet, edits: Sequence[Edit]) -> ShownTable:
    columns = list(sheet.columns.values())
    is_changed = np.zeros(len(sheet.lines), bool)
    is_changed[[edit.row for edit in edits]] = True
    rows = _choose_rows(np.argsort(~is_changed, kind="stable"), len(columns))
    return ShownTable(
        name=sheet.table.name,
        columns=[column.name for column in columns],
        headings=[column.heading for column in columns],
        row_count=len(sheet.lines),
        rows=_show_rows([column.cells.texts for column in columns], rows, sheet.lines[rows].tolist()),
    )


def _show_new_table(job: str, source: Source, table: NewTable) -> ShownTable:
    columns = table.output_columns()
    order = np.arange(len(columns[0]))
    if job == "dedupe":
        clusters = np.asarray(columns[0].array)
        is_alone = np.bincount(clusters)[clusters] == 1
        order = np.lexsort((clusters, is_alone))
    rows = _choose_rows(order, len(columns))
    lines = source.only_sheet.lines[rows].tolist() if job == "dedupe" else [None] * len(rows)
    headings = [column.name for column in columns]
    return ShownTable(
        name=job,
        columns=headings,
        headings=headings,
        row_count=len(order),
        rows=_show_rows([column.texts for column in columns], rows, lines),
    )


def _choose_rows(by_interest: NDArray[np.int64], column_count: int) -> NDArray[np.int64]:
    """As many of the first rows as fit, in the table's order."""
    return np.sort(by_interest[: max(MOST_SHOWN_CELLS // column_count, 1)])


def _show_rows(columns: Sequence[pa.Array], rows: NDArray[np.int64], lines: Sequence[int | None]) -> list[ShownRow]:
    cells = zip(*(texts.take(rows).to_pylist() for texts in columns), strict=True)
    return [
        ShownRow(row=row, line=line, cells=list(texts))
        for row, line, texts in zip(rows.tolist(), lines, cells, strict=True)
    ]
