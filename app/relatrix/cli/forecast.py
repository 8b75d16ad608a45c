"""`relatrix forecast`: from a database or a sheet to each entity's forecast, with no service to start first."""

from pathlib import Path
from typing import Annotated, Any

import typer

from relatrix.cli import forecast_options as asked
from relatrix.cli import on_files, options
from relatrix.cli.reading import reads_records
from relatrix.schemas.files import is_url

_SOURCE_HELP = "A SQLite file, a database's URL, a workbook, or a sheet of events."


@reads_records
def forecast(
    source: Annotated[str, typer.Argument(metavar="FILE_OR_URL", help=_SOURCE_HELP)],
    entities: asked.For,
    days: asked.Days,
    events: asked.Events = None,
    measure: asked.MeasureName = "any",
    of: asked.Of = None,
    where: asked.Where = None,
    among_active: asked.AmongActive = False,
    until: asked.Until = None,
    path: asked.Links = None,
    time: Annotated[
        list[str] | None, typer.Option(help="The COLUMN or TABLE.COLUMN that dates the rows. May be repeated.")
    ] = None,
    limit: asked.Limit = 10,
    destination: Annotated[Path | None, on_files.output_option("FILE-forecast.csv")] = None,
    chart: Annotated[Path | None, on_files.part_option("Draw the backtest in this SVG file.")] = None,
    schema: Annotated[str | None, typer.Option(help="With a URL: the database's schema.")] = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same result.")] = 0,
    *,
    how: dict[str, Any],
    as_json: options.AsJson = False,
) -> None:
    """Write what each entity's events will come to in the next days, and say how well that worked in the past."""
    if is_url(source) and destination is None:
        raise typer.BadParameter("Name the result with -o.")
    if not is_url(source) and (Path(source).is_dir() or not Path(source).exists()):
        raise typer.BadParameter(f"There is no file {source!r}.", param_hint="FILE_OR_URL")
    parameters: dict[str, Any] = {"for": entities, "events": events, "measure": measure, "of": of, "days": days}
    parameters |= {"where": where or [], "among_active": among_active, "until": until, "path": path or []}
    parameters |= {"time": time or [], "limit": limit, "seed": seed}
    inputs = {"file": source if is_url(source) else Path(source)}
    outputs = {"table": destination, "chart": chart}
    report, paths = on_files.run("forecast", inputs, outputs, parameters, how | {"schema": schema}, as_json)
    on_files.show("forecast", report, paths, as_json)
