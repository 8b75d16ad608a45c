"""Cells that are out of order: off a sequence that runs down the rows, or a date after one that it should precede."""

from collections.abc import Iterator

import numpy as np

from relatrix_models.tables.cleaning.density import Density
from relatrix_models.tables.cleaning.draft import Draft
from relatrix_models.tables.cleaning.findings import Finding, Repair
from relatrix_models.tables.constraints.constraint import show_value
from relatrix_models.tables.constraints.orders import Order
from relatrix_models.tables.constraints.sequences import Progression

_IN_SEQUENCE = 0.93
_OUT_OF_ORDER = 0.4  # for each of the two dates
_SWAPPED = 0.2  # the odds that two dates in the wrong order were swapped, and not one of them mistyped
_SLIPPED_DAY = 0.03  # of mistyped dates
_SURE = 0.95


def find_broken_orders(draft: Draft) -> Iterator[Finding]:
    for name, sequence in draft.constraints.sequences.items():
        yield from _find_breaks_in_sequence(name, sequence, draft)
    if sum(cells.column.kind == "date" for cells in draft.columns) > 1:
        for order in draft.constraints.orders:
            if draft[order.lower].column.kind == "date":
                yield from _find_late_dates(order, draft)


def _find_breaks_in_sequence(name: str, sequence: Progression, draft: Draft) -> Iterator[Finding]:
    column = draft.constraints.table[name]
    implied = sequence.solve(column.values)
    is_off = ~np.isnan(implied) & ~(np.abs(implied - column.values) < abs(sequence.step) / 100)
    is_off[[0, -1]] &= column.is_blank[[0, -1]]  # a jump at either end is as likely a missing row
    rows = np.flatnonzero(is_off)
    # Where another row has the implied value, the rows may only be out of order.
    is_taken = np.isin(implied[rows], column.values[rows])
    for row, taken in zip(rows.tolist(), is_taken.tolist(), strict=True):
        chance = _IN_SEQUENCE / 2 if taken else _IN_SEQUENCE
        repair = Repair(show_value(column, implied[row]), chance, float(implied[row]))
        yield Finding(row, name, "sequence", chance, sequence.text, repair)


def _find_late_dates(order: Order, draft: Draft) -> Iterator[Finding]:
    """Two dates were swapped if they lie as far apart as in other rows. A mistyped date may lie anywhere."""
    lower, upper = draft.constraints.table[order.lower], draft.constraints.table[order.upper]
    gaps = upper.values - lower.values
    rows = np.flatnonzero(gaps < 0)
    span = max(np.nanquantile(lower.values, 0.95) - np.nanquantile(lower.values, 0.05), 1)
    # A slip in the day's last digit leaves a small gap too, so a small gap says less.
    odds = Density.fit(gaps[gaps >= 0]).per_unit(-gaps[rows]) / (1 / span + _SLIPPED_DAY / (1 - gaps[rows]))
    probabilities = np.zeros(len(rows))
    for _ in range(10):
        others = probabilities.sum() - probabilities
        prior = (_SWAPPED + others) / (len(rows) - others)
        probabilities = prior * odds / (1 + prior * odds)
    reason = f"{order.text} in {round(order.confidence * order.support):,} of {order.support:,} rows"
    for row, chance in zip(rows.tolist(), (_SURE * probabilities).tolist(), strict=True):
        for column, other in ((lower, upper), (upper, lower)):
            swapped = Repair(show_value(other, other.values[row]), chance, float(other.values[row]))
            suspicion = chance + (1 - chance) * _OUT_OF_ORDER
            yield Finding(row, column.name, order.text, suspicion, reason, swapped if chance > 0.5 else None)
