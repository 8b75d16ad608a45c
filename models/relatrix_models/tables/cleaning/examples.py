"""What corrected cells say about the findings, and which rows are most worth correcting."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from relatrix_models.tables.cleaning.cells import Cells
from relatrix_models.tables.cleaning.draft import Draft
from relatrix_models.tables.cleaning.findings import HIGHEST_PROBABILITY, Finding, Repair
from relatrix_models.tables.cleaning.options import CleanOptions

_ROWS_TO_CHECK = 20
# How far a pattern's log-odds may be off, with the prior weight of each. An assumption is usually right or wrong
# for the whole pattern, so the tails are heavy, and one example can overturn it.
_SHIFTS = np.array([-8.0, -4.0, -2.0, 0.0, 2.0, 4.0, 8.0])
_SHIFT_PRIOR = np.array([0.08, 0.1, 0.12, 0.4, 0.12, 0.1, 0.08])
_LEFT_TO_LEARN = 0.4  # of a pattern, after each example of it


def take_examples(draft: Draft) -> Iterator[Finding]:
    """The cells that the user corrected."""
    for (row, name), text in draft.options.examples.items():
        if text != draft.original[name].text_at(row):
            yield Finding(row, name, "example", 1.0, "Corrected in the examples", Repair(text, 1.0))


def is_same(cells: Cells, first: str | None, second: str | None) -> bool:
    """Whether two texts are equal, or stand for the same number or date."""
    return first == second or math.isclose(cells.read(first), cells.read(second), rel_tol=1e-9)


def recalibrate(findings: list[Finding], draft: Draft) -> list[Finding]:
    """With each pattern's probabilities moved towards how its findings fare on the examples."""
    examples = draft.options.examples
    repairs = defaultdict(list)
    suspicions = defaultdict(list)
    for finding in findings:
        if (finding.row, finding.column) not in examples or not finding.pattern:
            continue
        right_text = examples[finding.row, finding.column]
        cells = draft[finding.column]
        is_wrong = right_text != cells.text_at(finding.row)
        suspicions[finding.column, finding.pattern].append((finding.suspicion, is_wrong))
        if finding.repair is not None:
            is_right = is_wrong and _agrees(cells, finding.repair, right_text)
            repairs[finding.column, finding.pattern].append((finding.probability, is_right))

    suspicion_maps = {pattern: _fit_calibration(outcomes) for pattern, outcomes in suspicions.items()}
    repair_maps = {pattern: _fit_calibration(outcomes) for pattern, outcomes in repairs.items()}
    recalibrated = []
    for finding in findings:
        pattern = (finding.column, finding.pattern)
        if pattern not in suspicion_maps:
            recalibrated.append(finding)
            continue
        suspicion = suspicion_maps[pattern][round(100 * finding.suspicion)]
        repair = finding.repair
        if repair is not None and pattern in repair_maps:
            repair = replace(repair, probability=min(repair_maps[pattern][round(100 * repair.probability)], suspicion))
        recalibrated.append(replace(finding, suspicion=suspicion, repair=repair))
    return recalibrated


def _agrees(cells: Cells, repair: Repair, text: str | None) -> bool:
    return is_same(cells, repair.text, text) or math.isclose(repair.value, cells.read(text), rel_tol=1e-9)


def _fit_calibration(outcomes: Sequence[tuple[float, bool]]) -> list[float]:
    """For each stated probability in percent, its posterior mean after these stated probabilities and outcomes."""
    stated = (np.arange(101) / 100).clip(1 - HIGHEST_PROBABILITY, HIGHEST_PROBABILITY)
    shifted = 1 / (1 + (1 / stated[:, None] - 1) * np.exp(-_SHIFTS))
    log_weights = np.log(_SHIFT_PRIOR)
    for probability, came_true in outcomes:
        by_shift = shifted[round(100 * probability)]
        log_weights = log_weights + np.log(by_shift if came_true else 1 - by_shift)
    weights = np.exp(log_weights - log_weights.max())
    posterior = shifted @ weights / weights.sum()
    # The prior itself pulls each probability towards a half. Only what the examples add to that counts.
    prior = shifted @ _SHIFT_PRIOR
    odds = stated / (1 - stated) * (posterior / (1 - posterior)) / (prior / (1 - prior))
    return list((odds / (1 + odds)).tolist())


def choose_rows_to_check(findings: Sequence[Finding], options: CleanOptions) -> tuple[int, ...]:
    """Greedily, the rows that show the patterns with the most doubtful cells, each pattern counting less each time."""
    checked = {row for row, _ in options.examples}
    findings = [finding for finding in findings if finding.row not in checked]
    if not findings:
        return ()
    numbers: dict[tuple[str, str], int] = {}
    patterns = np.array([numbers.setdefault((one.column, one.pattern), len(numbers)) for one in findings])
    doubts = np.array([one.suspicion * (1 - min(one.probability, HIGHEST_PROBABILITY)) for one in findings])
    worth = np.bincount(patterns, doubts)
    # Of a pattern's cells, a doubtful one teaches more than a sure one.
    shown = sparse.csr_array((0.5 + doubts, ([one.row for one in findings], patterns)))
    chosen: list[int] = []
    for _ in range(_ROWS_TO_CHECK):
        gains = shown @ worth
        gains[chosen] = 0
        row = int(gains.argmax())
        if gains[row] <= 0:
            break
        chosen.append(row)
        worth[shown[[row]].indices] *= _LEFT_TO_LEARN
    return tuple(chosen)
