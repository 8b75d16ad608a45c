"""Columns that repeat others: a full name made of first and last, and the year or the month of a date."""

from collections import Counter
from collections.abc import Iterator
from itertools import permutations

import numpy as np
import pyarrow.compute as pc

from relatrix_models.tables.cleaning.cells import Cells
from relatrix_models.tables.cleaning.draft import Draft
from relatrix_models.tables.cleaning.findings import LOWEST_SUSPICION, Finding, Repair
from relatrix_models.tables.cleaning.systematic import discount_systematic
from relatrix_models.tables.constraints.constraint import MIN_SUPPORT, Floats, Ints
from relatrix_models.tables.constraints.grouping import BLANK, sample_rows

_SEPARATORS = (" ", ", ", "-", "_", "/", " - ", ".")
_SAMPLED_ROWS = 20
_TRUST = 0.97
_MOST_BROKEN = 0.15  # of the rows; a rule that is broken so often is as likely loose as dirty
_WHOLE_TO_BLAME = 0.7  # where the whole and its parts look equally sound
_IN_DOUBT = 0.4
_DATE_TO_BLAME = 0.1


def find_broken_concatenations(draft: Draft) -> Iterator[Finding]:
    for whole, first, separator, second in _list_concatenations(draft):
        joined = pc.binary_join_element_wise(first.column.texts, second.column.texts, separator)
        agrees = pc.equal(joined, whole.column.texts)
        support = len(agrees) - agrees.null_count
        trust = _estimate_trust(agrees.false_count, support)
        reason = f"{whole.name} is {first.name} and {second.name} joined in {agrees.true_count:,} of {support:,} rows"
        rows = np.flatnonzero(~agrees.fill_null(False).to_numpy(zero_copy_only=False))
        probabilities = discount_systematic(
            rows, np.full(len(rows), trust), [whole.name, first.name, second.name], draft
        )
        for row, chance in zip(rows.tolist(), probabilities.tolist(), strict=True):
            for cells, text, blame in _blame(row, whole, first, separator, second):
                if chance * blame >= LOWEST_SUSPICION:
                    yield Finding(row, cells.name, "joined", chance * blame, reason, Repair(text, chance * blame))


def _list_concatenations(draft: Draft) -> Iterator[tuple[Cells, Cells, str, Cells]]:
    """Each column that is two others with a separator between them in most of some random rows."""
    rows = sample_rows(len(draft), _SAMPLED_ROWS).tolist()
    varied = [cells for cells in draft.columns if len(cells.distinct) > 1]
    votes: Counter[tuple[Cells, Cells, str, Cells]] = Counter()
    for row in rows:
        by_text: dict[str | None, list[Cells]] = {}
        for cells in varied:
            by_text.setdefault(cells.column.texts[row].as_py(), []).append(cells)
        texts = [text for text in by_text if text]
        for text, start in permutations(texts, 2):
            for separator in _SEPARATORS if text.startswith(start) else ():
                if text.startswith(separator, len(start)):
                    ends = by_text.get(text[len(start + separator) :], [])
                    votes.update(
                        (one, first, separator, end)
                        for one in by_text[text]
                        for first in by_text[start]
                        for end in ends
                    )
    wholes = set()
    for parts, count in votes.most_common():
        if count > max(len(rows) / 2, MIN_SUPPORT) and parts[0] not in wholes and not parts[0].is_measure:
            wholes.add(parts[0])
            yield parts


def _blame(row: int, whole: Cells, first: Cells, separator: str, second: Cells) -> Iterator[tuple[Cells, str, float]]:
    """Each cell that could mend the row, with its right text and the chance that it is the wrong one."""
    text, start, end = whole.text_at(row), first.text_at(row), second.text_at(row)
    if text is None:
        if start and end:
            yield whole, start + separator + end, 1.0
        return
    if end and text.endswith(separator + end):
        part, implied = first, text.removesuffix(separator + end)
    elif start and text.startswith(start + separator):
        part, implied = second, text.removeprefix(start + separator)
    else:
        if start and end:  # one error is likelier than two
            yield whole, start + separator + end, 1.0
        return
    own = part.text_at(row)
    if own is None:
        yield part, implied, 1.0
    elif set(own.split()) < set(implied.split()):  # a middle name or a title
        return
    else:
        # A misspelled part is found in no other row.
        for_whole = _WHOLE_TO_BLAME * (part.counts[part.codes[row]] - 0.9)
        for_part = (1 - _WHOLE_TO_BLAME) * (np.append(part.counts, 0)[part.code_of(implied)] + 0.1)
        yield whole, f"{start}{separator}{end}", for_whole / (for_whole + for_part)
        yield part, implied, for_part / (for_whole + for_part)


def find_broken_date_parts(draft: Draft) -> Iterator[Finding]:
    table = draft.constraints.table
    rows = sample_rows(len(draft), 10 * _SAMPLED_ROWS)
    numbers = [column for column in table.columns if column.kind == "number"]
    for date in (column for column in table.columns if column.kind == "date"):
        for name, parts in _split_dates(date.values).items():
            for column in numbers:
                agreeing = parts[rows][parts[rows] == column.values[rows]]
                if len(agreeing) > max(len(rows) / 2, MIN_SUPPORT) and np.ptp(agreeing) > 0:
                    rule = f"{column.name} is the {name} of {date.name}"
                    yield from _compare_with_parts(draft[column.name], parts, rule, date.name, draft)


def _split_dates(days: Floats) -> dict[str, Floats]:
    months = np.floor(np.nan_to_num(days)).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
    parts: dict[str, Ints] = {"year": months // 12 + 1970, "month": months % 12 + 1, "quarter": months % 12 // 3 + 1}
    return {name: np.where(np.isnan(days), np.nan, values) for name, values in parts.items()}


def _compare_with_parts(cells: Cells, parts: Floats, rule: str, date: str, draft: Draft) -> Iterator[Finding]:
    values = cells.column.values
    is_full = ~np.isnan(parts) & ~np.isnan(values)
    is_broken = is_full & (parts != values)
    trust = _estimate_trust(int(is_broken.sum()), int(is_full.sum()))
    # A date that lies outside the years of the other rows is the wrong one.
    is_usual = np.isin(parts, parts[is_full & ~is_broken])
    rows = np.flatnonzero(is_usual & (is_broken | (cells.codes == BLANK)))
    probabilities = np.where(is_broken[rows], trust * (1 - _DATE_TO_BLAME), trust)
    # A fiscal year, or a season, is off by one in rows of the same few months.
    is_next = np.abs(parts[rows] - values[rows]) == 1
    if is_next.sum() > max(is_broken.sum() / 2, 1):
        probabilities[is_next] = _IN_DOUBT
    probabilities = discount_systematic(rows, probabilities, [cells.name, date], draft)
    reason = f"{rule} in {np.sum(is_full & ~is_broken):,} of {is_full.sum():,} rows"
    for row, chance in zip(rows.tolist(), probabilities.tolist(), strict=True):
        yield Finding(row, cells.name, rule, chance, reason, Repair(f"{parts[row]:.0f}", chance, float(parts[row])))


def _estimate_trust(broken: int, support: int) -> float:
    return float(_TRUST / (1 + ((broken + 1) / support / _MOST_BROKEN) ** 4))
