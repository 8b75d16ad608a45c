"""Searching a whole graph: for the blanks that can be filled most surely, and for stored values that look wrong."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from relatrix_models.data.graph import Doubles, Ids
from relatrix_models.fitting.control import Control, Progress
from relatrix_models.fitting.regression import sigmoid
from relatrix_models.fitting.threads import CORES
from relatrix_models.tables.prediction.column_predictor import ColumnPredictor
from relatrix_models.tables.prediction.feature_store import FeatureStore
from relatrix_models.tables.prediction.predictions import CategoryPrediction
from relatrix_models.tables.prediction.query_rows import StoredRows

Predictors = Mapping[str, ColumnPredictor]

# A weak prior on a column's share of entry errors: as if 0.3 had been found in 90 cells.
_PRIOR_ERRORS = 0.3
_PRIOR_CELLS = 90
_MAX_ERROR_RATE = 0.1  # beyond it, the model is likelier at fault than the data
_RATE_STEPS = 20  # of expectation-maximisation

_CANDIDATES_PER_RESULT = 8  # one wrong cell makes several of its row look odd
_MIN_CANDIDATES = 2000
_ODD_LOG_ODDS = 1.0  # from here, a cell may be what misleads the predictions of its row's others
_MAX_ODD_CELLS = 8  # of a row; each pair of them costs a prediction
_CLEARED_LOG_ODDS = -5  # stands for minus infinity when odd cells are compared
_MAX_THREADS = 4  # each holds a batch in memory


class ScoredCell(NamedTuple):
    attribute: str
    entity: int
    score: float


def find_surest_blanks(
    predictors: Predictors, store: FeatureStore, blanks: Mapping[str, Ids], limit: int, control: Control
) -> list[ScoredCell]:
    """The best first. A category scores its probability, and a number by how narrow its scaled interval is."""

    def score(predictor: ColumnPredictor, rows: StoredRows) -> Doubles:
        predicted = predictor.predict(rows)
        if isinstance(predicted, CategoryPrediction):
            return predicted.confidence
        scale = predictor.target.scale
        assert scale is not None
        return 1 / (1 + scale.transform(predicted.high) - scale.transform(predicted.low))

    return _top_cells(predictors, store, blanks, score, limit, control)


def find_suspects(
    predictors: Predictors, store: FeatureStore, stored: Mapping[str, Ids], limit: int, control: Control
) -> list[ScoredCell]:
    """The most suspect first. The score is the probability that the stored value is an entry error."""
    candidate_count = max(_CANDIDATES_PER_RESULT * limit, _MIN_CANDIDATES)
    score = ColumnPredictor.error_log_odds
    candidates = _top_cells(predictors, store, stored, score, candidate_count, control.part(0, 0.8))
    entities = np.unique(np.array([cell.entity for cell in candidates], dtype=np.int64))
    odd_cells = _find_odd_cells(predictors, store, entities, control.part(0.8, 0.9))
    explained_away = _explain_away(predictors, store, odd_cells)

    suspects = []
    for name, checked in stored.items():
        cells = [cell for cell in candidates if cell.attribute == name]
        log_odds = np.array([min(cell.score, explained_away.get((name, cell.entity), math.inf)) for cell in cells])
        log_odds += _estimate_prior_log_odds(log_odds, len(checked))
        suspects += [cell._replace(score=odds) for cell, odds in zip(cells, log_odds.tolist(), strict=True)]
    suspects = _best_first([cell for cell in suspects if cell.score > -math.inf], limit)
    return [cell._replace(score=float(sigmoid(np.array(cell.score)))) for cell in suspects]


def _estimate_prior_log_odds(log_odds: Doubles, cell_count: int) -> float:
    """Of an error in one column. Where several cells are plainly wrong, a doubtful one is likelier wrong too."""
    rate = _PRIOR_ERRORS / _PRIOR_CELLS
    for _ in range(_RATE_STEPS):
        expected_errors = float(sigmoid(log_odds + math.log(rate / (1 - rate))).sum())
        rate = min((expected_errors + _PRIOR_ERRORS) / (cell_count + _PRIOR_CELLS), _MAX_ERROR_RATE)
    return math.log(rate / (1 - rate))


def _find_odd_cells(
    predictors: Predictors, store: FeatureStore, entities: Ids, control: Control
) -> dict[int, dict[str, float]]:
    """For those of these entities that have several odd cells: each such attribute's log odds of being wrong."""
    stored = {name: entities[~np.isnan(store.values(name, entities))] for name in predictors}
    cell_count = len(entities) * len(predictors)
    odd_cells: dict[int, dict[str, float]] = defaultdict(dict)
    for cell in _top_cells(predictors, store, stored, ColumnPredictor.error_log_odds, cell_count, control):
        if cell.score > _ODD_LOG_ODDS and len(odd_cells[cell.entity]) < _MAX_ODD_CELLS:
            odd_cells[cell.entity][cell.attribute] = cell.score
    return {entity: cells for entity, cells in odd_cells.items() if len(cells) > 1}


