"""The ``relatrix`` command. Commands that need the server or torch import them only when they run."""

import io
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from relatrix import __version__
from relatrix.cli import (
    cells,
    comparators,
    decisions,
    duplicates,
    entities,
    facts,
    fill,
    importing,
    jobs,
    learning,
    matching,
    merges,
    models,
    questions,
    reproduce,
    server,
)

app = typer.Typer(
    name="relatrix",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"relatrix {__version__}")
        raise typer.Exit


@app.callback()
def _relatrix(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Complete relational data: fill blank cells, predict missing links and find duplicates."""


_PANELS: dict[str, dict[str, Callable[..., None]]] = {
    "With no service": {"fill": fill.fill, "match": matching.match, "dedupe": matching.dedupe},
    "Facts": {"import": importing.import_file, "export": facts.export, "graphs": facts.graphs},
    "Entities": {"entities": entities.entities, "entity": entities.entity, "attributes": entities.attributes},
    "One thing under several names": {
        "review": duplicates.review,
        "decide": decisions.decide,
        "decisions": decisions.decisions,
        "merge": merges.merge,
        "merges": merges.merges,
    },
    "Learning": {
        "train": learning.train,
        "extend": learning.extend,
        "evaluate": learning.evaluate,
        "models": models.models,
        "jobs": jobs.jobs,
    },
    "Questions": {
        "ask": questions.ask,
        "similar": questions.similar,
        "check": questions.check,
        "explain": questions.explain,
        "predict": cells.predict,
        "equal": questions.equal,
        "discover": learning.discover,
    },
    "Comparators": {
        "train-comparator": comparators.train_comparator,
        "compare": comparators.compare,
        "comparators": comparators.comparators,
    },
}
for panel, commands in _PANELS.items():
    for name, command in commands.items():
        app.command(name, rich_help_panel=panel)(command)
server.register(app)
app.command(rich_help_panel="Research")(reproduce.reproduce)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        # A name that the terminal's encoding lacks is shown escaped, and does not end the command.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    app(prog_name="relatrix")
