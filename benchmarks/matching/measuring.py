"""Running a case in this process, and scoring what comes back."""

from dataclasses import dataclass

import numpy as np

from benchmarks.matching.cases import Case, Pair, pairs_in
from relatrix_models.matching import deduplicate, match_tables

_BANDS = [(0.5, 0.8), (0.8, 0.97), (0.97, 1.01)]


@dataclass(frozen=True)
class Outcome:
    case: Case
    pairs: list[Pair]
    probabilities: list[float]  # as reported: of each match, or of each pair's cluster
    merged: float  # the share of rows that were joined to an earlier one

    def describe(self) -> str:
        f1, precision, recall = self.case.score(self.pairs)
        if not any(map(self.case.is_right, self.pairs)) and len(set(self.case.things[0])) == len(self.case.things[0]):
            return f"{self.merged:.2%} of {len(self.case.things[0]):,} rows merged"
        return f"F1 {f1:.3f}, precision {precision:.3f}, recall {recall:.3f}"

    def describe_calibration(self) -> str:
        said = np.array(self.probabilities)
        is_right = np.array([self.case.is_right(pair) for pair in self.pairs])
        bands = [(said >= low) & (said < high) for low, high in _BANDS]
        return "; ".join(
            f"{band.sum():,} at {said[band].mean():.2f} are {is_right[band].mean():.0%} right"
            for band in bands
            if band.any()
        )


def run_case(case: Case) -> Outcome:
    tables = case.read_as_tables()
    if len(tables) == 2:
        matches = match_tables(*tables).matches
        pairs = list(zip(matches.left.tolist(), matches.right.tolist(), strict=True))
        return Outcome(case, pairs, matches.probabilities.tolist(), 0)
    found = deduplicate(*tables)
    pairs = pairs_in(found.clusters.tolist())
    probabilities = found.probabilities[found.clusters[[left for left, _ in pairs]]].tolist()
    return Outcome(case, pairs, probabilities, 1 - len(found.probabilities) / len(found.clusters))
