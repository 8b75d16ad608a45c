"""Cells that break a dependency, and blanks that one fixes.

A row that differs from its group has a wrong dependent, a wrong determinant, or is a true exception. Errors fall
evenly over the groups and true exceptions cluster, which tells how far a dependency can be trusted. The rest of the
row tells which cell is to blame.
"""

import re
from collections.abc import Iterator
from itertools import chain

import numpy as np
from rapidfuzz.distance import Indel
from scipy.special import bdtrc

from relatrix_models.data.table import Column
from relatrix_models.tables.cleaning.draft import Draft
from relatrix_models.tables.cleaning.examples import is_same
from relatrix_models.tables.cleaning.findings import LOWEST_SUSPICION, Finding, Repair, shorten
from relatrix_models.tables.cleaning.groups import Groups
from relatrix_models.tables.cleaning.systematic import discount_systematic
from relatrix_models.tables.constraints.constraint import Floats, Ints, Mask
from relatrix_models.tables.constraints.grouping import BLANK, Contingency, count_codes

_TRUST = 0.97  # that a lone exception to a dependency which shows no true exceptions is an error
_TRUST_IN_MEASURES = 0.75  # the same where the determinant is a measurement, a flag or two columns
_TRUST_IN_MANY_VALUES = 0.92  # the same again where the dependent has many values, so that nothing fixes it by chance
_MANY_VALUES = 15  # equally common ones
_LARGE_GROUP = 8  # rows, among which a true exception has room to recur
_LONE_FOR_A_CLUSTER = 2  # true exceptions that occur once, for each one that recurs
_USUAL_ERROR_RATE = 0.17  # a dependency that is broken more often than this is more likely loose than dirty
_MIN_COVERAGE = 0.6
# Where many values of the determinant share one of the dependent, the determinant is the more basic fact.
_DEPENDENT_TO_BLAME = 0.9
_NEW_VALUE = 0.02  # that a row with a wrong determinant is the only one with its dependent
_MAY_BE_TRUE = 0.6  # what is left of the chance of an error, where something speaks for the value
_MISSPELT = 0.5  # the similarity from which a text may be a garbled form of another
_FEWEST_WITNESSES = 3
_USUAL = 0.9  # of a group's rows
_WITNESSES = 8
_SORTED = 0.7  # of the rows repeat the value above them, in a table that is sorted by the column
_ID_NAME = re.compile(r"(id|code|key|no|nr|num|number|zip)\W*$", re.IGNORECASE)
_SMOOTH = 0.7  # of the groups have the same dependent as the group with the next number
_STRAY_SHARE = 0.02  # of a column of ids, which may be wrong themselves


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
        trust = _estimate_trust(groups)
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


def _estimate_trust(groups: Groups) -> Floats:
    """For each group, the chance that an exception in it is an error."""
    table = groups.table
    repeated = table.sizes > 1
    exceptions = (table.sizes - table.majority_counts)[repeated]
    sizes = table.sizes[repeated]
    # Against the rows that would differ from the commonest value anyway: a column of mostly zeros follows anything.
    value_counts = np.bincount(table.values, table.counts * repeated[table.groups]).astype(np.float64)
    relative_rate = (exceptions.sum() + 0.5) / (table.support * (1 - value_counts.max() / sizes.sum()) + 1e-9)
    looseness = (relative_rate / _USUAL_ERROR_RATE) ** 4
    # Where few rows share their determinant with another, those that do may share it by coincidence.
    coverage = min(sizes.sum() / table.sizes.sum() / _MIN_COVERAGE, 1)
    evenness = np.maximum(_estimate_evenness(table), _estimate_lone_errors(table))
    return np.asarray(_guess_trust(groups, value_counts) * coverage * evenness / (1 + looseness))


def _guess_trust(groups: Groups, value_counts: Floats) -> float:
    """From the kinds of column alone."""
    determinants = groups.dependency.determinants
    value_count = int(np.count_nonzero(value_counts))
    is_measured = any(_is_measured(column, value_count <= 2) for column in determinants)
    is_flag = np.count_nonzero(groups.table.sizes > 1) <= 2
    if len(determinants) == 1 and not is_measured and not is_flag and not _follows_size(groups):
        return _TRUST
    if len(determinants) > 1 and is_measured:
        return _TRUST_IN_MEASURES
    has_many_values = value_counts.sum() ** 2 > _MANY_VALUES * np.sum(value_counts**2)
    return _TRUST_IN_MANY_VALUES if has_many_values else _TRUST_IN_MEASURES


def _is_measured(column: Column, decides_flag: bool) -> bool:
    """Whether a column holds measurements or counts, which name no thing as an id does."""
    if column.kind != "number":
        return False
    values = column.values[~column.is_blank]
    return bool(decides_flag or np.mean((values <= 0) | (values % 1 != 0)) > _STRAY_SHARE)


def _follows_size(groups: Groups) -> bool:
    """Whether the dependent goes by ranges of a quantity, as species by weight. Such ranges overlap at their ends."""
    column = groups.dependency.determinants[0]
    if column.kind != "number" or _ID_NAME.search(column.name):
        return False
    low, high = np.nanquantile(column.values, [_STRAY_SHARE, 1 - _STRAY_SHARE])
    if low >= 10_000 and len(f"{low:.0f}") == len(f"{high:.0f}"):  # a code, such as a postcode
        return False
    filled = np.flatnonzero(groups.table.sizes)
    in_order = groups.table.majority[filled[np.argsort(column.values[_find_rows(groups.groups)[filled]])]]
    return bool(np.mean(in_order[1:] == in_order[:-1]) > _SMOOTH)


