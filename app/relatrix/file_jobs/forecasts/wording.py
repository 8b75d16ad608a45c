"""A forecast's question and its backtest in sentences."""

from collections.abc import Sequence

from relatrix.schemas.common import Notice
from relatrix.schemas.forecasts import Backtest
from relatrix_models.forecasting import Forecast, Prediction, noun, to_iso, unqualified

_STATISTIC_WORDS = {"sum": "sum of", "mean": "mean", "min": "lowest", "max": "highest"}
_METRIC_WORDS = {
    "auroc": "AUROC (higher is better)",
    "mean_average_precision": "Mean average precision of the top 10 (higher is better)",
    "root_mean_square_error": "Root mean square error",
    "mean_absolute_error": "Mean absolute error",
    "brier_score": "Brier score (lower is better)",
}


def describe_measure(forecast: Forecast) -> str:
    """Such as "the chance of any invoice"."""
    question, target = forecast.question, forecast.target
    matching = "matching " if target.filters else ""
    events = matching + noun(target.events, 2)
    if question.measure == "next":
        return f"the likeliest {noun(target.items, 2)} of its {events}"
    if target.measured is not None:
        column = unqualified(target.measured.name, target.measured.table)
        return f"the {_STATISTIC_WORDS[question.measure]} {column} over its {events}"
    if question.measure == "count":
        return f"the number of its {events}"
    return f"the chance of any {matching}{noun(target.events)}"


def summarise_forecasts(forecast: Forecast, predictions: Sequence[Prediction], at: float) -> list[str]:
    question, target = forecast.question, forecast.target
    entities = f"each of {len(predictions):,} {noun(target.entities, len(predictions))}"
    window = f"the {question.days:g} {'day' if question.days == 1 else 'days'} after {_spoken(to_iso(at))}"
    proviso = f", if it has any {noun(target.events)} then" if question.is_among_active else ""
    lines = [f"For {entities}: {describe_measure(forecast)} in {window}{proviso}."]
    if not question.is_among_active:  # then the values add up
        total = sum(one.value or 0 for one in predictions)
        so_many = f"{total:,.0f} {noun(target.entities, round(total))}"
        lines.append(f"Expected in all: {so_many if question.measure == 'any' else _number(total)}.")
    return lines


def summarise_backtest(backtest: Backtest) -> list[str]:
    metrics = backtest.metrics
    span = ""
    if backtest.windows:
        span = f" from {backtest.windows[0].after[:10]} to {backtest.windows[-1].up_to[:10]}"
    lines = [f"Backtest on {metrics['cases']:,} cases{span}, by a model that had not seen them:"]
    for name, words in _METRIC_WORDS.items():
        if metrics.get(name) is not None:
            baseline = _number(metrics["baseline"][name])
            lines.append(f"  {words}: {_number(metrics[name])}, against {baseline} by repeating the last window.")
    if metrics.get("coverage") is not None:
        lines.append(f"  The 80% intervals held {metrics['coverage']:.0%} of what happened.")
    return lines


def warn_of_moment(forecast: Forecast, at: float, latest_event: float) -> list[Notice]:
    """Where the backtest does not speak for a forecast that is made at this moment."""
    if round(at - min(forecast.until, latest_event), 8) < 0:  # times are kept to the millisecond
        detail = (
            f"This forecast learned from events up to {to_iso(forecast.until)}, which is after `at`. So it looks "
            "better here than it is. For an honest test, make one with `until` no later than `at`."
        )
        return [Notice(code="learned_from_later", detail=detail)]
    if at - latest_event > forecast.question.days:
        detail = (
            f"The latest event is of {to_iso(latest_event)}, over a window before {to_iso(at)}. The forecast takes it "
            "that nothing happened since. Add any newer events."
        )
        return [Notice(code="no_recent_events", detail=detail)]
    return []


def _spoken(iso_time: str) -> str:
    return iso_time.replace("T", " ")[: len("2024-05-31 18:00")]


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}".removesuffix(".")
