"""Predictors for the blanks that no constraint settles."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from relatrix_models.data.database import Database
from relatrix_models.fitting.control import Control
from relatrix_models.tables.constraints.constraint import Floats, Ints, Mask, show_number
from relatrix_models.tables.constraints.domains import find_step, round_to
from relatrix_models.tables.filling.dates import find_delay, measure_spread
from relatrix_models.tables.filling.solver import Solver
from relatrix_models.tables.prediction import CategoryPrediction, NumberPrediction, Quality, fit_predictors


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
        error = show_number(float(f"{self.quality.score:.3g}"))
        return f"Predicted from {self.source}, which is off by {error} on average in held-out rows"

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
