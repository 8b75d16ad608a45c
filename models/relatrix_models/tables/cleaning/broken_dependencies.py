"""Cells that break a dependency, and blanks that one fixes.

A row that differs from its group has a wrong dependent, a wrong determinant, or is a true exception. Errors fall
evenly over the groups and true exceptions cluster, which tells how far a dependency can be trusted. The rest of the
row tells which cell is to blame.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import gammainc

from relatrix_models.tables.cleaning.draft import Draft
from relatrix_models.tables.cleaning.findings import LOWEST_SUSPICION, Finding, Repair
from relatrix_models.tables.cleaning.groups import Groups
from relatrix_models.tables.constraints.constraint import Floats, Ints, Mask
from relatrix_models.tables.constraints.grouping import BLANK, Contingency, count_codes

_TRUST = 0.97  # that a lone exception to a dependency which shows no true exceptions is an error
_USUAL_ERROR_RATE = 0.12  # a dependency that is broken more often than this is more likely loose than dirty
_CLUSTERED = 0.01  # exceptions are a cluster if errors would pile up like them less often than this
# Where many values of the determinant share one of the dependent, the determinant is the more basic fact.
_DEPENDENT_TO_BLAME = 0.9
_WITNESSES = 8


def find_broken_dependencies(draft: Draft) -> Iterator[Finding]:
    constraints = draft.constraints
    codes = constraints.codes
    in_formulas = [set(formula.attributes) for formula in constraints.formulas]
    for dependency in constraints.dependencies:
        if dependency.dependent.name == draft.key or draft.settled.intersection(dependency.attributes):
            continue
        if any(set(dependency.attributes) <= names for names in in_formulas):
            continue
        groups = Groups.count(dependency, codes[dependency.dependent.name])
        is_clustered = _find_clusters(groups.table)
        trust = _estimate_trust(groups.table, is_clustered)
        if trust >= LOWEST_SUSPICION:
            yield from _find_exceptions(groups, trust, codes, draft)
        yield from _fill_blanks(groups, trust, draft)


def _find_clusters(table: Contingency) -> Mask:
    """For each entry of the table: whether it is an exception that recurs in its group more than errors would."""
    is_exception = table.values != table.majority[table.groups]
    shares = np.bincount(table.values, table.counts) / table.counts.sum()
    shares = (shares + 1 / len(shares)) / 2  # an error writes a common value, or any value
    rate = (table.sizes - table.majority_counts).sum() / max(table.sizes[table.sizes > 1].sum(), 1) + 1e-9
    expected = rate * table.sizes[table.groups] * shares[table.values] / (1 - shares[table.majority[table.groups]])
    same_value = gammainc(table.counts, expected) / gammainc(1, expected) < _CLUSTERED
    exceptions = np.maximum(table.sizes - table.majority_counts, 1)
    expected = rate * np.maximum(table.sizes, 1)
    same_group = gammainc(exceptions, expected) / gammainc(1, expected) < _CLUSTERED
    return np.asarray(is_exception & (same_value | same_group[table.groups]))


def _estimate_trust(table: Contingency, is_clustered: Mask) -> float:
    """The chance that a lone exception is an error. For each cluster we expect as many true exceptions to be alone."""
    is_exception = table.values != table.majority[table.groups]
    lone = table.counts[is_exception & ~is_clustered].sum()
    clustered = table.counts[is_clustered].sum()
    true_share = min(clustered / (lone + 1), 1)
    looseness = ((1 - table.confidence) / _USUAL_ERROR_RATE) ** 4
    return float(_TRUST * (1 - true_share) / (1 + looseness))


def _find_exceptions(groups: Groups, trust: float, codes: dict[str, Ints], draft: Draft) -> Iterator[Finding]:
    table = groups.table
    rows = np.flatnonzero((groups.groups != BLANK) & (groups.codes != BLANK))
    rows = rows[groups.codes[rows] != table.majority[groups.groups[rows]]]
    copies = groups.count_in_group(rows, groups.codes[rows])
    agreeing = table.majority_counts[groups.groups[rows]]
    rows, copies, agreeing = (array[agreeing > copies] for array in (rows, copies, agreeing))
    if not len(rows):
        return
    clustered = Contingency(*(vars(table) | {"counts": _find_clusters(table).astype(np.int64)}).values())
    is_clustered = clustered.look_up(groups.groups[rows], groups.codes[rows]) > 0
    lead = agreeing - copies
    is_error = trust * lead / (lead + 0.1) * np.where(is_clustered, 0.3, 1)

    is_one_to_one = np.sum(table.sizes > 1) < 1.2 * len(np.unique(table.majority[table.sizes > 1]))
    blame = 0.5 if is_one_to_one else _DEPENDENT_TO_BLAME
    # A wrong determinant would leave a dependent that other rows have too.
    is_known = count_codes(groups.codes)[groups.codes[rows]] > 1
    for_dependent, for_determinant, for_neither = _hear_witnesses(groups, rows, codes, draft)
    dependent_wrong = is_error * blame * for_dependent
    determinant_wrong = is_error * (1 - blame) * for_determinant * np.where(is_known, 1, 0.02)
    neither_wrong = (1 - is_error) * np.where(is_known, 1, blame + 0.02) * for_neither
    chances = dependent_wrong / (dependent_wrong + determinant_wrong + neither_wrong)
    yield from _report(groups, rows, chances, "breaks", draft)


def _hear_witnesses(groups: Groups, rows: Ints, codes: dict[str, Ints], draft: Draft) -> tuple[Floats, Floats, Floats]:
    """How likely the rest of each row is if its dependent is wrong, if its determinant is, and if neither is.

    The witnesses are the columns that go with either. They repeat each other, so only the strongest on each side count.
    """
    association = draft.constraints.association
    places = [association.names.index(name) for name in groups.dependency.attributes]
    closeness = np.maximum(association.strength[places].max(axis=0), association.strength[:, places].max(axis=1))
    closeness[places] = 0
    witnesses = [association.names[place] for place in np.argsort(-closeness)[:_WITNESSES] if closeness[place] > 0.3]
    against_determinant = [np.ones(len(rows))]
    against_group = [np.ones(len(rows))]
    for name in witnesses:
        by_group, at_large = _predict(codes[name], groups.groups, rows)
        by_dependent, _ = _predict(codes[name], groups.codes, rows)
        against_determinant.append(by_dependent / by_group)
        against_group.append(np.maximum(at_large, by_dependent) / by_group)
    for_determinant = np.max(against_determinant, axis=0) * np.min(against_determinant, axis=0)
    return np.ones(len(rows)), for_determinant, np.max(against_group, axis=0)


def _predict(witness: Ints, groups: Ints, rows: Ints) -> tuple[Floats, Floats]:
    """The chance of each row's value of the witness, from the other rows of its group and from all other rows."""
    table = Contingency.count(groups, witness)
    counts = count_codes(witness)
    at_large = (counts[witness[rows]] - 0.5) / counts.sum()
    copies = table.look_up(groups[rows], witness[rows]) - 1
    others = table.sizes[groups[rows]] - 1
    new_values = (len(table.counts) - np.sum(table.sizes > 0) + 1) / (np.sum(table.sizes > 1) + 1)
    by_group = (copies + new_values * at_large) / np.maximum(others + new_values, 1e-9)
    is_blank = witness[rows] == BLANK
    return np.where(is_blank, 1, by_group), np.where(is_blank, 1, at_large)


