"""Cells that break a dependency, and blanks that one fixes.

A row that differs from its group has a wrong dependent, a wrong determinant, or is a true exception. The rest
of the row tells which cell is to blame.
"""

from collections.abc import Iterator
from itertools import chain

import numpy as np
from rapidfuzz.distance import Indel

from relatrix_models.tables.cleaning.dependency_trust import estimate_trust
from relatrix_models.tables.cleaning.draft import Draft
from relatrix_models.tables.cleaning.examples import is_same
from relatrix_models.tables.cleaning.findings import LOWEST_SUSPICION, Finding, Repair, shorten
from relatrix_models.tables.cleaning.groups import Groups, find_rows
from relatrix_models.tables.cleaning.systematic import discount_systematic
from relatrix_models.tables.constraints.constraint import Floats, Ints, Mask
from relatrix_models.tables.constraints.grouping import BLANK, Contingency, count_codes

# Where many values of the determinant share one of the dependent, the determinant is the more basic fact.
_DEPENDENT_TO_BLAME = 0.9
_NEW_VALUE = 0.02  # that a row with a wrong determinant is the only one with its dependent
_MAY_BE_TRUE = 0.6  # what is left of the chance of an error, where something speaks for the value
_MISSPELT = 0.5  # the similarity from which a text may be a garbled form of another
_FEWEST_WITNESSES = 3
_USUAL = 0.9  # of a group's rows
_WITNESSES = 8
_SORTED = 0.7  # of the rows repeat the value above them, in a table that is sorted by the column


def find_broken_dependencies(draft: Draft) -> Iterator[Finding]:
    constraints = draft.constraints
    codes = constraints.codes
    in_formulas = [set(formula.attributes) for formula in constraints.formulas]
    for dependency in constraints.dependencies:
        if draft.settled.intersection(dependency.attributes):
            continue
        if any(set(dependency.attributes) <= names for names in in_formulas):
            continue
        groups = Groups.count(dependency, codes[dependency.dependent.name])
        trust = estimate_trust(groups)
        if trust.max() >= LOWEST_SUSPICION:
            taught = _list_taught_groups(groups, draft)
            yield from _follow_examples(groups, taught, trust, draft)
            for finding in chain(_find_exceptions(groups, trust, codes, draft), _fill_blanks(groups, trust, draft)):
                if groups.groups[finding.row] not in taught:
                    yield finding


def _list_taught_groups(groups: Groups, draft: Draft) -> dict[int, int]:
    """The groups whose commonest value an example overrules, or whose tie it breaks, each with its row."""
    name = groups.dependency.dependent.name
    taught = {}
    for (row, column), text in draft.options.examples.items():
        group = int(groups.groups[row])
        if column != name or text is None or group == BLANK or not _has_right_group(groups, row, draft):
            continue
        is_corrected = not is_same(draft[name], text, draft[name].text_at(row))
        has_commonest = (
            groups.count_in_group(np.array([row]), groups.codes[[row]]) == groups.table.majority_counts[group]
        )
        is_tied = 2 * groups.table.majority_counts[group] <= groups.table.sizes[group]
        if has_commonest[0] and (is_corrected or is_tied):
            taught[group] = row
    return taught


def _has_right_group(groups: Groups, row: int, draft: Draft) -> bool:
    """False if the examples correct the row's determinant."""
    for column in groups.dependency.determinants:
        text = draft[column.name].text_at(row)
        if draft.options.examples.get((row, column.name), text) != text:
            return False
    return True


def _follow_examples(groups: Groups, taught: dict[int, int], trust: Floats, draft: Draft) -> Iterator[Finding]:
    """What an example gives for one row holds for the others of its group."""
    cells = draft[groups.dependency.dependent.name]
    for row in np.flatnonzero(np.isin(groups.groups, list(taught))).tolist():
        text = draft.options.examples[taught[groups.groups[row]], cells.name]
        if not is_same(cells, text, cells.text_at(row)):
            reason = f"The examples give {shorten(str(text))} for {groups.name_group(draft, row)}"
            chance = float(trust[groups.groups[row]])
            yield Finding(row, cells.name, "", chance, reason, Repair(text, chance))


