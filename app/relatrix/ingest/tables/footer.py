"""Finding the rows of a spooled table that are no records: totals, subtotals, averages and closing notes.

A firm may be called Total, so a row's label is never enough: its figures must be those that the rows above give.
"""

import re
from collections import deque
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relatrix.ingest.tables.column_units import choose_unit
from relatrix.ingest.tables.number_format import NumberFormat
from relatrix.ingest.tables.spool import Rows, Spool
from relatrix.ingest.tables.survey import DECIMAL_COMMA

_TOTAL_WORDS = (
    "(?:grand |sub-? ?|sous-)?totals?|sum|(?:zwischen|gesamt)?summe|(?:ins)?gesamt|(?:gesamt)?ergebnis|totale|"
    "(?:sub)?totaal|totalt|somme|summa|razem|celkem|toplam|итого|всего|合计|合計|小计|小計|总计|総計"
)
_TOTAL = re.compile(rf"(?:{_TOTAL_WORDS}):?", re.IGNORECASE)
# As in `North Total` and `All regions`. The pattern is for both Arrow and Python.
_WITH_TOTAL = rf"(?i)(?:^|[ (])(?:{_TOTAL_WORDS})(?:$|[ :,)])|^(?:all|alle|overall|ensemble)(?:$| )"
_STATISTIC = re.compile(
    r"(?:average|avg|mean|median|count|min|minimum|max|maximum|sd|std ?dev|durchschnitt|mittelwert|moyenne):?",
    re.IGNORECASE,
)
NOTE = re.compile(
    r"(?:sources?|(?:foot)?notes?|quelle|fuente|fonte)(?: ?:|$)|\*+ ?\w+ |©|\(\d+ rows?( affected)?\)$", re.IGNORECASE
)

_LABEL_COLUMNS = 4  # a pivot table names a subtotal in the column of its group, which is one of the first
_LAST_ROWS = 60  # statistical offices close a table with dozens of notes
_MOST_CANDIDATE_CELLS = 2_000_000  # of the rows whose figures are held and compared
_MOST_UNNAMED_ROWS = 1_000  # with more, a blank first cell is usual in the table
_MOST_GROUPS = 200  # how many subtotals back the rows of a higher total may start
_MOST_GROUP_ROWS = 2_000  # under a subtotal that stands above them
_ROUNDING = 0.005  # by which published figures may miss their total
_SENTENCE_WORDS = 5

Figures = NDArray[np.float64]  # one for each column of numbers; NaN where a row has none


class ExtraRow(NamedTuple):
    """A row that is no record, or that is labelled as a total though its figures do not show it."""

    number: int  # in the spool
    line: int
    label: str
    role: Literal["total", "note", "unproven_total"]  # the last is kept as a record


@dataclass
class _Candidate:
    """A row that may be a total or a note. `_add_figures` fills in all but its first three fields."""

    number: int
    line: int
    cells: list[str | None]
    figures: Figures = field(default_factory=lambda: np.empty(0))
    sums_above: Figures = field(default_factory=lambda: np.empty(0))  # of all rows above it, totals included
    counts_above: Figures = field(default_factory=lambda: np.empty(0))  # of the figures in those sums
    labels: list[str] = field(default_factory=list)  # its cells that are no figures

    @property
    def texts(self) -> list[str]:
        return [cell for cell in self.cells if cell]


def find_extra_rows(spool: Spool, decimal_mark: str | None) -> list[ExtraRow]:
    """The table's totals and notes, in its order. `decimal_mark` is the one that the options give."""
    if not len(spool):
        return []
    candidates = _find_candidates(spool)
    closing = _closing_lines(candidates, spool)
    candidates = [row for row in candidates if row.number < len(spool) - len(closing) + 1]
    formats = _number_formats(spool, decimal_mark)
    extra = []
    if formats and candidates and _may_have_totals(candidates, formats, spool):
        extra = _find_totals(candidates, _add_figures(candidates, formats, spool))
        only_last_is_total = [(row.role, row.number) for row in extra] == [("unproven_total", candidates[-1].number)]
        if only_last_is_total:
            extra = _find_heading_totals(candidates[-1], formats, spool) or extra
    follows_totals = bool(extra) and extra[-1].role == "total" and extra[-1].number == candidates[-1].number
    return extra + _find_notes(closing, candidates[-1] if candidates else None, follows_totals, spool)