def _estimate_evenness(table: Contingency) -> float:
    """The share of the exceptions that fall at random, from how many pairs of them share a group, or also a value."""
    exceptions = table.sizes - table.majority_counts
    rate = exceptions.sum() / table.sizes[table.sizes > 1].sum()
    expected_in_groups = rate**2 * table.sizes * (table.sizes - 1) / 2
    shares = np.bincount(table.values, table.counts) / table.counts.sum()
    own_shares = shares[table.majority]
    same_value = (np.sum(shares**2) - own_shares**2) / np.maximum(1 - own_shares, 1e-9) ** 2
    copies = table.counts[table.values != table.majority[table.groups]]
    evenness = 1.0
    for counts, expected in ((exceptions, expected_in_groups.sum()), (copies, expected_in_groups @ same_value)):
        pairs = np.sum(counts * (counts - 1) / 2)
        # Chance explains up to two standard deviations more than are expected.
        explained = expected + 2 * np.sqrt(expected * (1 + 4 * expected / max(exceptions.sum(), 1))) + 1
        evenness = min(evenness, np.sqrt(explained / max(pairs, 1)))
    return float(evenness)


def _estimate_lone_errors(table: Contingency) -> Floats:
    """For each large group with no cluster of exceptions, the share of such groups' exceptions that are errors.

    Two namesakes make a cluster, and say little against the dependency's many scattered exceptions.
    """
    exceptions = table.sizes - table.majority_counts
    is_large = table.sizes >= _LARGE_GROUP
    rate = exceptions[is_large].sum() / max(table.sizes[is_large].sum(), 1)
    is_clustered = bdtrc(exceptions - 1, table.sizes, rate) < 0.01
    is_clustered[table.groups[(table.counts > 1) & (table.values != table.majority[table.groups])]] = True
    is_scattered = is_large & ~is_clustered
    true_count = _LONE_FOR_A_CLUSTER * np.sum(is_large & is_clustered) + 0.5  # no cluster yet is no proof of none
    return np.asarray(is_scattered * max(1 - true_count / (exceptions[is_scattered].sum() + 1), 0))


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
    chances = discount_systematic(rows, dependent_wrong / total, names, draft)
    may_be_true = _is_new_word(groups, rows, copies, draft) | _is_borne_out(groups, rows, draft)
    yield from _report(groups, rows, chances * np.where(may_be_true, _MAY_BE_TRUE, 1), "breaks", draft)
    if len(groups.dependency.determinants) == 1:
        chances = discount_systematic(rows, determinant_wrong / total, names, draft)
        yield from _report_determinants(groups, rows[chances > 0.5], chances[chances > 0.5], draft)


def _is_new_word(groups: Groups, rows: Ints, copies: Ints, draft: Draft) -> Mask:
    """Whether each row's text occurs in no other group, and is no misspelling either, as Houston among Dallases.

    A mistake puts another row's value there, or garbles the right one. It seldom makes up a word.
    """
    cells = draft[groups.dependency.dependent.name]
    is_new = (count_codes(groups.codes)[groups.codes[rows]] == copies) & (not cells.is_measure)
    expected_rows = _find_rows(groups.codes)[groups.table.majority[groups.groups[rows]]]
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


def _report_determinants(groups: Groups, rows: Ints, chances: Floats, draft: Draft) -> Iterator[Finding]:
    """The row belongs in one of the groups that have its dependent, most likely in the largest."""
    cells = draft[groups.dependency.determinants[0].name]
    dependent = draft[groups.dependency.dependent.name]
    table = groups.table
    order = np.argsort(table.majority_counts, kind="stable")
    largest = dict(zip(table.majority[order].tolist(), order.tolist(), strict=True))
    totals = count_codes(groups.codes)
    row_with = _find_rows(groups.groups)
    for row, chance in zip(rows.tolist(), chances.tolist(), strict=True):
        code = int(groups.codes[row])
        if code not in largest:
            continue
        agreeing = table.majority_counts[largest[code]]
        text = str(cells.text_at(int(row_with[largest[code]])))
        group = f"{dependent.name} {shorten(str(dependent.text_at(row)))}"
        reason = f"{agreeing:,} of the {totals[code]:,} rows with {group} have {shorten(text)}, and the row fits those"
        repair = Repair(text, chance * agreeing / (totals[code] - 0.5))
        yield Finding(row, cells.name, f"misfits {dependent.name}", chance, reason, repair)


def _find_rows(codes: Ints) -> Ints:
    """A row that has each code."""
    rows = np.zeros(codes.max() + 2, dtype=np.int64)
    rows[codes] = np.arange(len(codes))
    return rows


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


def _report(groups: Groups, rows: Ints, chances: Floats, pattern: str, draft: Draft) -> Iterator[Finding]:
    cells = draft[groups.dependency.dependent.name]
    table = groups.table
    row_with = _find_rows(groups.codes)
    pattern = f"{pattern} {groups.dependency.text}"
    for row, chance in zip(rows.tolist(), chances.tolist(), strict=True):
        if chance < LOWEST_SUSPICION:
            continue
        group = groups.groups[row]
        text = str(cells.text_at(row_with[table.majority[group]]))
        reason = groups.describe(draft, row, table.majority_counts[group], table.sizes[group], text)
        yield Finding(row, cells.name, pattern, chance, reason, Repair(text, chance))