def _find_exceptions(groups: Groups, trust: Floats, codes: dict[str, Ints], draft: Draft) -> Iterator[Finding]:
    table = groups.table
    rows = np.flatnonzero((groups.groups != BLANK) & (groups.codes != BLANK))
    rows = rows[groups.codes[rows] != table.majority[groups.groups[rows]]]
    copies = groups.count_in_group(rows, groups.codes[rows])
    agreeing = table.majority_counts[groups.groups[rows]]
    rows, copies, agreeing = (array[agreeing > copies] for array in (rows, copies, agreeing))
    if not len(rows):
        return
    lead = agreeing - copies
    # Where the dependent has few values, a few rows may agree by chance.
    by_chance = count_codes(groups.codes)[table.majority[groups.groups[rows]]] / table.sizes.sum()
    is_error = trust[groups.groups[rows]] * lead / (lead + np.maximum(0.15, by_chance) * copies**2)

    is_one_to_one = np.sum(table.sizes > 1) < 1.2 * len(np.unique(table.majority[table.sizes > 1]))
    blame = 0.5 if is_one_to_one else _DEPENDENT_TO_BLAME
    # A wrong determinant would leave a dependent that other rows have too.
    is_known = count_codes(groups.codes)[groups.codes[rows]] > 1
    for_determinant, for_neither = _hear_witnesses(groups, rows, codes, draft)
    odd_determinant = (1 - blame) * for_determinant * np.where(is_known, 1, _NEW_VALUE)
    dependent_wrong = is_error * blame
    determinant_wrong = is_error * odd_determinant
    # A row that differs from its group in other ways too is more likely another thing altogether.
    another_thing = (for_neither - 1) * np.where(is_known, 1 - _DEPENDENT_TO_BLAME, 1)
    neither_wrong = (1 - is_error) * (blame + odd_determinant + another_thing)
    total = dependent_wrong + determinant_wrong + neither_wrong
    names = groups.dependency.attributes
    probabilities = discount_systematic(rows, dependent_wrong / total, names, draft)
    may_be_true = _is_new_word(groups, rows, copies, draft) | _is_borne_out(groups, rows, draft)
    yield from _report(groups, rows, probabilities * np.where(may_be_true, _MAY_BE_TRUE, 1), "breaks", draft)
    if len(groups.dependency.determinants) == 1:
        probabilities = discount_systematic(rows, determinant_wrong / total, names, draft)
        yield from _report_determinants(groups, rows[probabilities > 0.5], probabilities[probabilities > 0.5], draft)


def _is_new_word(groups: Groups, rows: Ints, copies: Ints, draft: Draft) -> Mask:
    """Whether each row's text occurs in no other group, and is no misspelling either, as Houston among Dallases.

    A mistake puts another row's value there, or garbles the right one. It seldom makes up a word.
    """
    cells = draft[groups.dependency.dependent.name]
    is_new = (count_codes(groups.codes)[groups.codes[rows]] == copies) & (not cells.is_measure)
    expected_rows = find_rows(groups.codes)[groups.table.majority[groups.groups[rows]]]
    for place in np.flatnonzero(is_new).tolist():
        text = str(cells.text_at(rows[place])).casefold()
        expected = str(cells.text_at(expected_rows[place])).casefold()
        is_new[place] = text[:1].isalpha() and Indel.normalized_similarity(text, expected) < _MISSPELT
    return np.asarray(is_new)


def _is_borne_out(groups: Groups, rows: Ints, draft: Draft) -> Mask:
    """Whether another determinant gives each row's value, as the state does for the country of Paris, Texas."""
    is_borne_out = np.zeros(len(rows), dtype=bool)
    for dependency in draft.constraints.dependencies:
        if dependency.dependent.name == groups.dependency.dependent.name and dependency is not groups.dependency:
            other = Groups.count(dependency, groups.codes)
            agreeing = other.count_in_group(rows, groups.codes[rows])
            is_borne_out |= (agreeing > _FEWEST_WITNESSES) & (agreeing >= _USUAL * other.size_of_group(rows))
    return is_borne_out


