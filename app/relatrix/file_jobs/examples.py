"""Finding which rows of a table the user's corrected rows are, and what each of their cells should say."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relatrix.file_jobs.edits import spell
from relatrix.file_jobs.frames import library_of
from relatrix.file_jobs.new_table import unused_name
from relatrix.file_jobs.sheets import FRAME, Sheet, Source
from relatrix.ingest.escapes import GUARDED
from relatrix.ingest.problems import bad_option, listed

Corrections = dict[tuple[int, str], str | None]  # by row and column: the right text, or None for a blank
Rows = NDArray[np.int64]

_MOST_COMPARISONS = 10**9  # of cells, when rows are found by their likeness: a few seconds' work


def align_examples(source: Source, examples: Source) -> dict[Sheet, Corrections]:
    """Each table of the examples belongs to the source's table that has most of its columns."""
    corrections: dict[Sheet, Corrections] = {}
    for given in examples.sheets:
        sheet = max(source.sheets, key=lambda one: (len(_shared_columns(one, given)), one.name == given.name))
        names = _shared_columns(sheet, given)
        if not names:
            detail = f"{examples.name} has none of the columns of {source.name}: {listed(list(sheet.columns))}."
            raise bad_option(f"{detail} Give corrected rows under the same header.")
        texts = {name: _as_written(sheet, given, name) for name in names}
        rows = _find_rows(source, sheet, examples, given, texts)
        for name in names:
            cells = zip(rows.tolist(), texts[name].to_pylist(), strict=True)
            corrections.setdefault(sheet, {}).update({(row, name): text for row, text in cells})
    return {sheet: _without_respellings(sheet, cells, examples) for sheet, cells in corrections.items()}


def _shared_columns(sheet: Sheet, given: Sheet) -> list[str]:
    return [column.name for column in sheet.table.columns if column.name in given.columns]


def _as_written(sheet: Sheet, given: Sheet, name: str) -> pa.Array:
    """The examples' cells of one column. Where their file holds values, they are spelled as the sheet's own are."""
    column = given.columns[name]
    own = sheet.columns[name]
    texts = column.cells.texts
    if column.is_typed and own.spelling.kind in ("number", "date") and column.spelling.kind == own.spelling.kind:
        values = [None if np.isnan(value) else value for value in column.to_column().values.tolist()]
        return pc.coalesce(pa.array(spell(own, values, rounded=False), pa.string()), texts)
    return pc.replace_substring_regex(texts, GUARDED, r"\1") if given.delimiter else texts


def _without_respellings(sheet: Sheet, cells: Corrections, examples: Source) -> Corrections:
    """A spreadsheet saves `5.10` as `5.1`, and `007` as `7`. A person who left such a cell did not correct it."""
    kept = {}
    for (row, name), text in cells.items():
        own = sheet.columns[name].cells.texts[row].as_py()
        is_same_number = _is_number(own) and _is_number(text) and float(own) == float(str(text))
        is_shorter = is_same_number and len(str(text)) < len(own)
        kept[row, name] = own if is_shorter and examples.format != FRAME else text
    return kept


def _is_number(text: str | None) -> bool:
    return re.fullmatch(r"-?\d+(?:\.\d+)?", text or "") is not None


def _find_rows(source: Source, sheet: Sheet, examples: Source, given: Sheet, texts: dict[str, pa.Array]) -> Rows:
    """By the first of these that there is: their line numbers, a column that names rows, an index, or likeness."""
    heading = unused_name("row" if source.format == FRAME else "line", sheet)
    if heading in given.columns:
        own_numbers = np.arange(len(sheet.lines)) if source.format == FRAME else sheet.lines
        rows = _look_up(given.columns[heading].cells.texts, pa.array(own_numbers).cast(pa.string()))
        if rows is None:
            raise bad_option(f"In {examples.name}, each `{heading}` must be that of one row of {source.name}.")
        return rows
    for name in sorted(texts, key=lambda name: name != sheet.table.key):
        names_rows = name in (sheet.table.key, next(iter(sheet.columns)))
        if names_rows and (rows := _look_up(texts[name], sheet.columns[name].cells.texts)) is not None:
            return rows
    by_index = _by_index(source, examples)
    if by_index is None and len(given.lines) == len(sheet.lines):
        by_index = np.arange(len(sheet.lines))
    if by_index is not None and _are_alike(sheet, texts, by_index).mean() > 1 / 2:
        return by_index
    return _by_likeness(sheet, examples, given, texts)


def _look_up(wanted: pa.Array, names: pa.Array) -> Rows | None:
    """None unless each wanted text is there once, and is wanted once."""
    rows = pc.index_in(wanted, names, skip_nulls=True)
    if rows.null_count or pc.is_in(names, wanted).true_count != len(wanted) or len(pc.unique(rows)) != len(wanted):
        return None
    return np.asarray(rows.to_numpy(), np.int64)


def _by_index(source: Source, examples: Source) -> Rows | None:
    """Between two pandas frames. An index of 0, 1, 2 may as well be one that was reset, so it says nothing."""
    own, given = (library_of(one.frame).index(one.frame, slice(None)) for one in (source, examples))
    if own is None or given is None or not own.is_unique or list(given) == list(range(len(given))):
        return None
    rows = np.asarray(own.get_indexer(given), np.int64)
    return rows if (rows >= 0).all() else None


def _are_alike(sheet: Sheet, texts: dict[str, pa.Array], rows: Rows) -> NDArray[np.bool_]:
    """Whether each example has at least a third of its row's cells. A row with more errors would be another row."""
    equal = np.zeros(len(rows))
    for name, given in texts.items():
        own = sheet.columns[name].cells.texts.take(rows)
        equal += pc.equal(own.fill_null(""), given.fill_null("")).to_numpy(zero_copy_only=False)
    return 3 * equal >= len(texts)


def _by_likeness(sheet: Sheet, examples: Source, given: Sheet, texts: dict[str, pa.Array]) -> Rows:
    """Each example is the row that shares the most cells with it, where a rare value counts for a little more."""
    remedy = "Keep the table's ids in the examples, or give each its `line`."
    if len(given.lines) * len(sheet.lines) * len(texts) > _MOST_COMPARISONS:
        raise bad_option(f"{examples.name} has too many rows to find each by its cells. {remedy}")
    columns = []
    for name, cells in texts.items():
        own = pc.dictionary_encode(sheet.columns[name].cells.texts.fill_null(""))
        wanted = pc.index_in(cells.fill_null(""), own.dictionary).fill_null(-1)
        columns.append((own.indices.to_numpy(), wanted.to_numpy()))
    rows = np.empty(len(given.lines), np.int64)
    for example in range(len(rows)):
        scores = np.zeros(len(sheet.lines))
        for own_codes, wanted_codes in columns:
            is_equal = own_codes == wanted_codes[example]
            scores += is_equal * (1 + 1 / max(is_equal.sum(), 1))
        scores[rows[:example]] = -1
        rows[example] = scores.argmax()
    if len(unlike := given.lines[~_are_alike(sheet, texts, rows)]):
        raise bad_option(f"Line {unlike[0]} of {examples.name} is like no row of the table. {remedy}")
    return rows
