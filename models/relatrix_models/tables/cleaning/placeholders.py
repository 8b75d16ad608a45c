"""Clearing placeholders: `-999` among temperatures, or a stray `n/a` in a column that leaves its blanks empty."""

from collections.abc import Iterator

import numpy as np

from relatrix_models.data.table import Column
from relatrix_models.tables.cleaning.cells import Cells
from relatrix_models.tables.cleaning.draft import Draft
from relatrix_models.tables.cleaning.findings import Finding, Repair, quote
from relatrix_models.tables.constraints.constraint import MIN_SUPPORT, show_value
from relatrix_models.tables.constraints.grouping import BLANK
from relatrix_models.tables.constraints.placeholders import NO_VALUE_SIGNS

_REPEATED = 0.97
_ALONE = 0.85  # one 999 far from the rest may still be a true extreme
_NEXT_TO_ZERO = 0.6  # a rare -1 below 0 may be the end of the range, as in a difference
_FEWEST_NEXT_TO_ZERO = 3
_STRAY_MARK = 0.9
_STRAY_WORD = 0.3  # in a category, `none` or `unknown` is often an answer
_NEGATIVE_NINES = [-999, -9999, -99999]
_RARE = 0.03
_MOST_COMMON = 0.1  # a mark in more of the rows than this is how the column writes a blank


def find_placeholders(draft: Draft) -> Iterator[Finding]:
    for name, placeholder in draft.constraints.placeholders.items():
        column = draft[name].column
        others = draft.constraints.table[name].values
        span = f"{show_value(column, np.nanmin(others))} to {show_value(column, np.nanmax(others))}"
        for value in placeholder.values:
            rows = np.flatnonzero(column.values == value).tolist()
            probability = _REPEATED if len(rows) > 1 or value < 0 else _ALONE
            if value == -1 and np.nanmin(others) == 0 and len(rows) < _FEWEST_NEXT_TO_ZERO:
                probability = _NEXT_TO_ZERO
            reason = f"{show_value(column, value)} stands for no value: the rest of {name} is from {span}"
            for row in rows:
                yield Finding(row, name, f"placeholder {value}", probability, reason, Repair(None, probability))
    for cells in draft.columns:
        yield from _find_stray_marks(cells, draft)
        yield from _find_zeroed_patterns(cells)
        if cells.column.kind == "number":
            yield from _find_negative_nines(draft.constraints.table[cells.name])


def _find_negative_nines(column: Column) -> Iterator[Finding]:
    """A few other negative numbers, which may be errors themselves, hide these from the search for constraints."""
    values = column.values[~column.is_blank]
    is_nines = np.isin(column.values, _NEGATIVE_NINES) & ~np.isin(-column.values, values[values > 0])
    if np.sum(values < 0) - is_nines.sum() <= _RARE * len(values) and len(values) >= 2 * MIN_SUPPORT:
        for row in np.flatnonzero(is_nines).tolist():
            value = column.values[row]
            reason = f"{show_value(column, value)} stands for no value: {column.name} is hardly ever negative"
            yield Finding(row, column.name, f"placeholder {value}", _ALONE, reason, Repair(None, _ALONE))


def _find_zeroed_patterns(cells: Cells) -> Iterator[Finding]:
    """A date or a telephone number that is all zeros, such as `0000-00-00`."""
    for code in np.flatnonzero(cells.matches(r"^\(?0{2,4}\)?[-/. ]0{2,4}[-/.]0{2,4}( 00:00:00)?$")).tolist():
        reason = f"{quote(cells.texts[code])} stands for no value"
        for row in cells.rows_with(code):
            yield Finding(row, cells.name, "zeros", _STRAY_MARK, reason, Repair(None, _STRAY_MARK))


def _find_stray_marks(cells: Cells, draft: Draft) -> Iterator[Finding]:
    """A table that writes its blanks as `NA` keeps them. Only a mark that is not its usual one is cleared."""
    marks = np.flatnonzero(cells.means_no_value).tolist()
    empty_count = int(np.sum(cells.codes == BLANK))
    for code in marks:
        text = cells.texts[code]
        count = cells.counts[code]
        if count > _MOST_COMMON * len(draft) or (count > empty_count and _is_convention(text, draft)):
            continue
        is_plainly_blank = cells.is_measure or cells.number_style or NO_VALUE_SIGNS.fullmatch(text)
        if not is_plainly_blank and count > 1:
            continue
        probability = _STRAY_MARK if is_plainly_blank else _STRAY_WORD
        reason = f"{quote(text)} stands for no value"
        for row in cells.rows_with(code):
            yield Finding(row, cells.name, f"placeholder {text}", probability, reason, Repair(None, probability))


def _is_convention(mark: str, draft: Draft) -> bool:
    """Whether most of the table's blanks are written with this mark."""
    marked = 0
    blank = 0
    for cells in draft.columns:
        code = cells.code_of(mark) if cells.means_no_value.any() else BLANK
        marked += 0 if code == BLANK else int(cells.counts[code])
        blank += int(np.sum(cells.codes == BLANK) + cells.counts[cells.means_no_value].sum())
    return 2 * marked > blank
