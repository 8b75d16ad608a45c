"""From the learners' changes, which hold bare values, to edits of a file's cells, spelled as their columns are."""

import datetime
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relatrix.file_jobs.offsets import choose_offsets
from relatrix.file_jobs.sheets import Sheet, SheetColumn
from relatrix.ingest.tables import numbers
from relatrix.ingest.tables.marks import write_note
from relatrix.ingest.tables.survey import Cells
from relatrix_models.tables import Change

_MILLISECONDS_A_DAY = 86_400_000

TypedValue = float | datetime.datetime | datetime.timedelta


class Edit(NamedTuple):
    """A new content for one cell."""

    row: int  # in the sheet's table
    column: str
    line: int
    place: int
    old_text: str | None
    text: str | None  # None clears the cell
    value: TypedValue | None  # what the text stands for, in a column that the file does not hold as text
    example_line: int | None  # of a cell in the column that shows how such a value is held
    repeats_example: bool  # whether that cell has this very value
    probability: float | None
    interval: tuple[str, str] | None
    reason: str

    @property
    def note(self) -> str:
        """What a workbook shows beside the cell."""
        return write_note(self.probability, self.interval, self.old_text, self.reason)


def to_edits(sheet: Sheet, changes: Sequence[Change]) -> list[Edit]:
    """By row and column. A change that would leave its cell's text as it is gives none."""
    by_column = defaultdict(list)
    for change in changes:
        by_column[change.column].append(change)
    edits = [edit for name, some in by_column.items() for edit in _column_edits(sheet, name, some)]
    return sorted((edit for edit in edits if edit.text != edit.old_text), key=lambda edit: (edit.line, edit.place))


def _column_edits(sheet: Sheet, name: str, changes: list[Change]) -> list[Edit]:
    """The column is spelled anew for each UTC offset that its changes need."""
    column = sheet.columns[name]
    rows = [change.row for change in changes]
    by_offset = defaultdict(list)
    for change, offset in zip(changes, choose_offsets(sheet, column, rows, _measures(changes)), strict=True):
        by_offset[offset].append(change)
    return [edit for offset, some in by_offset.items() for edit in _spell_changes(_in_offset(column, offset), some)]


def _measures(changes: list[Change]) -> list[float | None]:
    return [None if isinstance(change.value, str) else change.value for change in changes]


def _in_offset(column: SheetColumn, offset: str | None) -> SheetColumn:
    if offset is None:
        return column
    spelling = column.spelling
    return replace(column, spelling=replace(spelling, date=replace(spelling.date, offset=offset)))


def _spell_changes(column: SheetColumn, changes: list[Change]) -> list[Edit]:
    rows = np.array([change.row for change in changes])
    old_texts = _untrimmed_texts(column).take(rows).to_pylist()
    spelled = spell(column, _measures(changes))
    texts = [
        change.text or (change.value if isinstance(change.value, str) else text)
        for change, text in zip(changes, spelled, strict=True)
    ]
    lows = spell(column, [change.interval and change.interval[0] for change in changes])
    highs = spell(column, [change.interval and change.interval[1] for change in changes])
    values = _typed_values(column, texts)
    equal_lines = _lines_with(column, texts)
    typical_line = _typical_line(column)
    lines = column.cells.lines[rows].tolist()
    return [
        Edit(
            row=change.row,
            column=column.name,
            line=lines[index],
            place=column.place,
            old_text=old_texts[index],
            text=texts[index],
            value=values[index],
            example_line=equal_lines[index] or typical_line,
            repeats_example=equal_lines[index] is not None,
            probability=change.probability,
            interval=change.interval and (str(lows[index]), str(highs[index])),
            reason=change.reason,
        )
        for index, change in enumerate(changes)
    ]


def _untrimmed_texts(column: SheetColumn) -> pa.Array:
    texts = column.cells.texts
    return (
        texts if column.untrimmed is None else pc.if_else(texts.is_valid(), pc.coalesce(column.untrimmed, texts), None)
    )


def spell(column: SheetColumn, values: Sequence[float | None], *, rounded: bool = True) -> list[str | None]:
    """Numbers, or dates as days since 1970, as the column writes them. `rounded`, they are as exact as its own."""
    array = pa.array(values, pa.float64())
    if array.null_count == len(array):
        return [None] * len(array)
    if column.spelling.kind == "date":
        array = pc.round(pc.multiply(array, _MILLISECONDS_A_DAY)).cast(pa.int64()).cast(pa.timestamp("ms"))
    if rounded:
        array = column.spelling.rounded(array)
    return list(column.spelling.write(array).to_pylist())


def _typed_values(column: SheetColumn, texts: list[str | None]) -> list[TypedValue | None]:
    """Read back from the texts, so that every format holds the same values."""
    if not column.is_typed:
        return [None] * len(texts)
    cells = Cells(np.zeros(len(texts), np.int64), pa.array(texts, pa.string()))
    if column.spelling.kind == "date":
        return [iso and datetime.datetime.fromisoformat(iso) for iso in column.spelling.read(cells).to_pylist()]
    if column.spelling.kind != "number":  # such as a code that the file holds as a number
        plain = pc.if_else(pc.match_substring_regex(cells.texts, numbers.PLAIN), cells.texts, None)
        return list(plain.cast(pa.float64()).to_pylist())
    read = column.spelling.read(cells).to_pylist()
    if column.spelling.number.unit == "seconds":
        return [None if seconds is None else datetime.timedelta(seconds=seconds) for seconds in read]
    return list(read)


def _lines_with(column: SheetColumn, texts: list[str | None]) -> list[int | None]:
    """For each category or text, the line of a cell that has it. A number needs none."""
    if column.spelling.kind in ("number", "date"):
        return [None] * len(texts)
    rows = pc.index_in(pa.array(texts, pa.string()), _untrimmed_texts(column), skip_nulls=True)
    return list(pa.array(column.cells.lines).take(rows).to_pylist())


def _typical_line(column: SheetColumn) -> int | None:
    """The middle one of the cells that have a value, since a first or last row is often formatted apart."""
    cells = column.cells
    has_value = column.spelling.read(cells).is_valid()
    lines = cells.where(pc.and_(has_value, cells.typed) if column.is_typed else has_value).lines
    return int(lines[len(lines) // 2]) if len(lines) else None


def edited_column(column: SheetColumn, edits: Sequence[Edit]) -> SheetColumn:
    """The column as it would be read from the edited file. `edits` are its own, by row."""
    is_edited = np.zeros(len(column.cells.lines), bool)
    is_edited[[edit.row for edit in edits]] = True
    new_texts = pa.array([edit.text for edit in edits], pa.string())
    texts = pc.replace_with_mask(column.cells.texts, pa.array(is_edited), new_texts)
    typed = column.cells.typed
    if typed is not None:
        are_typed = pa.array([edit.value is not None for edit in edits], pa.bool_())
        typed = pc.replace_with_mask(typed, pa.array(is_edited), are_typed)
    return replace(column, cells=Cells(column.cells.lines, texts, typed))
