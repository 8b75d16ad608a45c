"""Every entity's forecast as a table: a row for each entity or, for `next`, for each of its answers."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from relatrix.file_jobs.new_table import ResultColumn
from relatrix.ingest.writing.columns import OutputColumn
from relatrix_models.data import Ids, Table
from relatrix_models.forecasting import Forecaster, Prediction

NameRows = Callable[[Table, Ids, str], ResultColumn]  # gives the keys of some rows of a table, under a heading

OWN_HEADINGS = ("label", "probability", "value", "low", "high", "rank", "answer", "answer_label", "evidence")
_PROBABILITY_DECIMALS = 4
_SIGNIFICANT_DIGITS = 5  # of a table's typical value; more would only be noise


def key_column(table: Table, rows: Ids, heading: str) -> OutputColumn:
    return OutputColumn.from_array(heading, table[table.key or ""].texts.take(rows))


def forecast_columns(
    forecaster: Forecaster, predictions: Sequence[Prediction], heading: str, name_rows: NameRows = key_column
) -> list[ResultColumn]:
    """`predictions` has one for each of the forecaster's entities. `heading` is that of the column that names them."""
    measure = forecaster.forecast.question.measure
    rows = np.arange(len(predictions))
    columns: list[ResultColumn]
    if measure == "next":
        rows = np.repeat(rows, [len(one.answers) for one in predictions])
        columns = _answer_columns(forecaster.items, predictions, name_rows)
    elif measure == "any":
        columns = [_probabilities([one.value for one in predictions])]
    else:
        columns = _value_columns(predictions)
    if any(one.evidence for one in predictions):
        sentences = pa.array([" | ".join(reason.text for reason in one.evidence) for one in predictions], pa.string())
        columns.append(OutputColumn.from_array("evidence", sentences.take(rows)))
    return [name_rows(forecaster.entities, rows, heading), *_labels(forecaster.entities, rows, "label"), *columns]


def _answer_columns(items: Table, predictions: Sequence[Prediction], name_rows: NameRows) -> list[ResultColumn]:
    ranks = [rank for one in predictions for rank in range(1, len(one.answers) + 1)]
    rows = np.array([item for one in predictions for item, _ in one.answers], dtype=np.int64)
    return [
        OutputColumn.from_values("rank", ranks, pa.int64()),
        name_rows(items, rows, "answer"),
        *_labels(items, rows, "answer_label"),
        _probabilities([probability for one in predictions for _, probability in one.answers]),
    ]


def _value_columns(predictions: Sequence[Prediction]) -> list[ResultColumn]:
    numbers = np.array([(one.value, *(one.interval or (None, None))) for one in predictions], dtype=np.float64)
    typical = float(np.abs(numbers[:, 0]).mean()) or 1.0
    numbers = numbers.round(max(_SIGNIFICANT_DIGITS - 1 - int(np.floor(np.log10(typical))), 0))
    headings = ("value", "low", "high")
    return [
        OutputColumn.from_values(heading, numbers[:, place], pa.float64()) for place, heading in enumerate(headings)
    ]


def _probabilities(values: Sequence[float | None]) -> OutputColumn:
    """Rounding never makes the future look certain."""
    least = 10.0**-_PROBABILITY_DECIMALS
    rounded = np.array(values, dtype=np.float64).clip(least, 1 - least).round(_PROBABILITY_DECIMALS)
    return OutputColumn.from_values("probability", rounded, pa.float64())


def _labels(table: Table, rows: Ids, heading: str) -> list[OutputColumn]:
    if table.label in (None, table.key):
        return []
    return [OutputColumn.from_array(heading, table[table.label or ""].texts.take(rows))]