def _find_candidates(spool: Spool) -> list[_Candidate]:
    """The first row, the last ones, and those that are labelled as totals or not at all."""
    width = len(spool.surveys)
    label_places = [place for place, survey in enumerate(spool.surveys[:_LABEL_COLUMNS]) if not survey.plain]
    unnamed_are_rare = len(spool) - spool.surveys[0].filled <= _MOST_UNNAMED_ROWS
    candidates: list[_Candidate] = []
    for rows in spool:
        wanted = (rows.numbers == 1) | (rows.numbers > len(spool) - _LAST_ROWS)
        if len(candidates) * width < _MOST_CANDIDATE_CELLS:
            masks = [pc.match_substring_regex(rows.cells(place).texts, _WITH_TOTAL) for place in label_places]
            if unnamed_are_rare:
                masks.append(rows.cells(0).texts.is_null())
            for mask in masks:
                wanted |= mask.fill_null(False).to_numpy(zero_copy_only=False)
        if wanted.any():
            candidates += _take_rows(rows, np.flatnonzero(wanted), width)
    return candidates


def _take_rows(rows: Rows, places: NDArray[np.intp], width: int) -> list[_Candidate]:
    columns = [rows.cells(column).texts.take(places).to_pylist() for column in range(width)]
    return [
        _Candidate(int(rows.numbers[place]), int(rows.lines[place]), list(cells))
        for place, cells in zip(places, zip(*columns, strict=True), strict=True)
    ]


def _closing_lines(candidates: list[_Candidate], spool: Spool) -> list[_Candidate]:
    """The last rows, for as long as each has just one cell. In a table of two columns that is common in records."""
    count = 0
    while count < min(len(spool) - 1, _LAST_ROWS - 1) and len(candidates[-1 - count].texts) == 1:
        count += 1
    lines = candidates[len(candidates) - count :] if len(spool.surveys) > 2 else []
    while lines and not any(character.isalpha() for character in lines[0].texts[0]):
        del lines[0]
    return lines


def _find_notes(
    closing: list[_Candidate], last_row: _Candidate | None, follows_totals: bool, spool: Spool
) -> list[ExtraRow]:
    """The closing lines from the first that is plainly a note."""
    first_cells = spool.surveys[0].examples[: len(spool) - len(closing)]
    has_short_names = sum(len(cell.split()) < _SENTENCE_WORDS for cell in first_cells) > 0.9 * len(first_cells)
    previous = last_row
    for index, row in enumerate(closing):
        text = row.texts[0]
        follows_gap = previous is not None and row.line > previous.line + 1
        is_sentence = has_short_names and len(text.split()) >= _SENTENCE_WORDS
        if follows_totals or NOTE.match(text) or _TOTAL.fullmatch(text) or (follows_gap and is_sentence):
            return [
                ExtraRow(one.number, one.line, one.texts[0], "total" if _TOTAL.fullmatch(one.texts[0]) else "note")
                for one in closing[index:]
            ]
        previous = row
    return []


def _number_formats(spool: Spool, decimal_mark: str | None) -> dict[int, NumberFormat]:
    """For each column that mostly holds numbers, by its place."""
    surveys = {
        place: survey
        for place, survey in enumerate(spool.surveys)
        if survey.numbers.readable > survey.numbers.unreadable
    }
    proven_ways = {survey.numbers.proven_way for survey in surveys.values()} - {None}
    formats = {}
    for place, survey in surveys.items():
        own = survey.numbers.proven_way
        has_comma = proven_ways == {DECIMAL_COMMA} if own is None else own == DECIMAL_COMMA
        unit = choose_unit("", survey, known_to_be_numbers=True)
        formats[place] = NumberFormat(decimal_mark or ("," if has_comma else "."), unit.name, unit.factors)
    return formats


def _may_have_totals(candidates: list[_Candidate], formats: dict[int, NumberFormat], spool: Spool) -> bool:
    """A quick test that spares most tables a pass over their numbers.

    A total with no telling label is a large part of its columns' sums: half of them, if it is the only one.
    """
    for row in candidates:
        labels = [cell for cell in row.cells[:_LABEL_COLUMNS] if cell]
        if not row.cells[0] or any(re.search(_WITH_TOTAL, cell) or _STATISTIC.fullmatch(cell) for cell in labels):
            return True
    uses = [use for place in formats for use in spool.surveys[place].units.values()]
    return sum(4 * use.largest >= use.total_magnitude > 0 for use in uses) > 1


