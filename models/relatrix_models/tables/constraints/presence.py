"""A column that applies only if another is filled, as a refund and its reason, or blank, as debit and credit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from relatrix_models.data.table import Column, Table
from relatrix_models.tables.constraints.applicability import AppliesIf
from relatrix_models.tables.constraints.constraint import MIN_SUPPORT, Floats, Mask
from relatrix_models.tables.constraints.grouping import sample_rows

_MIN_CORRELATION = 0.8  # of two columns' blanks, in either direction
_SAMPLED_ROWS = 4000
_FEWEST_ROWS = 5  # on each side; fewer coincide by chance


@dataclass(frozen=True, eq=False)
class AppliesIfPresent(AppliesIf):
    """Only whether the ``condition`` has a value counts, so a blank there decides too."""

    needs_value: bool = True

    def excludes(self, condition_values: Floats) -> Mask:
        return np.asarray(np.isnan(condition_values) == self.needs_value)

    def is_undecided(self, condition_values: Floats) -> Mask:
        return np.zeros(len(condition_values), dtype=bool)


def mine_presence(table: Table, gaps: Mapping[str, Mask], known: Sequence[AppliesIf]) -> list[AppliesIf]:
    """For the blanks that the ``known`` conditions leave unexplained, at most one condition for a column."""
    names = [name for name, blank in gaps.items() if _FEWEST_ROWS <= blank.sum() <= len(table) - _FEWEST_ROWS]
    if len(names) < 2 or len(table) < 2 * MIN_SUPPORT:
        return []
    sampled = sample_rows(len(table), _SAMPLED_ROWS)
    blanks = np.column_stack([gaps[name][sampled] for name in names])
    found = []
    for name in names:
        is_open = np.ones(len(sampled), dtype=bool)
        for condition in known:
            if condition.dependent == name:
                values = condition.condition.values[sampled]
                is_open &= ~condition.excludes(values) & ~condition.is_undecided(values)
        own = gaps[name][sampled][is_open]
        if not _FEWEST_ROWS <= own.sum() <= len(own) - _FEWEST_ROWS:
            continue
        correlations = _correlate(own, blanks[is_open])
        for place in np.argsort(-np.abs(correlations), kind="stable").tolist():
            if abs(correlations[place]) < _MIN_CORRELATION:
                break
            other = table[names[place]]
            needs_value = bool(correlations[place] > 0)
            if other.name != name and (not needs_value or _is_optional_part(table[name], other, float(own.mean()))):
                found.append(_to_constraint(name, gaps[name], other, needs_value))
                break
    return found


def _correlate(own: Mask, others: Mask) -> Floats:
    """Of one mask with each column of ``others``. It is 0 for a constant column."""
    shares = others.mean(axis=0)
    covariances = own.mean() * (others[own].mean(axis=0) - shares)
    return np.asarray(covariances / np.maximum(own.std() * np.sqrt(shares * (1 - shares)), 1e-9))


def _is_optional_part(column: Column, other: Column, blank_share: float) -> bool:
    """Cells are also lost together. Two columns are blank on purpose if most rows lack them, or if they are an event:
    a date, and something about what happened then.
    """
    return blank_share > 0.5 or (column.kind == "date") != (other.kind == "date")


def _to_constraint(name: str, blank: Mask, other: Column, needs_value: bool) -> AppliesIf:
    excluded = other.is_blank == needs_value
    text = f"{name} applies only if {other.name} {'has a value' if needs_value else 'is blank'}"
    support, confidence = int(excluded.sum()), float(blank[excluded].mean())
    return AppliesIfPresent(
        (other.name, name), text, support, confidence, name, other, np.empty(0), needs_value=needs_value
    )
