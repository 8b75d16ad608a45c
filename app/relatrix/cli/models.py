"""The models command."""

from pathlib import Path
from typing import Annotated

import typer

from relatrix.cli import options, output
from relatrix.cli.running import connected, transfer_bar
from relatrix.client import DEFAULT_URL


def models(
    graph: options.GraphName,
    version: Annotated[int | None, typer.Argument(metavar="VERSION", min=1, help="Only this version.")] = None,
    activate: Annotated[bool, typer.Option("--activate", help="Switch or roll back to the version.")] = False,
    export: Annotated[
        Path | None, typer.Option(dir_okay=False, help="Save the version as this safetensors file.")
    ] = None,
    delete: Annotated[bool, typer.Option("--delete", help="Delete the version.")] = False,
    url: options.Url = DEFAULT_URL,
    key: options.Key = None,
    as_json: options.AsJson = False,
) -> None:
    """List a graph's model versions, or show, activate, export or delete one."""
    actions = [activate, export is not None, delete].count(True)
    if actions > 1:
        raise typer.BadParameter("Give only one of --activate, --export and --delete.")
    if actions and version is None:
        raise typer.BadParameter("Give the version's number after the graph's name.")
    with connected(url, key, as_json) as client:
        chosen = client.graph(graph)
        if version is None:
            found = list(chosen.models())
            rows = [(m.version, m.active, m.kind, m.parent, m.metrics.get("mrr"), m.stale, m.created_at) for m in found]
            output.listing(found, ("Version", "Active", "Kind", "Parent", "MRR", "Stale", "Created"), rows, as_json)
        elif activate:
            output.done(f"Model {version} now answers for {graph}.", chosen.activate_model(version), as_json)
        elif export is not None:
            with transfer_bar("Exporting", None) as bar:
                size = chosen.export_model(version, export, on_progress=bar)
            output.wrote(export, size, as_json)
        elif delete:
            chosen.delete_model(version)
            output.done(f"Deleted model {version} of {graph}.", {"deleted": version}, as_json)
        elif as_json:
            output.print_json(chosen.model(version))
        else:
            output.record(chosen.model(version).model_dump(exclude={"learning_curve", "calibration"}))
            output.tell("--json adds the learning curve and the calibration tables.")
