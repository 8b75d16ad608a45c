"""Commands about entities and their attributes."""

import json
from itertools import islice
from typing import Annotated, Any, get_args

import typer

from relatrix.cli import options, output
from relatrix.cli.labels import find_entity
from relatrix.cli.running import connected
from relatrix.client import DEFAULT_URL, RelatrixError
from relatrix.schemas.entities import AttributeKind, EntityDetails

_INFERRED = "inferred"


def entities(
    graph: options.GraphName,
    search: Annotated[str | None, typer.Argument(metavar="TEXT", help="Part of a name or label.")] = None,
    type: Annotated[str | None, typer.Option(help="Only entities of this type.")] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, help="How many to list.")] = 20,
    url: options.Url = DEFAULT_URL,
    key: options.Key = None,
    as_json: options.AsJson = False,
) -> None:
    """List entities, or search their names and labels."""
    with connected(url, key, as_json) as client:
        found = list(islice(client.graph(graph).entities(search=search, type=type), limit + 1))
    rows = [(one.name, one.label, one.type, one.facts) for one in found[:limit]]
    output.listing(found[:limit], ("Name", "Label", "Type", "Facts"), rows, as_json)
    if len(found) > limit:
        output.tell("There are more. Raise --limit to see them.")


def entity(
    graph: options.GraphName,
    name: Annotated[str, typer.Argument(metavar="NAME", help="Its name or its label.")],
    label: Annotated[str | None, typer.Option(help="Give it this label. An empty one clears.")] = None,
    type: Annotated[str | None, typer.Option(help="Give it this type. An empty one clears.")] = None,
    values: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="ATTRIBUTE=VALUE", help="Set an attribute; no value clears it. Repeat it."),
    ] = None,
    delete: Annotated[bool, typer.Option("--delete", help="Delete it, with its facts and attributes.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Delete without asking.")] = False,
    url: options.Url = DEFAULT_URL,
    key: options.Key = None,
    as_json: options.AsJson = False,
) -> None:
    """Show, write or delete one entity."""
    written: dict[str, Any] = {field: v or None for field, v in (("label", label), ("type", type)) if v is not None}
    if values:
        written["attributes"] = {attribute: _value(text) for attribute, text in _pairs(values, "--set").items()}
    if written and delete:
        raise typer.BadParameter("--delete cannot go with --label, --type or --set.")
    with connected(url, key, as_json) as client:
        chosen = client.graph(graph)
        if written:
            try:
                name = find_entity(chosen, name).name
            except RelatrixError as error:
                if error.code not in ("unknown_name", "unknown_graph"):
                    raise
            chosen.add_entities([{"name": name, **written}])
        found = find_entity(chosen, name)
        if not delete:
            _show(found, as_json)
            return
        shown = output.named(found.name, found.label)
        if not yes:
            question = output.text(f"Delete {shown}, with its {output.count(found.facts, 'fact')}?").plain
            typer.confirm(question, abort=True, err=True)
        deleted = chosen.delete_entities([found.name])
        output.done(f"Deleted {shown}.", deleted, as_json)
        output.warn(deleted.warnings)


def _show(found: EntityDetails, as_json: bool) -> None:
    if as_json:
        output.print_json(found)
        return
    output.record(found.model_dump(include={"name", "label", "type", "facts", *["aliases"] * bool(found.aliases)}))
    if found.attributes:
        output.say("")
        rows = ((name, v if isinstance(v, str) else json.dumps(v)) for name, v in found.attributes.items())
        output.table(("Attribute", "Value"), rows)


def attributes(
    graph: options.GraphName,
    declare: Annotated[
        list[str] | None,
        typer.Option(metavar="ATTRIBUTE=KIND", help="number, date, category, text, or inferred. Repeat it."),
    ] = None,
    url: options.Url = DEFAULT_URL,
    key: options.Key = None,
    as_json: options.AsJson = False,
) -> None:
    """List the attributes with their kinds, or declare some."""
    kinds: dict[str, Any] = _pairs(declare or [], "--declare")
    if not set(kinds.values()) <= {*get_args(AttributeKind), _INFERRED}:
        raise typer.BadParameter(f"A kind is {', '.join(get_args(AttributeKind))} or {_INFERRED}.")
    with connected(url, key, as_json) as client:
        chosen = client.graph(graph)
        if kinds:
            chosen.declare_attributes({name: None if kind == _INFERRED else kind for name, kind in kinds.items()})
        found = list(chosen.attributes())
    rows = [(one.name, one.kind, one.declared, one.entities) for one in found]
    output.listing(found, ("Attribute", "Kind", "Declared", "Entities"), rows, as_json)


def _pairs(given: list[str], flag: str) -> dict[str, str]:
    if bad := [pair for pair in given if "=" not in pair]:
        raise typer.BadParameter(f"{flag} takes an attribute, then =, then its value, but got {bad[0]!r}.")
    return {name: text for name, _, text in (pair.partition("=") for pair in given)}


def _value(text: str) -> object:
    """What JSON reads as a number, a boolean or a quoted string is one. So 31 is a number, and 007 is not."""
    try:
        value = json.loads(text, parse_constant=str)
    except ValueError:
        return text or None
    return value if isinstance(value, str | int | float) else text
