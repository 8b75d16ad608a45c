"""The ``relatrix`` command. It loads only the module of the command that is run, to start quickly."""

import gc
import io
import sys
from functools import cache
from importlib import import_module
from typing import Annotated

import typer

from relatrix import __version__

# Loading the libraries makes millions of objects and no garbage. Collecting after every 700, as Python does by default,
# would take a quarter of a command's start. The workers' fork server gets this setting by importing this module.
gc.set_threshold(50_000)

# Each command's function, as its module in this package and its name there.
_PANELS = {
    "With no service": {
        "fill": "fill.fill",
        "clean": "clean.clean",
        "dedupe": "matching.dedupe",
        "match": "matching.match",
        "forecast": "forecast.forecast",
    },
    "Facts": {"import": "importing.import_file", "export": "facts.export", "graphs": "facts.graphs"},
    "Entities": {"entities": "entities.entities", "entity": "entities.entity", "attributes": "entities.attributes"},
    "One thing under several names": {
        "lookup": "lookups.lookup",
        "review": "duplicates.review",
        "decide": "decisions.decide",
        "decisions": "decisions.decisions",
        "merge": "merges.merge",
        "merges": "merges.merges",
    },
    "Learning": {
        "train": "learning.train",
        "extend": "learning.extend",
        "evaluate": "learning.evaluate",
        "models": "models.models",
        "jobs": "jobs.jobs",
    },
    "Questions": {
        "ask": "questions.ask",
        "similar": "questions.similar",
        "check": "questions.check",
        "explain": "questions.explain",
        "predict": "cells.predict",
        "constraints": "cells.constraints",
        "equal": "questions.equal",
        "discover": "learning.discover",
    },
    "Forecasts in a graph": {
        "types": "stored_forecasts.types",
        "train-forecast": "stored_forecasts.train_forecast",
        "forecasts": "stored_forecasts.forecasts",
    },
    "Comparators": {
        "train-comparator": "comparators.train_comparator",
        "compare": "comparators.compare",
        "comparators": "comparators.comparators",
    },
    "Research": {"reproduce": "reproduce.reproduce"},
}


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"relatrix {__version__}")
        raise typer.Exit


def _relatrix(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Complete relational data: fill blank cells, mend errors, predict links, find duplicates and forecast."""


@cache
def build_app(only: str | None = None) -> typer.Typer:
    """With just the command of this name or, if there is none, with all of them."""
    app = typer.Typer(
        name="relatrix",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_relatrix)
    is_known = any(only in commands for commands in _PANELS.values())
    for panel, commands in _PANELS.items():
        for name, location in commands.items():
            if name == only or not is_known:
                module, _, function = location.partition(".")
                app.command(name, rich_help_panel=panel)(getattr(import_module(f"{__name__}.{module}"), function))
    if not is_known:
        import_module(f"{__name__}.server").register(app)
    return app


def __getattr__(name: str) -> typer.Typer:
    """``app`` has every command."""
    if name == "app":
        return build_app()
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        # A name that the terminal's encoding lacks is shown escaped, and does not end the command.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    build_app(next(iter(sys.argv[1:]), None))(prog_name="relatrix")
