"""Commands about a graph's forecasts, and about the times of its types."""

from pathlib import Path
from typing import Annotated

import typer

from relatrix.cli import forecast_options as asked
from relatrix.cli import jobs, options, output
from relatrix.cli.running import ExitCode, complain, connected, transfer_bar
from relatrix.client import DEFAULT_URL, Failure
from relatrix.schemas.forecasts import EntityForecast, ForecastSummary

ForecastName = Annotated[str, typer.Argument(metavar="NAME", help="The forecast's name.")]
_INFERRED = "inferred"


def types(
    graph: options.GraphName,
    time: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TYPE=ATTRIBUTE", help="Declare the date that is a type's time, or `inferred`. Repeat it."
        ),
    ] = None,
    url: options.Url = DEFAULT_URL,
    key: options.Key = None,
    as_json: options.AsJson = False,
) -> None:
    """List the types, each with the time that makes its rows events, or declare some times."""
    pairs = [declaration.partition("=") for declaration in time or []]
    if not all(name and attribute for name, _, attribute in pairs):
        raise typer.BadParameter("--time takes a type, then =, then an attribute.")
    with connected(url, key, as_json) as client:
        chosen = client.graph(graph)
        if pairs:
            chosen.declare_times({name: None if attribute == _INFERRED else attribute for name, _, attribute in pairs})
        found = list(chosen.types())
    rows = [(one.name, one.entities, one.time, one.declared) for one in found]
    output.listing(found, ("Type", "Entities", "Time", "Declared"), rows, as_json)


def train_forecast(
    graph: options.GraphName,
    name: ForecastName,
    entities: asked.For,
    days: asked.Days,
    events: asked.Events = None,
    measure: asked.MeasureName = "any",
    of: asked.Of = None,
    where: asked.Where = None,
    among_active: asked.AmongActive = False,
    until: asked.Until = None,
    path: asked.Links = None,
    seed: options.Seed = 0,
    wait: options.Wait = True,
    url: options.Url = DEFAULT_URL,
    key: options.Key = None,
    as_json: options.AsJson = False,
) -> None:
    """Learn a forecast in a graph, which then answers from whatever events are stored."""
    with connected(url, key, as_json) as client:
        forecast = client.graph(graph).forecast(name)
        job = forecast.fit(
            entities,
            events,
            days=days,
            measure=measure,
            of=of,
            where=where,
            among_active=among_active,
            until=until,
            path=path or (),
            seed=seed,
            wait=False,
        )
        jobs.show(client, job, wait, as_json)


def forecasts(
    graph: options.GraphName,
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Only this forecast.")] = None,
    entities: Annotated[list[str] | None, typer.Argument(metavar="ENTITY...", help="Forecast for these.")] = None,
    export: Annotated[Path | None, typer.Option(dir_okay=False, help="Write every entity's forecast here.")] = None,
    delete: Annotated[bool, typer.Option("--delete", help="Delete the forecast, with all its versions.")] = False,
    at: Annotated[str | None, typer.Option(help="The window starts after it.", show_default="the latest event")] = None,
    limit: asked.Limit = 10,
    model_version: Annotated[int | None, typer.Option(min=1, help="Use this version, not the latest.")] = None,
    url: options.Url = DEFAULT_URL,
    key: options.Key = None,
    as_json: options.AsJson = False,
) -> None:
    """List a graph's forecasts, or show one, ask it about some entities, export it or delete it."""
    actions = [bool(entities), export is not None, delete].count(True)
    if actions > 1:
        raise typer.BadParameter("Give only one of some entities, --export and --delete.")
    if actions and name is None:
        raise typer.BadParameter("Give the forecast's name after the graph's.")
    if delete and model_version is not None:
        raise typer.BadParameter("--delete removes every version. Leave out --model-version.")
    with connected(url, key, as_json) as client:
        if name is None:
            _list(list(client.graph(graph).forecasts()), as_json)
            return
        forecast = client.graph(graph).forecast(name)
        if entities:
            _show_results(forecast.predict(entities, at=at, limit=limit, model_version=model_version), as_json)
        elif export is not None:
            with transfer_bar("Exporting", None) as bar:
                size = forecast.export(export, at=at, limit=limit, model_version=model_version, on_progress=bar)
            output.wrote(export, size, as_json)
        elif delete:
            forecast.delete()
            output.done(f"Deleted the forecast {name} of {graph}.", {"deleted": name}, as_json)
        else:
            _show(forecast.summary(model_version=model_version), as_json)


def _list(found: list[ForecastSummary], as_json: bool) -> None:
    rows = [(one.name, one.model_version, one.entities, one.events, one.measure, f"{one.days:g}") for one in found]
    output.listing(found, ("Forecast", "Version", "For", "Events", "Measure", "Days"), rows, as_json)


def _show(forecast: ForecastSummary, as_json: bool) -> None:
    if as_json:
        output.print_json(forecast)
        return
    output.record(forecast.model_dump(exclude={"metrics", "windows", "summary", "warnings"}))
    for line in forecast.summary:
        output.say(line)
    output.warn(forecast.warnings)


def _show_results(results: list[EntityForecast | Failure], as_json: bool) -> None:
    if as_json:
        output.print_json({"results": results})
    for result in results:
        if isinstance(result, Failure):
            complain(result.error.detail, result.error.code, result.error.suggestions, result.error.labels)
        elif not as_json:
            _show_result(result)
    if any(isinstance(result, Failure) for result in results):
        raise typer.Exit(ExitCode.REFUSED)


def _show_result(result: EntityForecast) -> None:
    heading = f"{output.named(result.entity, result.entity_label)}, after {result.at} and up to {result.up_to}:"
    if result.probability is not None:
        heading += f" {result.probability:.1%}"
    elif result.interval is not None:
        low, high = map(output.plain, result.interval)
        heading += f" {output.plain(result.value)}, and 80% likely from {low} to {high}"
    output.say(heading)
    if result.answers:
        rows = [
            (one.rank, output.named(one.name, one.label), output.probability(one.probability)) for one in result.answers
        ]
        output.table(("Rank", "Answer", "Probability"), rows)
    for reason in result.evidence:
        output.say(f"  {reason.text}")
    output.warn(result.warnings)
