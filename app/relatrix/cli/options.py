"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

_SERVICE = "Service and output"
_READING = "How the file is read"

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

Format = Annotated[
    str | None,
    typer.Option(
        "--format", help="csv, tsv, sif, json, jsonl, xlsx, nt, ttl, rdfxml or jsonld.", rich_help_panel=_READING
    ),
]
Columns = Annotated[
    str | None,
    typer.Option(
        "--columns", metavar="S,R,O", help="The subject, relation and object columns.", rich_help_panel=_READING
    ),
]
OnlyRelation = Annotated[
    str | None, typer.Option("--relation", help="The relation, for a file with none.", rich_help_panel=_READING)
]
Header = Annotated[
    bool | None, typer.Option("--header/--no-header", help="Whether there is a header row.", rich_help_panel=_READING)
]
Sheet = Annotated[str | None, typer.Option("--sheet", help="The workbook's sheet.", rich_help_panel=_READING)]
Encoding = Annotated[str | None, typer.Option("--encoding", help="Such as utf-8 or cp1252.", rich_help_panel=_READING)]