def _fill_blanks(groups: Groups, trust: float, draft: Draft) -> Iterator[Finding]:
    """Blanks that fall evenly among the values of a group are gaps. Blanks that another column explains are not."""
    name = groups.dependency.dependent.name
    table = groups.table
    is_gap = draft[name].column.is_blank.copy()
    if not is_gap.any():
        return
    for condition in draft.constraints.applicability:
        if condition.dependent == name and condition.condition.name not in groups.dependency.attributes:
            is_gap &= ~condition.excludes(condition.condition.values)
    rows = np.flatnonzero(is_gap & (groups.groups != BLANK))
    rows = rows[groups.size_of_group(rows) > 0]
    sizes = groups.size_of_group(rows)
    agreeing = table.majority_counts[groups.groups[rows]]
    blanks = count_codes(groups.groups[rows])[groups.groups[rows]]
    exception_rate = 1 - table.confidence + 1 / (table.support + 2)
    # A row's true value differs from its group's if it is a true exception, or if the group's few rows are wrong.
    is_right = (1 - exception_rate * (1 - trust) * 2) * (1 - exception_rate ** (2 * agreeing - sizes).clip(min=0))
    is_right *= np.maximum(agreeing / sizes, trust)
    is_meant_blank = np.where(blanks > sizes + 1, 0.5, 0.03)
    yield from _report(groups, rows, (is_right * (1 - is_meant_blank)).clip(0, 1), "blank", draft)


def _report(groups: Groups, rows: Ints, chances: Floats, pattern: str, draft: Draft) -> Iterator[Finding]:
    cells = draft[groups.dependency.dependent.name]
    table = groups.table
    row_with = np.zeros(groups.codes.max() + 2, dtype=np.int64)
    row_with[groups.codes] = np.arange(len(groups.codes))
    pattern = f"{pattern} {groups.dependency.text}"
    for row, chance in zip(rows.tolist(), chances.tolist(), strict=True):
        if chance < LOWEST_SUSPICION:
            continue
        group = groups.groups[row]
        text = str(cells.text_at(row_with[table.majority[group]]))
        size = table.sizes[group] + (groups.codes[row] == BLANK)
        reason = groups.describe(draft, row, table.majority_counts[group], size, text)
        yield Finding(row, cells.name, pattern, chance, reason, Repair(text, chance))
