"""A column that applies if any of several others says so, as a question about pets does to owners of a cat or a dog."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from relatrix_models.data.table import Column
from relatrix_models.tables.constraints.applicability import AppliesIf, log_likelihood
from relatrix_models.tables.constraints.constraint import MIN_SUPPORT, Floats, Mask, RowValues, show_value
from relatrix_models.tables.constraints.grouping import sample_rows

_MOST_ANSWERS = 4  # of a column that can be part of a combination
_NEAREST_COLUMNS = 12
_MOST_PARTS = 5
_SAMPLED_ROWS = 2000
_MIN_BLANK_SHARE = 0.95
_MIN_GAIN = 7.0  # in log likelihood, beyond the cost of choosing each part


@dataclass(frozen=True, eq=False)
class AppliesIfAny(AppliesIf):
    """The dependent is blank where every condition has its value in ``excluded``. NaN is a box that was not ticked."""

    excluded: Mapping[str, float]

    def excludes(self, rows: RowValues) -> Mask:
        return np.asarray(np.all([_equals(rows[name], value) for name, value in self.excluded.items()], axis=0))

    def is_undecided(self, rows: RowValues) -> Mask:
        may_exclude = [(rows[name] == value) | np.isnan(rows[name]) for name, value in self.excluded.items()]
        return np.asarray(np.all(may_exclude, axis=0) & ~self.excludes(rows))


def mine_combinations(
    columns: Sequence[Column], gaps: Mapping[str, Mask], open_rows: Mapping[str, Mask]
) -> list[AppliesIf]:
    """At most one for a column. It is sought in its ``open_rows``, which no other condition has settled."""
    wanted = [name for name in gaps if np.sum(gaps[name] & open_rows[name]) >= MIN_SUPPORT]
    if not wanted or len(columns) < 3:
        return []
    sampled = sample_rows(len(columns[0].values), _SAMPLED_ROWS)
    places = {column.name: place for place, column in enumerate(columns)}
    answers = {column.name: np.unique(column.values[sampled]) for column in columns}
    questions = [column for column in columns if 2 <= len(answers[column.name]) <= _MOST_ANSWERS]
    found: list[AppliesIf] = []
    for name in wanted:
        others = [column for column in questions if column.name != name]
        others.sort(key=lambda column: abs(places[column.name] - places.get(name, 0)))
        parts = [
            (column, value)
            for column in others[:_NEAREST_COLUMNS]
            for value in answers[column.name].tolist()
            if not np.isnan(value) or len(answers[column.name]) == 2
        ]
        if len(others) < 2 or not parts:
            continue
        rows = sampled[open_rows[name][sampled]]
        has_part = np.array([_equals(column.values[rows], value) for column, value in parts])
        chosen = _grow_rule(has_part, gaps[name][rows])
        if chosen:
            found.append(_to_constraint(name, gaps[name], [parts[place] for place in sorted(chosen)]))
    return found


def _grow_rule(parts: Mask, gaps: Mask) -> list[int]:
    """Add the part that best sets the gaps apart, until the rows with all parts are blank. Empty if they never are."""
    chosen: list[int] = []
    covered = np.ones(len(gaps), dtype=bool)
    for _ in range(_MOST_PARTS):
        sizes = (parts & covered).sum(axis=1).astype(np.float64)
        blanks = (parts & covered & gaps).sum(axis=1).astype(np.float64)
        other_sizes = len(gaps) - sizes
        other_blanks = gaps.sum() - blanks
        shares = blanks / np.maximum(sizes, 1)
        other_shares = other_blanks / np.maximum(other_sizes, 1)
        gains = log_likelihood(blanks, sizes, shares) + log_likelihood(other_blanks, other_sizes, other_shares)
        gains -= log_likelihood(blanks + other_blanks, sizes + other_sizes, gaps.sum() / max(len(gaps), 1))
        gains[(shares <= other_shares) | (sizes == covered.sum())] = 0
        best = int(gains.argmax())
        if gains[best] < _MIN_GAIN:
            break
        chosen.append(best)
        covered &= parts[best]
        if shares[best] >= _MIN_BLANK_SHARE:
            is_significant = gains[best] >= _MIN_GAIN + len(chosen) * np.log(len(parts))
            return chosen if len(chosen) > 1 and is_significant and other_shares[best] < 0.5 else []
    return []


def _equals(values: Floats, value: float) -> Mask:
    return np.asarray(np.isnan(values) if np.isnan(value) else values == value)


def _describe_opposite(column: Column, value: float) -> str:
    if np.isnan(value):
        return f"{column.name} has a value"
    others = np.setdiff1d(column.values[~column.is_blank], [value])
    if len(others) == 1:
        return f"{column.name} is {show_value(column, others[0])}"
    return f"{column.name} is not {show_value(column, value)}"


def _to_constraint(name: str, gaps: Mask, parts: Sequence[tuple[Column, float]]) -> AppliesIfAny:
    excluded = {column.name: value for column, value in parts}
    rows = np.all([_equals(column.values, value) for column, value in parts], axis=0)
    text = f"{name} applies only if {' or '.join(_describe_opposite(column, value) for column, value in parts)}"
    return AppliesIfAny((*excluded, name), text, int(rows.sum()), float(gaps[rows].mean()), excluded)
