"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

_SERVICE = "Service and output"

GraphName = Annotated[str, typer.Argument(metavar="GRAPH", help="The graph's name.")]
Url = Annotated[
    str, typer.Option("--url", envvar="RELATRIX_URL", help="The service's address.", rich_help_panel=_SERVICE)
]
Key = Annotated[
    str | None, typer.Option("--key", envvar="RELATRIX_API_KEY", help="An API key.", rich_help_panel=_SERVICE)
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.", rich_help_panel=_SERVICE)]

Pin = Annotated[int | None, typer.Option("--model-version", min=1, help="Use this version, not the active one.")]
Wait = Annotated[bool, typer.Option("--wait/--no-wait", help="Wait for the job's end, or only start it.")]
Seed = Annotated[int, typer.Option("--seed", help="The same facts and seed give the same model.")]
Activate = Annotated[bool, typer.Option("--activate/--no-activate", help="Let the new version answer questions.")]
FactsFile = Annotated[Path, typer.Argument(metavar="FILE", exists=True, dir_okay=False, help="A file of facts.")]


def flag_of(option: str) -> str:
    """The name that an option of an import has here, where `--key` is the API key."""
    return "key_column" if option == "key" else option
