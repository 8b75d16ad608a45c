"""A column that applies only if another is filled, as a refund and its reason, or blank, as debit and credit."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np

from relatrix_models.data.table import Column, Table
from relatrix_models.tables.constraints.applicability import AppliesIf, is_just_the_latest
from relatrix_models.tables.constraints.constraint import MIN_SUPPORT, Floats, Mask, RowValues
from relatrix_models.tables.constraints.grouping import sample_rows

_MIN_CORRELATION = 0.8  # of two columns' blanks, in either direction
_TOGETHER = 0.8  # of the rows from the first filled one to the last
_SAMPLED_ROWS = 4000
_FEWEST_ROWS = 5  # on each side; fewer coincide by chance


@dataclass(frozen=True, eq=False)
class AppliesIfPresent(AppliesIf):
    """Only whether the one condition has a value counts, so a blank there decides too."""

    needs_value: bool

    def excludes(self, rows: RowValues) -> Mask:
        return np.asarray(np.isnan(rows[self.conditions[0]]) == self.needs_value)

    def is_undecided(self, rows: RowValues) -> Mask:
        return np.zeros(len(rows[self.dependent]), dtype=bool)


def mine_presence(
    table: Table,
    gaps: Mapping[str, Mask],
    open_rows: Mapping[str, Mask],
    is_event: Callable[[str, str], bool],
    find_latest: Callable[[str], Mask],
) -> list[AppliesIf]:
    """At most one for a column. It is sought in its ``open_rows``, which no other condition has settled.

    Cells are also lost together, so two columns that share their blanks do so on purpose only if they are seldom
    filled, or if ``is_event`` says that they are a date and something about what happened then.
    """
    names = [name for name, blank in gaps.items() if _FEWEST_ROWS <= blank.sum() <= len(table) - _FEWEST_ROWS]
    if len(names) < 2 or len(table) < 2 * MIN_SUPPORT:
        return []
    sampled = sample_rows(len(table), _SAMPLED_ROWS)
    blanks = np.column_stack([gaps[name][sampled] for name in names])
    latest_of = cache(find_latest)
    found = []
    for name in names:
        is_open = open_rows[name][sampled]
        own = gaps[name][sampled][is_open]
        if not _FEWEST_ROWS <= own.sum() <= len(own) - _FEWEST_ROWS:
            continue
        correlations = _correlate(own, blanks[is_open])
        for place in np.argsort(-np.abs(correlations), kind="stable").tolist():
            if abs(correlations[place]) < _MIN_CORRELATION:
                break
            other = table[names[place]]
            needs_value = bool(correlations[place] > 0)
            excluded = other.is_blank == needs_value
            if other.name == name or is_just_the_latest(excluded, gaps[name], latest_of(name), is_state=True):
                continue
            if not needs_value or _is_seldom_filled(own) or is_event(name, other.name):
                found.append(_to_constraint(name, gaps[name], other, needs_value))
                break
    return found


def _correlate(own: Mask, others: Mask) -> Floats:
    """Of one mask with each column of ``others``. It is 0 for a constant column."""
    shares = others.mean(axis=0)
    covariances = own.mean() * (others[own].mean(axis=0) - shares)
    return np.asarray(covariances / np.maximum(own.std() * np.sqrt(shares * (1 - shares)), 1e-9))


def _is_seldom_filled(gaps: Mask) -> bool:
    """Filled rows that all stand together are only as far as someone has got with the work."""
    filled = np.flatnonzero(~gaps)
    return bool(gaps.mean() > 0.5 and len(filled) < _TOGETHER * (np.ptp(filled) + 1))


def _to_constraint(name: str, blank: Mask, other: Column, needs_value: bool) -> AppliesIf:
    excluded = other.is_blank == needs_value
    text = f"{name} applies only if {other.name} {'has a value' if needs_value else 'is blank'}"
    support, confidence = int(excluded.sum()), float(blank[excluded].mean())
    return AppliesIfPresent((other.name, name), text, support, confidence, needs_value)
