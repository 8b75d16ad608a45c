"""Telling a misspelling from a true value that looks like one, by the rest of its row."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from relatrix_models.tables.cleaning.draft import Draft
from relatrix_models.tables.cleaning.findings import Finding
from relatrix_models.tables.cleaning.near_texts import is_near
from relatrix_models.tables.constraints.constraint import Floats
from relatrix_models.tables.constraints.grouping import BLANK, Contingency

_FEWEST_AGREEING = 3
_LOWEST_RATIO = 0.02


def spare_lookalikes(findings: Iterable[Finding], draft: Draft) -> Iterator[Finding]:
    """Lowers each repair that would break the column's dependencies: `Bern` in Switzerland is not `Berlin`."""
    by_column = defaultdict(list)
    for finding in findings:
        by_column[finding.column].append(finding)
    for name, some in by_column.items():
        for finding, ratio in zip(some, _weigh_dependents(name, some, draft).tolist(), strict=True):
            if ratio == 1 or finding.repair is None:
                yield finding
                continue
            suspicion = min(finding.suspicion, 0.999)
            scale = ratio / (suspicion * ratio + 1 - suspicion)
            repair = replace(finding.repair, probability=scale * finding.probability)
            yield replace(finding, suspicion=scale * suspicion, repair=repair)


def _weigh_dependents(name: str, findings: list[Finding], draft: Draft) -> Floats:
    """For each repair, a factor for its odds. It is 1 unless more of the row's dependents speak against it than for."""
    cells = draft[name]
    rows = np.array([finding.row for finding in findings])
    meant = np.array([cells.code_of(finding.repair.text if finding.repair else None) for finding in findings])
    ratios = np.ones(len(rows))
    lead = np.zeros(len(rows))
    for dependency in draft.constraints.dependencies:
        if dependency.attributes[:-1] != (name,):
            continue
        dependent = draft[dependency.dependent.name]
        table = Contingency.count(cells.codes, dependent.codes)
        is_known = (table.majority_counts[meant] >= _FEWEST_AGREEING) & (meant != BLANK)
        is_known &= dependent.in_rows(~dependent.means_no_value)[rows]
        for place in np.flatnonzero(is_known).tolist():
            own, usual = dependent.codes[rows[place]], table.majority[meant[place]]
            if own == usual:
                lead[place] -= 1
            elif dependent.is_measure or not is_near(dependent.texts[own], dependent.texts[usual]):
                lead[place] += 1
                ratios[place] = min(ratios[place], max(1 - dependency.confidence, _LOWEST_RATIO))
    return np.where(lead > 0, ratios, 1.0)
