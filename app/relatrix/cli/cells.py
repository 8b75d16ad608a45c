"""The predict and constraints commands, and how cells are shown."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from relatrix.cli import options, output
from relatrix.cli.labels import find_entity
from relatrix.cli.running import connected
from relatrix.client import DEFAULT_URL, Failure, Graph, RelatrixError
from relatrix.schemas.cells import KnownCell, Prediction
from relatrix.schemas.common import Notice


def predict(
    graph: options.GraphName,
    names: Annotated[
        list[str],
        typer.Argument(
            metavar="[ENTITY] ATTRIBUTE",
            help="A stored entity's name or label, and a number, date or category. Leave ENTITY out for a new row.",
        ),
    ],
    cells: Annotated[
        list[str] | None, typer.Option("--set", metavar="ATTRIBUTE=VALUE", help="A cell of the new row. Repeatable.")
    ] = None,
    links: Annotated[
        list[str] | None, typer.Option("--link", metavar="RELATION=ENTITY", help="A link of the new row. Repeatable.")
    ] = None,
    row_type: Annotated[str | None, typer.Option("--type", help="The new row's type.")] = None,
    label: Annotated[str | None, typer.Option(help="The new row's label.")] = None,
    known: Annotated[KnownCell, typer.Option(help="`ranked` predicts even where a value is stored.")] = "first",
    model_version: options.Pin = None,
    url: options.Url = DEFAULT_URL,
    key: options.Key = None,
    as_json: options.AsJson = False,
) -> None:
    """Predict an attribute of a stored entity or of a new row, and show why."""
    is_new_row = any((cells, links, row_type, label))
    if len(names) != (1 if is_new_row else 2):
        raise typer.BadParameter("Give ENTITY and ATTRIBUTE, or ATTRIBUTE alone with a new row's --set and --link.")
    attributes = dict(split_pairs(cells, "--set"))
    linked = split_pairs(links, "--link")
    with connected(url, key, as_json) as client:
        chosen = client.graph(graph)
        cell: dict[str, Any] = {"attribute": names[-1]}
        if is_new_row:
            cell["row"] = {"type": row_type, "label": label, "attributes": attributes, "links": _find(chosen, linked)}
        else:
            cell["entity"] = find_entity(chosen, names[0]).name
        [reply] = chosen.predict([cell], known=known, model_version=model_version)
        if isinstance(reply, Failure):
            raise RelatrixError(reply.error.code, reply.error.detail, reply.error.status, reply.error.suggestions)
    output.warn(reply.warnings)
    if as_json:
        output.print_json(reply)
    else:
        _show(reply)


def constraints(
    graph: options.GraphName,
    type_name: Annotated[str | None, typer.Option("--type", help="Only those of this type's table.")] = None,
    url: options.Url = DEFAULT_URL,
    key: options.Key = None,
    as_json: options.AsJson = False,
) -> None:
    """List what holds in each table: formulas, dependencies, conditions, ranges and formats."""
    with connected(url, key, as_json) as client:
        found = list(client.graph(graph).constraints(type_name))
    rows = [(one.type or "", one.kind, one.text, f"{one.confidence:.1%} of {one.support:,}") for one in found]
    output.listing(found, ("Type", "Kind", "Constraint", "Holds in"), rows, as_json)


def split_pairs(given: list[str] | None, option: str) -> list[tuple[str, str]]:
    """Each NAME=VALUE, split at its first equals sign."""
    pairs = []
    for text in given or ():
        name, equals, value = text.partition("=")
        if not name or not equals:
            raise typer.BadParameter(f"Write NAME=VALUE, not {text!r}.", param_hint=option)
        pairs.append((name, value))
    return pairs


def _find(graph: Graph, links: list[tuple[str, str]]) -> dict[str, list[str]]:
    """For each relation, the names of the entities that were given by name or by label."""
    names: dict[str, list[str]] = {}
    for relation, entity in links:
        names.setdefault(relation, []).append(find_entity(graph, entity).name)
    return names


def _show(reply: Prediction) -> None:
    subject = output.named(reply.entity, reply.entity_label) if reply.entity else reply.entity_label or "the new row"
    cell = f"{reply.attribute} of {subject}"
    if reply.value is None:
        is_explained = any(warning.code == "not_applicable" for warning in reply.warnings)
        output.say(f"{cell}: {'does not apply' if is_explained else 'unknown'}")
        return
    output.say(f"{cell}: {reply.value} ({'stored' if reply.known else _trust(reply.model_dump())})", "bold")
    if reply.alternatives:
        output.say("Or: " + ", ".join(f"{one.value} ({one.probability:.3f})" for one in reply.alternatives))
    if reply.reason:
        output.say(reply.reason)
    if reply.evidence and reply.evidence[0].text != reply.reason:
        output.say("")
        output.table(("Evidence", "Effect"), ((one.text, f"{one.effect:+.4g}") for one in reply.evidence))


def _trust(item: Mapping[str, Any]) -> str:
    if item.get("probability") is not None:
        return f"probability {item['probability']:.3f}"
    return "80% between {} and {}".format(*item["interval"])


def show_found(result: Mapping[str, Any]) -> None:
    """The result of a search for blank or suspect cells. That of a job from release 2 has no reasons."""
    output.warn(Notice(**warning) for warning in result["warnings"])
    is_suspect = result["kind"] == "suspect_cells"
    own_headings = ["Stored", "Suspicion", "Repair"] if is_suspect else ["Predicted", "How sure"]
    headings = ["Entity", "Attribute", *own_headings, "Reason"]
    rows = []
    for item in result["items"]:
        value = "" if item["value"] is None else str(item["value"])
        own = (
            [str(item["stored"]), output.probability(item["suspicion"]), value] if is_suspect else [value, _trust(item)]
        )
        rows.append(
            [output.named(item["entity"], item["entity_label"]), item["attribute"], *own, item.get("reason", "")]
        )
    output.listing(result["items"], headings, rows, as_json=False)
    for left in result.get("left", []):
        output.say(f"Left {output.count(left['count'], 'blank')} in {left['attribute']!r}: {left['reason']}")
