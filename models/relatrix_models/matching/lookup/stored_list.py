"""A list that answers look-ups, with the probability of each candidate and of none.

A small network gives each cell pair a match weight. A candidate's weights add up to its log-odds against "none of
them", and a softmax shares out the probability. The network knows no word and no column. Its weights are in
``weights.json``, which ``python -m benchmarks.lookups.training`` writes.
"""

import json
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa

from relatrix_models.data.graph import Doubles, Ids
from relatrix_models.matching.lookup.cells import Cells
from relatrix_models.matching.lookup.comparison import Comparison, compare
from relatrix_models.matching.lookup.index import ListIndex
from relatrix_models.matching.lookup.profile import ListProfile
from relatrix_models.matching.lookup.signals import read_signals
from relatrix_models.matching.records.judge import Network

WEIGHTS_FILE = Path(__file__).with_name("weights.json")
PRIOR_LOG_ODDS = -4.0  # of a candidate before any cell is weighed; the network is trained to start from it
_MOST_CHANGED = 0.05  # the share of the rows that may change before the profile is estimated again


@dataclass(frozen=True, eq=False)
class Evidence:
    """One entry for each field that a candidate and its asked row both have, in the order of the candidates."""

    candidates: Ids
    fields: Ids
    asked_values: pa.Array
    stored_values: pa.Array
    similarities: Doubles  # 1 only for equal values
    weights: Doubles  # in nats


@dataclass(frozen=True, eq=False)
class Answers:
    """Candidates, in the order of the asked rows. What a row's probabilities leave of 1 is that it is none of them."""

    asked_rows: Ids
    stored_rows: Ids
    probabilities: Doubles
    evidence: Evidence


@dataclass(frozen=True, eq=False)
class StoredList:
    """Starts empty, and is never changed once made."""

    index: ListIndex = field(default_factory=ListIndex)
    profile: ListProfile | None = None  # while it has rows
    changed_rows: int = 0  # since the profile was estimated

    def updated(self, rows: Ids, cells: Cells) -> "StoredList":
        """The list in which these rows have these cells, and no others. A row with none is removed."""
        index = self.index.updated(rows, cells)
        changed_rows = self.changed_rows + len(rows)
        if not len(index):
            return StoredList()
        if self.profile is None or changed_rows > _MOST_CHANGED * len(index):
            return StoredList(index, ListProfile.estimate(index))
        return StoredList(index, self.profile, changed_rows)

    def compare(self, asked: Cells) -> Comparison | None:
        """The asked rows, numbered from 0, with their candidates. None if no row has one."""
        return compare(self.index, asked, *self.index.candidates(asked))

    def look_up(self, asked: Cells) -> Answers | None:
        """The stored rows that the asked ones, numbered from 0, may be. None if no row has a candidate."""
        compared = self.compare(asked)
        if compared is None or self.profile is None:
            return None
        outputs = _load_network().log_odds(read_signals(compared, self.profile), len(compared.pairs))
        weights = _constrain_signs(outputs, compared.signs)
        log_odds = PRIOR_LOG_ODDS + np.bincount(compared.pairs, weights, minlength=len(compared.asked_rows))
        values = asked.values.take(compared.left), compared.stored.values.take(compared.right - len(asked))
        evidence = Evidence(compared.pairs, compared.fields[compared.left], *values, compared.similarities, weights)
        probabilities = _share_with_none(compared.asked_rows, np.asarray(log_odds))
        return Answers(compared.asked_rows, compared.stored_rows, probabilities, evidence)


def _constrain_signs(outputs: Doubles, signs: Ids) -> Doubles:
    """A softplus keeps each weight on the side of 0 that its sign demands."""
    return np.where(signs == 0, outputs, signs * np.logaddexp(0, signs * outputs))


def _share_with_none(asked_rows: Ids, log_odds: Doubles) -> Doubles:
    """A softmax over each asked row's candidates and "none", whose log-odds are 0."""
    best = np.zeros(asked_rows[-1] + 1)
    np.maximum.at(best, asked_rows, log_odds)
    odds = np.exp(log_odds - best[asked_rows])
    totals = np.bincount(asked_rows, odds) + np.exp(-best)
    return np.asarray(odds / totals[asked_rows])


@cache
def _load_network() -> Network:
    return Network.from_json(json.loads(WEIGHTS_FILE.read_text(encoding="utf-8")))
