"""Forecasts: what each entity's events will come to in the window after a moment. See docs/forecasts.md.

``fit_forecast`` makes examples at many past moments, with features of the events before each, and tests on the latest
windows. It is the place to start reading. A ``Forecaster`` then answers from the data as it is now.
"""

from relatrix_models.forecasting.evidence import Evidence
from relatrix_models.forecasting.fit import Forecast, fit_forecast
from relatrix_models.forecasting.names import find_name, listed, noun, unqualified
from relatrix_models.forecasting.numbered_dates import names_a_time, with_numbered_dates
from relatrix_models.forecasting.predict import Forecaster, Prediction
from relatrix_models.forecasting.question import BadQuestion, Condition, Question, TooLittleHistory
from relatrix_models.forecasting.target import resolve
from relatrix_models.forecasting.times import choose_times, from_iso, time_source, to_iso, with_times

__all__ = [
    "BadQuestion",
    "Condition",
    "Evidence",
    "Forecast",
    "Forecaster",
    "Prediction",
    "Question",
    "TooLittleHistory",
    "choose_times",
    "find_name",
    "fit_forecast",
    "from_iso",
    "listed",
    "names_a_time",
    "noun",
    "resolve",
    "time_source",
    "to_iso",
    "unqualified",
    "with_numbered_dates",
    "with_times",
]
