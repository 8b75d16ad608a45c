"""The options that say what a forecast is asked, on a file or in a graph."""

from typing import Annotated

import typer

from relatrix.schemas.forecasts import Measure

For = Annotated[str, typer.Option("--for", help="The table to forecast for, or the events' column that says whose.")]
Days = Annotated[float, typer.Option("--days", help="How far ahead.")]
Events = Annotated[str | None, typer.Option("--events", help="The table of events. A lone sheet needs no name.")]
MeasureName = Annotated[
    Measure,
    typer.Option("--measure", help="Any event, how many, a figure of --of, or its next values."),
]
Of = Annotated[str | None, typer.Option("--of", help="The column to measure, or for next the link to follow.")]
Where = Annotated[
    list[str] | None,
    typer.Option("--where", help="Count only events such as `Total>=10` or `land in DE,FR`. May be repeated."),
]
AmongActive = Annotated[bool, typer.Option("--among-active", help="As if each had some event in the window.")]
Until = Annotated[str | None, typer.Option("--until", help="Read nothing after this ISO date or time.")]
Links = Annotated[
    list[str] | None, typer.Option("--path", help="A link on the way to the events, if not the shortest. Repeat it.")
]
Limit = Annotated[int, typer.Option("--limit", help="For next: the answers for each entity.")]