def _add_figures(candidates: list[_Candidate], formats: dict[int, NumberFormat], spool: Spool) -> Figures:
    """Gives each candidate its figures and the sums above it. Returns the sums of the whole table."""
    by_number = {row.number: row for row in candidates}
    wanted = np.fromiter(by_number, np.int64)
    sums = np.zeros(len(formats))
    counts = np.zeros(len(formats))
    for rows in spool:
        figures = np.column_stack([_read_figures(rows, place, number, spool) for place, number in formats.items()])
        known = ~np.isnan(figures)
        values = np.where(known, figures, 0)
        running_sums = sums + np.cumsum(values, axis=0)
        running_counts = counts + np.cumsum(known, axis=0)
        for place in np.flatnonzero(np.isin(rows.numbers, wanted)):
            row = by_number[int(rows.numbers[place])]
            row.figures = figures[place].copy()
            row.sums_above = running_sums[place] - values[place]
            row.counts_above = running_counts[place] - known[place]
            with_figures = {column for column, is_known in zip(formats, known[place], strict=True) if is_known}
            row.labels = [cell for column, cell in enumerate(row.cells) if cell and column not in with_figures]
        sums = running_sums[-1]
        counts = running_counts[-1]
    return sums


def _read_figures(rows: Rows, place: int, number: NumberFormat, spool: Spool) -> Figures:
    cells = rows.cells(place)
    is_plain = spool.surveys[place].plain and number.decimal_mark == "."
    if is_plain and not cells.texts.null_count and spool.surveys[place].filled == len(spool):
        values = pc.cast(cells.texts, pa.float64())
    else:
        values = number.read(cells.texts, cells.typed)
    figures: Figures = values.to_numpy(zero_copy_only=False)
    return figures


class _Span(NamedTuple):
    """What the records of a stretch of rows add up to."""

    sums: Figures
    counts: Figures


def _find_totals(candidates: list[_Candidate], table_sums: Figures) -> list[ExtraRow]:
    """Goes down the table. A total sums the records since the top, or since an earlier total."""
    nothing = np.zeros(len(table_sums))
    of_totals = _Span(nothing, nothing)  # what the totals found so far have added to the sums above a row
    group_starts: deque[_Span] = deque(maxlen=_MOST_GROUPS)
    extra: list[ExtraRow] = []
    for row in candidates:
        above = _Span(row.sums_above - of_totals.sums, row.counts_above - of_totals.counts)
        is_near_end = row.number >= candidates[-1].number - 2  # averages or the like may follow
        follows_total = bool(extra) and extra[-1].role == "total" and extra[-1].number == row.number - 1
        spans = [above]
        if not row.cells[0] or _is_called_total(row):
            spans += [_Span(above.sums - start.sums, above.counts - start.counts) for start in reversed(group_starts)]
        if any(_sums_up(row, span, is_near_end) for span in spans) or _is_statistic(row, above, follows_total):
            extra.append(ExtraRow(row.number, row.line, _label(row), "total"))
            of_totals = _Span(of_totals.sums + np.nan_to_num(row.figures), of_totals.counts + ~np.isnan(row.figures))
            group_starts.append(above)
        elif any(_TOTAL.fullmatch(label) for label in row.labels[:_LABEL_COLUMNS]) and row.number > 1:
            extra.append(ExtraRow(row.number, row.line, _label(row), "unproven_total"))
    return _find_opening_total(candidates, table_sums - of_totals.sums) + extra


def _find_opening_total(candidates: list[_Candidate], record_sums: Figures) -> list[ExtraRow]:
    """A first row that sums all others. One with a name of its own, as a country above its regions has, is kept."""
    row = candidates[0]
    below = _Span(record_sums - np.nan_to_num(row.figures), np.full(len(record_sums), candidates[-1].number - 1.0))
    if below.counts[0] > 1 and _sums_up(row, below, is_at_an_end=True):
        return [ExtraRow(row.number, row.line, _label(row), "total" if _is_called_total(row) else "unproven_total")]
    is_named_total = any(_TOTAL.fullmatch(label) for label in row.labels[:_LABEL_COLUMNS])
    return [ExtraRow(row.number, row.line, _label(row), "unproven_total")] if is_named_total else []


