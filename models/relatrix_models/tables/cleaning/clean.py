"""Cleaning a table, step by step: from what one cell shows to what takes the whole table to see."""

import math
from dataclasses import replace

from relatrix_models.data.table import Table
from relatrix_models.fitting.control import Control, Progress
from relatrix_models.tables.changes import Change, Suspect
from relatrix_models.tables.cleaning.broken_dependencies import find_broken_dependencies
from relatrix_models.tables.cleaning.broken_formulas import find_broken_formulas, find_swapped_numbers
from relatrix_models.tables.cleaning.broken_orders import find_broken_orders
from relatrix_models.tables.cleaning.derived import find_broken_concatenations, find_broken_date_parts
from relatrix_models.tables.cleaning.draft import Draft
from relatrix_models.tables.cleaning.examples import choose_rows_to_check, recalibrate, take_examples
from relatrix_models.tables.cleaning.findings import HIGHEST_PROBABILITY, LOWEST_SUSPICION, Finding
from relatrix_models.tables.cleaning.joined import find_joined_values
from relatrix_models.tables.cleaning.misplaced import find_misplaced_values
from relatrix_models.tables.cleaning.options import Cleaning, CleanOptions
from relatrix_models.tables.cleaning.outliers import find_odd_values
from relatrix_models.tables.cleaning.placeholders import find_placeholders
from relatrix_models.tables.cleaning.rewrites import find_rewrites
from relatrix_models.tables.cleaning.sources import find_conflicts_of_sources
from relatrix_models.tables.cleaning.stray_formats import find_stray_formats
from relatrix_models.tables.cleaning.typos import find_typos
from relatrix_models.tables.cleaning.variants import find_variants

_KEY_REPAIR = 0.7
_STEPS = (
    ("values in the wrong column", find_misplaced_values),
    ("values in their neighbour's cell", find_joined_values),
    ("placeholders", find_placeholders),
    ("edits like those in the examples", find_rewrites),
    ("stray formats", find_stray_formats),
    ("variant spellings", find_variants),
    ("typos", find_typos),
    ("conflicts between sources", find_conflicts_of_sources),
    ("swapped numbers", find_swapped_numbers),
    ("broken dependencies", find_broken_dependencies),
    ("broken formulas", find_broken_formulas),
    ("broken concatenations", find_broken_concatenations),
    ("broken parts of dates", find_broken_date_parts),
    ("values out of order", find_broken_orders),
    ("odd values", find_odd_values),
)


def clean_table(table: Table, options: CleanOptions | None = None, control: Control | None = None) -> Cleaning:
    """The likely repairs of a table's cells, and the cells that are only odd. The table itself is not changed.

    After the deadline, the remaining steps are left out. The same table always gives the same result.
    """
    options = options or CleanOptions()
    control = control or Control()
    draft = Draft(table, options)
    for done, (errors, find) in enumerate(_STEPS):
        control.report(Progress(done / len(_STEPS), "cleaning"))
        if len(draft) and draft.columns and control.deadline.allows(f"the search for {errors}"):
            draft.record(recalibrate([_spare_key(finding, draft) for finding in find(draft)], draft))

    wanted = set(draft.original if options.columns is None else options.columns).difference(options.computed)
    findings = [
        finding
        for cell, finding in draft.findings.items()
        if cell not in options.examples and finding.column in wanted and _changes_cell(finding, draft)
    ]
    changes = [_to_change(finding, draft) for finding in take_examples(draft) if finding.column in wanted]
    odd = []
    for finding in findings:
        change = None if finding.repair is None else _to_change(finding, draft)
        if change is not None and finding.probability >= options.min_probability:
            changes.append(change)
        elif finding.suspicion >= LOWEST_SUSPICION:
            odd.append(Suspect(finding.row, finding.column, _capped(finding.suspicion), finding.reason, change))

    places = {name: place for place, name in enumerate(draft.original)}
    changes.sort(key=lambda change: (change.row, places[change.column]))
    odd.sort(key=lambda suspect: (-suspect.suspicion, suspect.row, places[suspect.column]))
    return Cleaning(tuple(changes), tuple(odd), choose_rows_to_check(findings, options))


def _spare_key(finding: Finding, draft: Draft) -> Finding:
    """Other tables may refer to a key as it is, so its repair is only suggested, unless examples bear it out."""
    if finding.column != draft.key or finding.repair is None or not finding.pattern:
        return finding
    return replace(finding, repair=replace(finding.repair, probability=min(finding.probability, _KEY_REPAIR)))


def _changes_cell(finding: Finding, draft: Draft) -> bool:
    """False where a later step has taken back an earlier step's repair."""
    return finding.repair is None or finding.repair.text != draft.original[finding.column].text_at(finding.row)


def _to_change(finding: Finding, draft: Draft) -> Change:
    assert finding.repair is not None
    row, name, repair = finding.row, finding.column, finding.repair
    probability = 1.0 if (row, name) in draft.options.examples else _capped(repair.probability)
    if not math.isnan(repair.value):
        # The file's own spelling of the column would follow its strays too.
        text = draft[name].write(repair.value) if draft.original[name].has_stray_styles else None
        return Change(row, name, repair.value, finding.reason, probability, text=text)
    value = draft[name].read(repair.text)
    if math.isnan(value):
        return Change(row, name, repair.text, finding.reason, probability)
    return Change(row, name, value, finding.reason, probability, text=repair.text)


def _capped(probability: float) -> float:
    return min(float(probability), HIGHEST_PROBABILITY)
