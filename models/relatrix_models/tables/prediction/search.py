"""Searching a whole sheet: for the blanks that can be filled most surely, and for stored values that look wrong."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from relatrix_models.data.graph import Ids
from relatrix_models.fitting.control import Control, Progress
from relatrix_models.tables.prediction.categories import Classes
from relatrix_models.tables.prediction.numbers import NumberHead
from relatrix_models.tables.prediction.predictor import Predictor, Rows
from relatrix_models.tables.prediction.sheet import Sheet, Values

_CELLS_A_SLIP = 300  # what is expected of a column before looking at it
_ODD = 1.0  # log odds from which a cell may be what misleads the predictions of its row's others
_CANDIDATES_EACH = 8  # one wrong cell makes several of its row look odd
_FEWEST_CANDIDATES = 2000
_MOST_ODD = 8  # cells of a row that are tried against each other


class Found(NamedTuple):
    attribute: str
    row: int
    score: float


def surest(
    predictors: Mapping[str, Predictor], sheet: Sheet, blanks: Mapping[str, Ids], limit: int, control: Control
) -> list[Found]:
    """A category scores its probability, and a number by how narrow its interval is beside the column's spread."""

    def sureness(predictor: Predictor, rows: Ids) -> Values:
        predicted = predictor.predict(predictor.ensemble.read(sheet, rows))
        if isinstance(predicted, Classes):
            return predicted.probabilities[np.arange(len(rows)), predicted.best]
        assert predictor.target.scale
        return 1 / (1 + predictor.target.scale.apply(predicted.high) - predictor.target.scale.apply(predicted.low))

    return _best(predictors, blanks, sureness, limit, control)


def suspects(
    predictors: Mapping[str, Predictor], sheet: Sheet, stored: Mapping[str, Ids], limit: int, control: Control
) -> list[Found]:
    """The score is the chance that the value is a slip. Each is judged by models that never saw it."""

    def odds(predictor: Predictor, rows: Ids) -> Values:
        return _log_odds(predictor, sheet, rows, predictor.ensemble.read(sheet, rows))

    candidates = _best(
        predictors, stored, odds, max(_CANDIDATES_EACH * limit, _FEWEST_CANDIDATES), control.part(0, 0.8)
    )
    rows = np.unique(np.array([one.row for one in candidates], dtype=np.int64))
    beside = {name: rows[np.isfinite(sheet.read(name, rows))] for name in predictors}
    odd: dict[int, dict[str, float]] = defaultdict(dict)
    for one in _best(predictors, beside, odds, len(rows) * len(predictors), control.part(0.8, 0.9)):
        if one.score > _ODD and len(odd[one.row]) < _MOST_ODD:
            odd[one.row][one.attribute] = one.score
    excused = _excused(predictors, sheet, {row: cells for row, cells in odd.items() if len(cells) > 1})
    judged = [one._replace(score=min(one.score, excused.get((one.attribute, one.row), math.inf))) for one in candidates]
    found = []
    for name, cells in stored.items():
        own = [one for one in judged if one.attribute == name and one.score > -math.inf]
        logits = _with_slip_rate(np.array([one.score for one in own]), len(cells))
        found += [one._replace(score=logit) for one, logit in zip(own, logits.tolist(), strict=True)]
    found = sorted(found, key=lambda one: -one.score)[:limit]
    return [one._replace(score=0.5 + math.tanh(one.score / 2) / 2) for one in found]


def _with_slip_rate(log_odds: Values, cells: int) -> Values:
    """Slips come in columns: where several cells are plainly wrong, a doubtful one is likelier wrong too."""
    rate = 1 / _CELLS_A_SLIP
    for _ in range(20):
        slips = float(np.sum(0.5 + np.tanh((log_odds + math.log(rate / (1 - rate))) / 2) / 2))
        rate = min((slips + 0.3) / (cells + 0.3 * _CELLS_A_SLIP), 0.1)
    return log_odds + math.log(rate / (1 - rate))


def _excused(
    predictors: Mapping[str, Predictor], sheet: Sheet, odd: dict[int, dict[str, float]]
) -> dict[tuple[str, int], float]:
    """Of a row's odd cells, the culprit stays odd whichever other is hidden. The rest are judged without it."""
    without: dict[tuple[str, int], dict[str, float]] = defaultdict(dict)
    for name, predictor in predictors.items():
        pairs = [(row, other) for row, cells in odd.items() if name in cells for other in cells if other != name]
        resting = {other: predictor.ensemble.layout.resting_on(other) for other in {other for _, other in pairs}}
        for chunk in predictor.chunks(np.arange(len(pairs))):
            rows = np.array([pairs[place][0] for place in chunk])
            dropped = np.array([resting[pairs[place][1]] for place in chunk])
            read = predictor.ensemble.without(predictor.ensemble.read(sheet, rows), dropped)
            for place, odds in zip(chunk, _log_odds(predictor, sheet, rows, read).tolist(), strict=True):
                without[name, pairs[place][0]][pairs[place][1]] = odds
    excused = {}
    for row, cells in odd.items():
        culprit = max(cells, key=lambda name: cells[name] + max(min(without[name, row].values()), -5))
        excused.update({(name, row): without[name, row][culprit] for name in cells if name != culprit})
    return excused


def _log_odds(predictor: Predictor, sheet: Sheet, rows: Ids, read: Rows) -> Values:
    predicted, target = predictor.predict(read), predictor.target
    if isinstance(predicted, Classes):
        return predicted.log_odds_against(target, target.read(sheet, rows))
    assert isinstance(predictor.head, NumberHead)
    return predictor.head.log_odds_against(predicted, sheet.read(target.name, rows))


def _best(
    predictors: Mapping[str, Predictor],
    cells: Mapping[str, Ids],
    score: Callable[[Predictor, Ids], Values],
    limit: int,
    control: Control,
) -> list[Found]:
    work = [(name, chunk) for name, rows in cells.items() for chunk in predictors[name].chunks(rows)]
    found: list[Found] = []
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 4))
    try:
        for done, scores in enumerate(pool.map(lambda one: score(predictors[one[0]], one[1]), work)):
            name, rows = work[done]
            control.report(Progress(done / len(work), f"reading {name}"))
            best = np.argsort(-scores, kind="stable")[: min(limit, int((scores > -np.inf).sum()))]
            found += [Found(name, *one) for one in zip(rows[best].tolist(), scores[best].tolist(), strict=True)]
            if len(found) > 2 * limit:
                found = sorted(found, key=lambda one: -one.score)[:limit]
    finally:
        pool.shutdown(cancel_futures=True)
    return sorted(found, key=lambda one: -one.score)[:limit]