def _find_heading_totals(last: _Candidate, formats: dict[int, NumberFormat], spool: Spool) -> list[ExtraRow]:
    """A pivot table's subtotals, each above its group under the group's bare name, and then its `last` row.

    With one level of groups the rows add up to twice the grand total, with two levels to three times, and so on.
    """
    if last.number * len(formats) > _MOST_CANDIDATE_CELLS:
        return []
    batches = [[_read_figures(rows, place, number, spool) for place, number in formats.items()] for rows in spool]
    figures = np.nan_to_num(np.vstack([np.column_stack(columns) for columns in batches]))[: last.number - 1]
    grand_totals = np.nan_to_num(last.figures)
    for levels in range(1, _LABEL_COLUMNS):
        if grand_totals.any() and np.allclose(last.sums_above, (levels + 1) * grand_totals):
            places = np.array(_find_group_heads(figures, levels))
            heads = []
            for rows in spool:
                heads += _take_rows(rows, np.flatnonzero(np.isin(rows.numbers, places + 1)), len(spool.surveys))
            if not heads:
                return []
            return [ExtraRow(row.number, row.line, row.texts[0], "total") for row in [*heads, last]]
    return []


def _find_group_heads(figures: Figures, levels: int) -> list[int]:
    """The rows that head groups, if `figures` consists of groups nested so deep. Otherwise none."""
    sums = np.cumsum(figures, axis=0)
    heads: list[int] = []
    start = 0
    while start < len(figures):
        following = sums[start + 1 : start + 1 + _MOST_GROUP_ROWS] - sums[start]
        ends = np.flatnonzero(np.isclose(following, levels * figures[start]).all(axis=1))
        if not len(ends):
            return []
        end = start + 2 + int(ends[-1])  # the last, since a group may end in zeros
        inner = _find_group_heads(figures[start + 1 : end], levels - 1) if levels > 1 else []
        if levels > 1 and not inner:
            return []
        heads += [start, *(start + 1 + place for place in inner)]
        start = end
    return heads


def _sums_up(row: _Candidate, span: _Span, is_at_an_end: bool) -> bool:
    """Whether the row is the span's total. The less that its label says, the more of its figures must be the sums."""
    is_stated = np.nan_to_num(row.figures) != 0
    figure_count = int(is_stated.sum())
    record_count = int(span.counts.max())
    is_exact = is_stated & np.isclose(row.figures, span.sums, rtol=1e-9, atol=0)
    is_near = is_stated & np.isclose(row.figures, span.sums, rtol=_ROUNDING, atol=0)
    near_count = int(is_near.sum())
    if not near_count:
        return False
    if not _is_called_total(row):
        all_exact = int(is_exact.sum()) == figure_count
        if not row.labels:
            return (
                record_count > 2 and figure_count > 1 and (all_exact or (is_at_an_end and near_count == figure_count))
            )
        is_named = bool(row.cells[0])
        return is_at_an_end and is_named and all_exact and figure_count > 1 and record_count + figure_count > 6
    # A record has all of its cells, while a total leaves out those that describe one record.
    has_gaps = not all(row.cells)
    if record_count == 1:
        return int(is_exact.sum()) == figure_count and (figure_count > 1 or has_gaps)
    if any(_TOTAL.fullmatch(label) for label in row.labels):
        return has_gaps or 2 * near_count >= figure_count
    if near_count > 1:
        return 2 * near_count >= figure_count
    explained_count = int((is_near | _are_means(row, span)).sum())
    return explained_count == figure_count and (has_gaps or (record_count > 2 and bool(is_exact.any())))


def _is_statistic(row: _Candidate, above: _Span, follows_total: bool) -> bool:
    """Whether the row is an average or the like. Max is a name too, so it must follow a total or hold the means."""
    if len(row.labels) != 1 or not _STATISTIC.fullmatch(row.labels[0]):
        return False
    figures = int((~np.isnan(row.figures)).sum())
    holds_means = figures > 1 and int(_are_means(row, above).sum()) == figures and above.counts.max() > 2
    return holds_means or (follows_total and (row.labels[0].casefold() not in ("max", "min") or not all(row.cells)))


def _are_means(row: _Candidate, span: _Span) -> NDArray[np.bool_]:
    means = span.sums / np.maximum(span.counts, 1)
    are_means: NDArray[np.bool_] = (row.figures != 0) & np.isclose(row.figures, means, rtol=_ROUNDING, atol=0)
    return are_means


def _is_called_total(row: _Candidate) -> bool:
    return any(re.search(_WITH_TOTAL, label) for label in row.labels[:_LABEL_COLUMNS])


def _label(row: _Candidate) -> str:
    return " ".join(row.labels[:_LABEL_COLUMNS])
