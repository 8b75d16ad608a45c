"""The search among one set of records, top to bottom."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from relatrix_models.data.graph import Doubles, Floats, Ids, Mask, distinct, unpack
from relatrix_models.fitting.control import Control, Progress
from relatrix_models.matching.clusters import components
from relatrix_models.matching.decisions import UNDECIDED, Decisions
from relatrix_models.matching.records import index
from relatrix_models.matching.records.alignment import aligned
from relatrix_models.matching.records.comparison import IN_ONE_SOURCE, IN_TWO_SOURCES, Comparisons, compare
from relatrix_models.matching.records.fields import Records, Values, most_telling
from relatrix_models.matching.records.weighing import Weights, fit_weights
from relatrix_models.matching.rivals import SUREST_LOG_ODDS, of_rivals, pair_keys, probabilities

_BY_ALL, _BY_LABEL = 10, 4  # candidates of each record
_WIDENINGS, _PLAUSIBLE, _DETOURS = 3, 0.25, 2
# How far decisions are expected to move the weight of a field (as a share), of a DR unit, and of having other partners.
_FIELD_SPREAD, _UNIT_SPREAD, _RIVAL_SPREAD = 0.15, 2.0, 1.5


@dataclass(frozen=True, eq=False)
class Matched:
    compared: Comparisons
    chances: Doubles
    weights: Weights
    scales: Doubles  # what decisions made of each field's weight

    def parts(self, pairs: Ids) -> Doubles:
        """(fields, pairs): what each field added to the log-odds."""
        return self.weights.parts(self.compared[pairs]) * self.scales[:, None]


def match_records(
    values: Sequence[Values],
    second: Mask | None,
    decisions: Decisions,
    control: Control,
    unit_weights: Floats | None = None,
) -> Matched | None:
    """``second`` marks the records of the second of two sources that each list a thing once. They come last."""
    control.report(Progress(0, "indexing"))
    records, one_each = Records(values), second is not None
    fields = most_telling(records.own_fields if second is None else aligned(records, second))
    if not fields:
        return None
    profiles = index.profiles(records, fields)
    found = [index.across(profiles, second, _BY_ALL), index.copies(fields), decisions.keys]
    if len(fields) > 1 and fields[0].identifies:  # the other fields may be noise
        control.report(Progress(0.2, "indexing"))
        found.append(index.across(index.profiles(records, fields[:1]), second, _BY_LABEL))
    keys = distinct(np.concatenate(found))
    if second is not None:
        keys = keys[np.not_equal(*(second[end] for end in unpack(keys)))]
    if not len(keys):
        return None

    if unit_weights is None:
        unit_weights = IN_TWO_SOURCES if one_each else IN_ONE_SOURCE
    comparing = control.part(0.35, 0.8)
    compared = compare(records, fields, keys, unit_weights, lambda done: comparing.report(Progress(done, "comparing")))
    control.report(Progress(0.8, "weighing"))
    weights, rng = fit_weights(records, fields, compared, second), np.random.default_rng(0)
    log_odds = weights.log_odds(compared)
    for _ in range(0 if one_each else _WIDENINGS):
        control.report(Progress(0.9, "comparing"))
        chances = decisions.obeyed(compared.keys, probabilities(compared.keys, log_odds, one_each))
        more = np.setdiff1d(
            _widened(profiles, compared.keys[chances >= _PLAUSIBLE], rng), compared.keys, assume_unique=True
        )
        added = compare(records, fields, more, unit_weights)
        compared, log_odds = compared.joined(added), np.concatenate([log_odds, weights.log_odds(added)])
    return _taught(compared, weights, log_odds, decisions, one_each)


def _widened(profiles: sparse.csr_array, plausible: Ids, rng: np.random.Generator) -> Ids:
    """More pairs, for things with many names: partners of partners, and what lies beyond a crowd of near copies."""
    count, ends = profiles.shape[0], unpack(plausible)
    left, right = np.concatenate(ends), np.concatenate(ends[::-1])
    order, partners = np.argsort(left, kind="stable"), np.bincount(left, minlength=count)
    # A record with many partners needs no more than a sample of detours.
    taken = np.flatnonzero(rng.random(len(left)) * partners[left] < _BY_ALL).repeat(_DETOURS)
    start, middle = left[taken], right[taken]
    end = right[order[(partners.cumsum() - partners)[middle] + rng.integers(partners[middle])]]
    crowded = np.flatnonzero(partners >= _BY_ALL)
    beyond = index.nearest(profiles, crowded, np.arange(count), _BY_LABEL, components(count, *ends))
    return distinct(np.concatenate([pair_keys(start, end)[start != end], pair_keys(*beyond[:2])]))


def _taught(
    compared: Comparisons, weights: Weights, log_odds: Doubles, decisions: Decisions, one_each: bool
) -> Matched:
    keys, fields = compared.keys, len(weights.fields)
    chances = probabilities(keys, log_odds, one_each)
    if not len(decisions.rows):
        return Matched(compared, chances, weights, np.ones(fields))
    rivals = of_rivals(np.concatenate(unpack(keys)), np.tile(chances, 2)).clip(max=1).reshape(2, -1).sum(axis=0)
    features = [_FIELD_SPREAD * weights.parts(compared), _UNIT_SPREAD * compared.units, _RIVAL_SPREAD * rivals]
    moved, learned = decisions.correction(keys, chances, np.vstack(features, dtype=np.float32))
    if one_each:  # a record that is spoken for leaves its other candidates free
        verdicts = decisions.verdicts(keys)
        log_odds = (log_odds + learned).clip(max=SUREST_LOG_ODDS - 10)
        chances = probabilities(
            keys, np.where(verdicts == UNDECIDED, log_odds, SUREST_LOG_ODDS * (2 * verdicts - 1)), True
        )
    else:
        chances = expit(logit(chances) + learned)
    return Matched(compared, chances, weights, 1 + _FIELD_SPREAD * moved[:fields])
