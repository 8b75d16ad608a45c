"""Predictors for the blanks that no constraint settles."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from relatrix_models.data.database import Database
from relatrix_models.fitting.control import Control
from relatrix_models.tables.constraints.constraint import Floats, Ints, Mask, RowValues
from relatrix_models.tables.constraints.domains import find_step, round_to
from relatrix_models.tables.filling.dates import find_delay, measure_spread
from relatrix_models.tables.filling.solver import Solver
from relatrix_models.tables.prediction import (
    CategoryPrediction,
    ColumnPredictor,
    NumberPrediction,
    Quality,
    QueryRows,
    fit_predictors,
)
from relatrix_models.tables.prediction.ensemble import RowFeatures
from relatrix_models.tables.prediction.predictions import join_predictions

_MOST_SAVED = 0.99  # or rounding would claim that there is no error
_MEDIAN_AND_INTERVAL = (0.5, 0.1, 0.9)


@dataclass(frozen=True, eq=False)
class Guess:
    """The predictions for some rows of one column."""

    rows: Ints
    prediction: CategoryPrediction | NumberPrediction
    quality: Quality
    source: str = "the row's other cells"
    is_forecast: bool = False  # it may follow a trend out of the column's range

    def describe(self) -> str:
        """The reason to give for each of its values."""
        if self.quality.score is None:
            return f"Predicted from {self.source}"
        if isinstance(self.prediction, CategoryPrediction):
            return f"Predicted from {self.source}, which is right in {self.quality.score:.0%} of held-out rows"
        if not self.quality.beats_baseline or not self.quality.baseline:
            return "A typical value, since nothing in the row is known to tell more"
        saved = min(1 - self.quality.score / self.quality.baseline, _MOST_SAVED)
        return f"Predicted from {self.source}, with {saved:.0%} less error than the median in held-out rows"

    def report(self) -> dict[str, Any]:
        return asdict(self.quality)


def guess_blanks(
    database: Database,
    solver: Solver,
    wanted: Mapping[str, Mask],
    not_applicable: Mapping[str, Mask],
    seed: int,
    control: Control,
) -> dict[str, list[Guess]]:
    """For each column in ``wanted``, guesses that together cover those rows. ``not_applicable`` rows are ignored."""
    table = solver.constraints.table
    delays = {name: delay for name in wanted if (delay := find_delay(solver.constraints, name))}
    delay_names = {delay.days.name for delay in delays.values()}

    targets: dict[str, tuple[str, Ints]] = {}  # for each column that is fitted: the column that it fills, and where
    for name, rows in wanted.items():
        if name in delays:
            has_anchor = ~table[delays[name].anchor].is_blank
            targets[delays[name].days.name] = (name, np.flatnonzero(rows & has_anchor))
            rows = rows & ~has_anchor
        targets[name] = (name, np.flatnonzero(rows))
    targets = {target: (name, rows) for target, (name, rows) in targets.items() if len(rows)}

    widened = replace(table, columns=(*table.columns, *(delay.days for delay in delays.values())))
    predictors = fit_predictors(
        Database(tuple(widened if other.name == table.name else other for other in database.tables)),
        table.name,
        list(targets),
        seed=seed,
        control=control,
        excluded_features={target: {name, *delay_names, *solver.echoes(name)} for target, (name, _) in targets.items()},
        excluded_rows={target: not_applicable[name] for target, (name, _) in targets.items()},
    )

    guesses: dict[str, list[Guess]] = {name: [] for name in wanted}
    for target, predictor in predictors.items():
        name, positions = targets[target]
        guess = Guess(positions, predictor.predict(positions), predictor.quality)
        if predictor.is_forecast:
            guess = replace(guess, source="earlier rows and the row's other cells", is_forecast=True)
        if target != name:
            guess = _add_anchor(guess, delays[name].anchor, solver, name)
        guesses[name].append(guess)
    return guesses


def guess_with(predictor: ColumnPredictor, table_rows: QueryRows, wanted: Mask, solver: Solver) -> list[Guess]:
    """Guesses that cover the wanted rows, from a predictor that was trained earlier. It reads ``table_rows``."""
    name = predictor.target.name
    rows = np.flatnonzero(wanted)
    guesses = []
    values = {column.name: column.values[rows] for column in solver.constraints.table.columns if column.kind == "date"}
    if by_delay := guess_usual_delay(solver, name, values, predictor.quality):
        guesses.append(replace(by_delay, rows=rows[by_delay.rows]))
        rows = np.delete(rows, by_delay.rows)
    if len(rows):
        batches = (read_evidence(predictor, table_rows.take(batch), solver) for batch in predictor.batches(rows))
        guesses.append(Guess(rows, join_predictions(list(map(predictor.predict_from, batches))), predictor.quality))
    return guesses


def read_evidence(predictor: ColumnPredictor, rows: QueryRows, solver: Solver) -> RowFeatures:
    """The rows' features, without the columns that were computed from the blank itself."""
    features = predictor.ensemble.read(rows)
    echoes = [predictor.ensemble.feature_set.derived_from(name) for name in solver.echoes(predictor.target.name)]
    if not np.any(echoes):
        return features
    return predictor.ensemble.mask(features, np.tile(np.any(echoes, axis=0), (len(rows), 1)))


def guess_usual_delay(solver: Solver, name: str, rows: RowValues, rival: Quality) -> Guess | None:
    """For the rows that have the date which this one follows, if the median delay does better than its ``rival``."""
    delay = find_delay(solver.constraints, name)
    if delay is None:
        return None
    error = measure_spread(delay.days.values)
    has_anchor = np.flatnonzero(~np.isnan(rows[delay.anchor]))
    if not len(has_anchor) or (rival.score is not None and rival.score < error):
        return None
    column = solver.constraints.table[name]
    days = np.nanquantile(delay.days.values, _MEDIAN_AND_INTERVAL, method="nearest")
    prediction = NumberPrediction(*round_to(rows[delay.anchor][has_anchor] + days[:, None], find_step(column)))
    quality = Quality(error, measure_spread(column.values), None, beats_baseline=True)
    return Guess(has_anchor, prediction, quality, f"the usual days from {delay.anchor}", is_forecast=True)


def _add_anchor(delays: Guess, anchor: str, solver: Solver, name: str) -> Guess:
    """Dates from predicted delays. Even the median delay beats the baseline of a date, which is the median date."""
    assert isinstance(delays.prediction, NumberPrediction)
    table = solver.constraints.table
    step = find_step(table[name])

    def to_dates(days: Floats) -> Floats:
        return round_to(table[anchor].values[delays.rows] + days, step)

    days = delays.prediction
    prediction = NumberPrediction(to_dates(days.values), to_dates(days.low), to_dates(days.high))
    quality = replace(delays.quality, baseline=measure_spread(table[name].values), beats_baseline=True)
    return Guess(delays.rows, prediction, quality, f"the usual days from {anchor}")
