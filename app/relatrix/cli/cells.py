"""The predict command, and how cells are shown."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from relatrix.cli import options, output
from relatrix.cli.labels import find_entity
from relatrix.cli.running import connected
from relatrix.client import DEFAULT_URL, Failure, RelatrixError
from relatrix.schemas.cells import KnownCell, Prediction
from relatrix.schemas.common import Notice


def predict(
    graph: options.GraphName,
    entity: Annotated[str, typer.Argument(metavar="ENTITY", help="Its name or its label.")],
    attribute: Annotated[str, typer.Argument(metavar="ATTRIBUTE", help="A number, date or category.")],
    known: Annotated[KnownCell, typer.Option(help="`ranked` predicts even where a value is stored.")] = "first",
    model_version: options.Pin = None,
    url: options.Url = DEFAULT_URL,
    key: options.Key = None,
    as_json: options.AsJson = False,
) -> None:
    """Predict one entity's value of an attribute, and show why."""
    with connected(url, key, as_json) as client:
        chosen = client.graph(graph)
        name = find_entity(chosen, entity).name
        [reply] = chosen.predict([(name, attribute)], known=known, model_version=model_version)
        if isinstance(reply, Failure):
            raise RelatrixError(reply.error.code, reply.error.detail, reply.error.status, reply.error.suggestions)
    output.warn(reply.warnings)
    if as_json:
        output.print_json(reply)
    else:
        _show(reply)


def _show(reply: Prediction) -> None:
    cell = f"{reply.attribute} of {output.named(reply.entity, reply.entity_label)}"
    if reply.value is None:
        output.say(f"{cell}: unknown")
        return
    output.say(f"{cell}: {reply.value} ({'stored' if reply.known else _trust(reply.model_dump())})", "bold")
    if reply.alternatives:
        output.say("Or: " + ", ".join(f"{one.value} ({one.probability:.3f})" for one in reply.alternatives))
    if reply.evidence:
        output.say("")
        output.table(("Evidence", "Effect"), ((one.text, f"{one.effect:+.4g}") for one in reply.evidence))


def _trust(item: Mapping[str, Any]) -> str:
    if item.get("interval"):
        return "80% between {} and {}".format(*item["interval"])
    return f"probability {item['probability']:.3f}"


def show_found(result: Mapping[str, Any]) -> None:
    """The result of a search for blank or suspect cells."""
    output.warn(Notice(**warning) for warning in result["warnings"])
    headings, rows = ["Entity", "Attribute", "Predicted", "How sure"], []
    for item in result["items"]:
        row = [output.named(item["entity"], item["entity_label"]), item["attribute"], str(item["value"]), _trust(item)]
        rows.append(row + ([str(item["stored"]), output.probability(item["suspicion"])] if "stored" in item else []))
    headings += ["Stored", "Suspicion"] if result["kind"] == "suspect_cells" else []
    output.listing(result["items"], headings, rows, as_json=False)
