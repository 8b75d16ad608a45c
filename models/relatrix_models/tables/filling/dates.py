"""Dates that follow another date in their row, as shipping follows ordering, and those that have not come yet."""

from dataclasses import dataclass

import numpy as np

from relatrix_models.data.table import Column
from relatrix_models.tables.constraints import Constraints
from relatrix_models.tables.constraints.applicability import log_likelihood
from relatrix_models.tables.constraints.constraint import Floats, Mask

_MOST_PENDING = 0.95
_CLEAR_EVIDENCE = 5.0  # in log likelihood: odds of 150 to one


@dataclass(frozen=True, eq=False)
class Delay:
    """A date as the days since its ``anchor``, which is far easier to predict than the date itself."""

    anchor: str
    days: Column  # negative if the anchor is the later date


def find_delay(constraints: Constraints, name: str) -> Delay | None:
    """From the date that is in order with this one and keeps closest to it, if that halves its spread."""
    column = constraints.table[name]
    if column.kind != "date":
        return None
    best = None
    best_spread = measure_spread(column.values) / 2
    for order in constraints.orders:
        if name in order.attributes:
            anchor = order.lower if order.upper == name else order.upper
            days = column.values - constraints.table[anchor].values
            gaps = constraints.gaps[name]
            is_of_use = not gaps.any() or np.any(gaps & ~constraints.table[anchor].is_blank)
            if is_of_use and measure_spread(days) < best_spread:
                best = Delay(anchor, Column.from_numbers(f"days from {anchor} to {name}", days))
                best_spread = measure_spread(days)
    return best


def measure_spread(values: Floats) -> float:
    """The mean absolute error of always answering with the median."""
    return float(np.nanmean(np.abs(values - np.nanmedian(values))))


def find_last_date(constraints: Constraints, name: str) -> float:
    """The last date in a column or in any that comes before it. Later columns may hold plans, such as due dates."""
    names = [name, *(order.lower for order in constraints.orders if order.upper == name)]
    return max(float(np.nanmax(constraints.table[one].values)) for one in names)


def find_pending(constraints: Constraints, name: str, delay: Delay) -> Mask:
    """The rows in which a blank date more likely lies after the table's last date than was left out.

    Rows that are old enough for any delay show how often the date is simply left out. If the newer rows are
    clearly no more often blank than that, the table holds only what has happened.
    """
    delays = np.sort(delay.days.values[~delay.days.is_blank])
    days_left = find_last_date(constraints, name) - constraints.table[delay.anchor].values
    has_happened = np.searchsorted(delays, days_left, side="right") / len(delays)
    is_old = days_left >= delays[-1]
    gap_rate = (constraints.gaps[name][is_old].sum() + 0.5) / (is_old.sum() + 1)
    is_new = days_left < delays[-1]
    blanks = constraints.gaps[name][is_new] * 1.0
    ones = np.ones(len(blanks))
    # Even on the last day, some events come at once.
    blank_rates = np.minimum(1 - has_happened[is_new] * (1 - gap_rate), _MOST_PENDING)
    evidence_against = np.sum(log_likelihood(blanks, ones, gap_rate) - log_likelihood(blanks, ones, blank_rates))
    return np.asarray(is_new & (1 - has_happened > gap_rate * has_happened) & (evidence_against < _CLEAR_EVIDENCE))
