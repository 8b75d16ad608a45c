"""What people put under a table's last row: totals, averages and notes."""

import math
import re

import pyarrow.compute as pc

from relatrix.ingest.tables import numbers
from relatrix.ingest.tables.spool import Spool
from relatrix.ingest.tables.survey import Cell, Cells

_TOTALS = r"(?:(?:grand |sub-? ?)?totals?|sum|(?:zwischen|gesamt)?summe|gesamt|totale|totaal|somme|合计|合計|итого)"
_TOTAL = re.compile(rf"{_TOTALS}:?", re.IGNORECASE)
_SUMMARY = re.compile(
    r"(?:average|avg|mean|median|count|min|minimum|max|maximum|durchschnitt|moyenne):?", re.IGNORECASE
)
_WITH_TOTAL = re.compile(rf"\b{_TOTALS}\b", re.IGNORECASE)
NOTE = re.compile(r"(?:sources?|notes?|quelle|fuente|fonte) ?:|\*+ ?\w+ |©|\(\d+ rows?( affected)?\)$", re.IGNORECASE)
_MOST_ROWS = 8


def start(columns: list[Cells]) -> int:
    """The place of the first of the last few rows that may be no data. Past the end if there is none."""
    size = len(columns[0].lines)
    rows = list(zip(*(cells.texts[-_MOST_ROWS:].to_pylist() for cells in columns), strict=True))
    for place, row in enumerate(rows, size - len(rows)):
        word = next(filter(None, row))
        unnamed = not row[0] and (size == 1 or any(other[0] for other in rows))
        if unnamed or _WITH_TOTAL.search(word) or _SUMMARY.fullmatch(word) or NOTE.match(word):
            return place
    return size


def first_total(cells: Cells) -> Cell | None:
    return cells.first(pc.match_substring_regex(cells.texts, f"^{_TOTALS}:?$", ignore_case=True))


def sums_up(row: list[Cells], spool: Spool, *, after_totals: bool) -> bool:
    """A firm may be called Total, but its figures are not the sums of the others'."""
    texts = _texts(row)
    sums, means = [], []
    for cells, survey in zip(row, spool.surveys, strict=True):
        values = [reading[0].as_py() for reading in numbers.parse(cells.texts)[:2]]
        if any(values) and survey.filled:
            ways = {0, 1} if survey.numbers.proven_way is None else {survey.numbers.proven_way}
            pairs = [(values[way], survey.totals[way]) for way in ways if values[way]]
            sums.append(any(math.isclose(value, total, rel_tol=0.005) for value, total in pairs))
            means.append(any(math.isclose(value * survey.filled, total, rel_tol=0.005) for value, total in pairs))
    if _TOTAL.fullmatch(texts[0]):
        return any(sums) or (len(texts) == 1 and len(row) > 2)
    if _SUMMARY.fullmatch(texts[0]):  # Max is a name too, and `mean` a method
        return after_totals or (len(means) == len(texts) - 1 > 1 and all(means) and len(spool) > 2)
    # With no such word alone, it takes every figure.
    enough = len(sums) > 0 if _WITH_TOTAL.search(texts[0]) else len(sums) == len(texts) > 1
    return enough and all(sums) and len(spool) > 2


def is_note(row: list[Cells], *, after_totals: bool) -> bool:
    texts = _texts(row)
    return len(texts) == 1 and len(row) > 2 and (after_totals or bool(NOTE.match(texts[0])))


def _texts(row: list[Cells]) -> list[str]:
    return [cells.texts[0].as_py() for cells in row if not cells.texts.null_count]
