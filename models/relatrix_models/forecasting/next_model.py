"""Learning where a link of the events will lead: `(A, ?) ∈ R` in the future."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from relatrix_models.data import Doubles, Ids, Mask
from relatrix_models.fitting import Control, in_parallel
from relatrix_models.forecasting.boosting import BoostedModel, fit_trees
from relatrix_models.forecasting.calibration import PlattScaling
from relatrix_models.forecasting.examples import (
    Examples,
    choose_moments,
    recency_weights,
    sample_entities,
    split_by_time,
)
from relatrix_models.forecasting.history import History
from relatrix_models.forecasting.metrics import Backtest, describe_windows
from relatrix_models.forecasting.next_candidates import Market, Shortlist, Visits

RANKS_SCORED = 10
ENTITIES_AT_ONCE = 500
_MOST_EXAMPLES = 6_000  # each has a shortlist of about 150 items
_FEW_MOMENTS = 8  # each moment relates the items anew, so more are used only while examples are scarce
_MOST_MOMENTS = 64
_ENOUGH_EXAMPLES = 2_000
_KEPT_MISSES = 0.3  # the share of the items that did not come which is learned from, each counting for those left out


@dataclass(frozen=True, eq=False)
class NextModel:
    trees: BoostedModel
    scaling: PlattScaling

    def predict(self, shortlist: Shortlist) -> Doubles:
        """For each pair, the chance that the entity has an event with that item, if it has any event."""
        return self.scaling(_score(self.trees, shortlist.matrix))


class _Pairs(NamedTuple):
    """The shortlists of some examples."""

    examples: Ids
    matrix: Doubles
    came: Mask


def ranks_within(groups: Ids, scores: Doubles) -> Ids:
    """From 1 for the highest score of each group. The groups must ascend."""
    order = np.lexsort((-scores, groups))
    ranks = np.empty(len(groups), dtype=np.int64)
    ranks[order] = np.arange(len(groups)) - groups.searchsorted(groups) + 1
    return ranks


def fit_next(history: History, end: float, seed: int, control: Control) -> tuple[NextModel, Backtest]:
    """One model is tested on the latest windows, and calibrates a second one that has learned from those too."""
    days = history.question.days
    visits = Visits.from_history(history)
    examples = _draw_examples(history, end, seed)
    split = split_by_time(examples, days)
    coming = _items_between(visits, examples, 0, days)
    parts = list(_shortlists(visits, examples, coming, days, control.part(0, 0.6)))
    pairs = _Pairs(*map(np.concatenate, zip(*parts, strict=True)))
    is_kept = pairs.came | (np.random.default_rng(seed).random(len(pairs.came)) < _KEPT_MISSES)
    boosting = control.part(0.6, 1).never_going_back()

    def fit(wanted_examples: Mask) -> BoostedModel:
        wanted = wanted_examples[pairs.examples] & is_kept
        came = pairs.came[wanted]
        weights = recency_weights(examples.moments[pairs.examples[wanted]], days) / np.where(came, 1, _KEPT_MISSES)
        outcomes = came.astype(np.float64)
        return fit_trees("binary", pairs.matrix[wanted], np.empty((len(came), 0)), outcomes, weights, seed, boosting)

    tested_trees, trees = in_parallel(fit, [split.training, np.ones(len(examples), dtype=bool)])
    is_tested = split.tested[pairs.examples]
    tested = _Pairs(pairs.examples[is_tested], pairs.matrix[is_tested], pairs.came[is_tested])
    scores = _score(tested_trees, tested.matrix)
    ranks = ranks_within(tested.examples, scores)
    on_top = ranks <= RANKS_SCORED
    scaling = PlattScaling.fit(scores[on_top], tested.came[on_top].astype(np.float64))

    true_counts = np.bincount(coming // visits.item_count, minlength=len(examples))
    scored = split.tested & (true_counts > 0)
    own = _average_precisions(tested.examples, ranks, tested.came, true_counts)[scored]
    repeated = _repeat_last_window(visits, examples, coming, true_counts, days)[scored]
    windows = describe_windows(examples.moments[scored], days, {"model": own, "baseline": repeated})
    metrics, baseline = ({"mean_average_precision": float(one.mean()) if len(one) else None} for one in (own, repeated))
    return NextModel(trees, scaling), Backtest("mean_average_precision", metrics, baseline, windows, len(own))


def _score(trees: BoostedModel, matrix: Doubles) -> Doubles:
    return trees.predict(matrix, np.empty((len(matrix), 0)))


def _draw_examples(history: History, end: float, seed: int) -> Examples:
    examples = sample_entities(history, choose_moments(history, end, _FEW_MOMENTS), _MOST_EXAMPLES, seed)
    if len(examples) >= _ENOUGH_EXAMPLES:
        return examples
    moment_count = min(_FEW_MOMENTS * _ENOUGH_EXAMPLES // max(len(examples), 1), _MOST_MOMENTS)
    return sample_entities(history, choose_moments(history, end, moment_count), _MOST_EXAMPLES, seed)


def _visits_between(visits: Visits, examples: Examples, start: float, end: float) -> Ids:
    """For each visit between these two offsets from an example's moment: the example and the item, as one number."""
    numbers, found = visits.stream.between(examples.entities, examples.moments + start, examples.moments + end)
    return numbers * visits.item_count + visits.stream.rows[found]


def _items_between(visits: Visits, examples: Examples, start: float, end: float) -> Ids:
    return np.unique(_visits_between(visits, examples, start, end))


def _shortlists(visits: Visits, examples: Examples, coming: Ids, days: float, control: Control) -> Iterator[_Pairs]:
    for moment in np.unique(examples.moments):
        market = Market(visits, moment, days)
        numbers = np.flatnonzero(examples.moments == moment)
        control.within_deadline("features", numbers[0] / len(examples))
        for first in range(0, len(numbers), ENTITIES_AT_ONCE):
            some = numbers[first : first + ENTITIES_AT_ONCE]
            shortlist = market.shortlist(examples.entities[some])
            owners = some[shortlist.positions]
            yield _Pairs(owners, shortlist.matrix, np.isin(owners * visits.item_count + shortlist.items, coming))


def _average_precisions(examples: Ids, ranks: Ids, came: Mask, true_counts: Ids) -> Doubles:
    """For each example, over its first ten ranks. The other arguments but the last have an item for each pair."""
    hits = np.zeros((len(true_counts), RANKS_SCORED))
    is_hit = came & (ranks <= RANKS_SCORED)
    hits[examples[is_hit], ranks[is_hit] - 1] = 1
    precisions = hits.cumsum(axis=1) / np.arange(1, RANKS_SCORED + 1)
    return np.asarray((hits * precisions).sum(axis=1) / true_counts.clip(1, RANKS_SCORED))


def _repeat_last_window(visits: Visits, examples: Examples, coming: Ids, true_counts: Ids, days: float) -> Doubles:
    """The baseline's average precisions. It ranks the last window's items first, then the entity's most frequent."""
    pairs, counts = np.unique(_visits_between(visits, examples, -np.inf, 0), return_counts=True)
    is_recent = np.isin(pairs, _items_between(visits, examples, -days, 0))
    owners = pairs // visits.item_count
    ranks = ranks_within(owners, is_recent + counts / (counts + 1))
    return _average_precisions(owners, ranks, np.isin(pairs, coming), true_counts)