def _report_determinants(groups: Groups, rows: Ints, probabilities: Floats, draft: Draft) -> Iterator[Finding]:
    """The row belongs in one of the groups that have its dependent, most likely in the largest."""
    cells = draft[groups.dependency.determinants[0].name]
    dependent = draft[groups.dependency.dependent.name]
    table = groups.table
    order = np.argsort(table.majority_counts, kind="stable")
    largest = dict(zip(table.majority[order].tolist(), order.tolist(), strict=True))
    totals = count_codes(groups.codes)
    row_with = find_rows(groups.groups)
    for row, chance in zip(rows.tolist(), probabilities.tolist(), strict=True):
        code = int(groups.codes[row])
        if code not in largest:
            continue
        agreeing = table.majority_counts[largest[code]]
        text = str(cells.text_at(int(row_with[largest[code]])))
        group = f"{dependent.name} {shorten(str(dependent.text_at(row)))}"
        reason = f"{agreeing:,} of the {totals[code]:,} rows with {group} have {shorten(text)}, and the row fits those"
        repair = Repair(text, chance * agreeing / (totals[code] - 0.5))
        yield Finding(row, cells.name, f"misfits {dependent.name}", chance, reason, repair)


def _hear_witnesses(groups: Groups, rows: Ints, codes: dict[str, Ints], draft: Draft) -> tuple[Floats, Floats]:
    """How much likelier the rest of each row is if it goes with its dependent, and with nothing, than with its group.

    The witnesses are the columns that go with either, and in a sorted table the rows above and below. They repeat each
    other, so only the strongest on each side count.
    """
    association = draft.constraints.association
    places = [association.names.index(name) for name in groups.dependency.attributes]
    closeness = np.maximum(association.strength[places].max(axis=0), association.strength[:, places].max(axis=1))
    closeness[places] = 0
    closest = [place for place in np.argsort(-closeness)[:_WITNESSES] if closeness[place] > 0.3]
    witnesses = [codes[association.names[place]] for place in closest]
    for own in (groups.groups, groups.codes):
        if np.mean(own[1:] == own[:-1]) > _SORTED:
            witnesses += [np.roll(own, 1), np.roll(own, -1)]
    against_determinant = [np.ones(len(rows))]
    against_group = [np.ones(len(rows))]
    for witness in witnesses:
        by_group, at_large = _predict(witness, groups.groups, rows)
        by_dependent, _ = _predict(witness, groups.codes, rows)
        against_determinant.append(by_dependent / by_group)
        against_group.append(at_large / by_group)
    for_determinant = np.max(against_determinant, axis=0) * np.min(against_determinant, axis=0)
    return for_determinant, np.max(against_group, axis=0)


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


def _fill_blanks(groups: Groups, trust: Floats, draft: Draft) -> Iterator[Finding]:
    """Blanks that fall evenly among the values of a group are gaps. Blanks that another column explains are not."""
    name = groups.dependency.dependent.name
    table = groups.table
    is_gap = draft[name].column.is_blank.copy()
    if not is_gap.any():
        return
    is_gap &= ~draft.constraints.find_not_applicable(name, ignored=groups.dependency.attributes)
    for formula in draft.constraints.formulas:
        if formula.result == name and not formula.is_copy:  # it gives the exact value, and a plainer reason
            is_gap &= np.isnan(formula.solve(name, draft.constraints.rows))
    rows = np.flatnonzero(is_gap & (groups.groups != BLANK))
    rows = rows[groups.size_of_group(rows) > 0]
    sizes = groups.size_of_group(rows)
    agreeing = table.majority_counts[groups.groups[rows]]
    blanks = count_codes(groups.groups[rows])[groups.groups[rows]]
    exception_rate = 1 - table.confidence + 1 / (table.support + 2)
    # The group's majority may be wrong itself, the more so the smaller its lead.
    is_right = trust[groups.groups[rows]] * (1 - exception_rate ** (2 * agreeing - sizes).clip(min=0))
    is_meant_blank = np.where(blanks > sizes + 1, 0.5, 0.03)
    yield from _report(groups, rows, (is_right * (1 - is_meant_blank)).clip(0, 1), "blank", draft)


def _report(groups: Groups, rows: Ints, probabilities: Floats, pattern: str, draft: Draft) -> Iterator[Finding]:
    cells = draft[groups.dependency.dependent.name]
    table = groups.table
    row_with = find_rows(groups.codes)
    pattern = f"{pattern} {groups.dependency.text}"
    for row, chance in zip(rows.tolist(), probabilities.tolist(), strict=True):
        if chance < LOWEST_SUSPICION:
            continue
        group = groups.groups[row]
        text = str(cells.text_at(row_with[table.majority[group]]))
        reason = groups.describe(draft, row, table.majority_counts[group], table.sizes[group], text)
        yield Finding(row, cells.name, pattern, chance, reason, Repair(text, chance))
