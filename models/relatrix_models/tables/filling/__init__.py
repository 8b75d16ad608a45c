"""Filling the blanks that are true gaps, and leaving the others. See docs/cleaning.md."""

from typing import TYPE_CHECKING

from relatrix_models.lazy import load_on_demand

if TYPE_CHECKING:
    from relatrix_models.tables.filling.dates import measure_spread
    from relatrix_models.tables.filling.fill import fill_with
    from relatrix_models.tables.filling.guesses import Guess, guess_usual_delay, guess_with, read_evidence
    from relatrix_models.tables.filling.solver import Estimates, Solver
else:
    __getattr__ = load_on_demand(
        __name__,
        {
            "dates": ["measure_spread"],
            "fill": ["fill_with"],
            "guesses": ["Guess", "guess_usual_delay", "guess_with", "read_evidence"],
            "solver": ["Estimates", "Solver"],
        },
    )


__all__ = [
    "Estimates",
    "Guess",
    "Solver",
    "fill_with",
    "guess_usual_delay",
    "guess_with",
    "measure_spread",
    "read_evidence",
]