def _explain_away(
    predictors: Predictors, store: FeatureStore, odd_cells: dict[int, dict[str, float]]
) -> dict[tuple[str, int], float]:
    """Of a row's odd cells, the culprit stays odd whichever other is hidden. The rest get their log odds without it."""
    log_odds_without: dict[tuple[str, int], dict[str, float]] = defaultdict(dict)
    for name, predictor in predictors.items():
        rows = [(entity, cells) for entity, cells in odd_cells.items() if name in cells]
        pairs = [(entity, other) for entity, cells in rows for other in cells if other != name]
        for batch in predictor.batches(np.arange(len(pairs))):
            entities = [pairs[position][0] for position in batch]
            hidden = [pairs[position][1] for position in batch]
            log_odds = predictor.error_log_odds(StoredRows(store, np.array(entities)), hidden)
            for entity, other, odds in zip(entities, hidden, log_odds.tolist(), strict=True):
                log_odds_without[name, entity][other] = odds

    explained_away = {}
    for entity, cells in odd_cells.items():
        blame = {
            name: log_odds + max(min(log_odds_without[name, entity].values()), _CLEARED_LOG_ODDS)
            for name, log_odds in cells.items()
        }
        culprit = max(blame, key=blame.__getitem__)
        for name in cells.keys() - {culprit}:
            explained_away[name, entity] = log_odds_without[name, entity][culprit]
    return explained_away


def _top_cells(
    predictors: Predictors,
    store: FeatureStore,
    cells: Mapping[str, Ids],
    score: Callable[[ColumnPredictor, StoredRows], Doubles],
    limit: int,
    control: Control,
) -> list[ScoredCell]:
    """The ``limit`` cells with the highest scores above minus infinity. ``cells`` has each attribute's entities."""
    batches = [(name, batch) for name, entities in cells.items() for batch in predictors[name].batches(entities)]

    def score_batch(name: str, entities: Ids) -> list[ScoredCell]:
        scores = score(predictors[name], StoredRows(store, entities))
        best = np.argsort(-scores, kind="stable")[:limit]
        return [ScoredCell(name, int(entities[row]), float(scores[row])) for row in best if scores[row] > -np.inf]

    top: list[ScoredCell] = []
    pool = ThreadPoolExecutor(min(CORES, _MAX_THREADS))
    try:
        for done, found in enumerate(pool.map(lambda batch: score_batch(*batch), batches)):
            control.report(Progress(done / len(batches), f"reading {batches[done][0]}"))
            top += found
            if len(top) > 2 * limit:
                top = _best_first(top, limit)
    finally:
        pool.shutdown(cancel_futures=True)
    return _best_first(top, limit)


def _best_first(cells: list[ScoredCell], limit: int) -> list[ScoredCell]:
    return sorted(cells, key=lambda cell: -cell.score)[:limit]
