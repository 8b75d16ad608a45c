"""The job `forecast` on a database, a file or frames: fit, then answer for every entity."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relatrix.file_jobs.databases import RelatedTables
from relatrix.file_jobs.forecasts import wording
from relatrix.file_jobs.forecasts.chart import BacktestChart
from relatrix.file_jobs.forecasts.questions import to_question
from relatrix.file_jobs.forecasts.table import OWN_HEADINGS, forecast_columns, key_column
from relatrix.file_jobs.new_table import CopiedColumn, NewTable, ResultColumn
from relatrix.file_jobs.results import Part, Result
from relatrix.ingest.problems import shown
from relatrix.schemas.common import Notice
from relatrix.schemas.file_jobs import ForecastParameters, ForecastReport
from relatrix_models.data import Database, Ids, Table
from relatrix_models.fitting import Control
from relatrix_models.forecasting import (
    BadQuestion,
    Forecast,
    Forecaster,
    choose_times,
    find_name,
    fit_forecast,
    listed,
    noun,
    to_iso,
    unqualified,
    with_numbered_dates,
    with_times,
)

_LONE_TABLE = "event"  # a file's name, such as `export_2024`, need not say what its rows are
_INTEGER = r"^(?:0|-?[1-9]\d{0,17})$"


def forecast_tables(tables: RelatedTables, parameters: ForecastParameters, control: Control) -> Result[ForecastReport]:
    """The window starts at `until`, and nothing later is read."""
    if len(tables.database.tables) == 1 and tables.origins:
        tables = tables.with_lone_table_called(parameters.events or _LONE_TABLE)
    database = with_numbered_dates(tables.database)
    database = with_times(database, _declared_times(database, parameters.time))
    database = with_times(database, choose_times(database))
    question = to_question(parameters, database)
    forecast, backtest = fit_forecast(database, question, seed=parameters.seed, control=control.part(0, 0.9))

    forecaster = Forecaster(forecast, database.until(forecast.until))
    entities = np.arange(len(forecaster.entities))
    predictions = forecaster.predict(entities, forecast.until, limit=parameters.limit, evidence="past")

    report = ForecastReport(**backtest, entities=len(entities), up_to=to_iso(forecast.until + question.days))
    report.warnings = [
        *_relevant_warnings(tables, forecast),
        *report.warnings,
        *wording.warn_of_moment(forecast, forecast.until, forecaster.latest_event),
    ]
    report.summary = [
        *wording.summarise_forecasts(forecast, predictions, forecast.until),
        *wording.summarise_backtest(report),
    ]
    heading = _entity_heading(forecaster)
    columns = partial(forecast_columns, forecaster, predictions, heading, partial(_name_rows, tables, forecast))
    parts: dict[str, Part] = {"table": NewTable(columns, tables.frame), "chart": _chart(forecast, report)}
    return Result(report, [tables, *(source for source, _ in tables.origins.values())], parts)


def _declared_times(database: Database, declared: Sequence[str]) -> dict[str, str]:
    """By table. A column is named alone, which stands for it in every table, or as `TABLE.COLUMN`."""
    dates = [
        (table.name, column.name) for table in database.tables for column in table.columns if column.kind == "date"
    ]
    full_names = [f"{table}.{unqualified(column, table)}" for table, column in dates]
    times: dict[str, str] = {}
    for wanted in declared:
        found = {
            table: column
            for (table, column), full_name in zip(dates, full_names, strict=True)
            if find_name(wanted, [column], table) or find_name(wanted, [full_name])
        }
        if not found:
            choices = full_names if len(database.tables) > 1 else [column for _, column in dates]
            raise BadQuestion(f"`time` names no column of dates: {wanted!r}. Those are: {listed(choices)}.")
        times |= found
    return times


def _relevant_warnings(tables: RelatedTables, forecast: Forecast) -> list[Notice]:
    """Those of the reading, less the ones about other tables' unread columns, and about numbers that became dates."""
    unread = {column.name for table in tables.database.tables for column in table.columns} - forecast.columns_read
    unread -= {column.name for column in tables.database[forecast.target.events].columns}
    phrases = [f"The column {shown(name)} " for name in unread]
    phrases += [f"The column {shown(name)} was read as numbers" for name in forecast.times.values()]
    return [warning for warning in tables.warnings if not any(phrase in warning.detail for phrase in phrases)]


def _entity_heading(forecaster: Forecaster) -> str:
    """That of the entities' key, or of the column that names them."""
    target = forecaster.forecast.target
    heading = unqualified(forecaster.entities.key or "", target.entities)
    if target.names_entities_by_column:
        heading = unqualified(target.to_entities[-1].link, target.to_entities[-1].child)
    return f"{heading}_" if heading.casefold() in OWN_HEADINGS else heading


def _name_rows(tables: RelatedTables, forecast: Forecast, table: Table, rows: Ids, heading: str) -> ResultColumn:
    """The user's own cells, so that a frame's keys keep their type and can be joined on."""
    keys = key_column(table, rows, heading)
    owner, name = table.name, table.key or ""
    for step in forecast.target.listings:
        if step.parent == table.name:
            owner, name = step.child, step.link
    if owner not in tables.origins:
        are_integers = pc.all(pc.match_substring_regex(table[table.key or ""].texts, _INTEGER)).as_py()
        return replace(keys, array=keys.texts.cast(pa.int64())) if are_integers else keys
    source, sheet = tables.origins[owner]
    column = sheet.columns[name]
    first_rows = pc.index_in(keys.texts, column.cells.texts).to_numpy().astype(np.int64)
    return CopiedColumn(heading, source, sheet, column, first_rows)


def _chart(forecast: Forecast, report: ForecastReport) -> BacktestChart:
    question = forecast.question
    title = f"Backtest: {wording.describe_measure(forecast)} in {question.days:g} days"
    drawn = "Average precision of the top 10" if question.measure == "next" else "The mean"
    return BacktestChart(title, f"{drawn} over the tested {noun(forecast.target.entities, 2)}", report.windows)
