"""Taking a label where a name is wanted. A name always wins, and labels are looked up only once one is unknown."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any, TypeVar

from relatrix.cli import output
from relatrix.client import Graph, RelatrixError
from relatrix.schemas.entities import EntityDetails

R = TypeVar("R")

_LISTED = 20


def trying_labels(graph: Graph, given: Iterable[str | None], request: Callable[[Callable[[Any], Any]], R]) -> R:
    """``request`` gets a function to pass each of the given texts through. It may be made twice."""
    try:
        return request(lambda text: text)
    except RelatrixError as error:
        if error.code != "unknown_name" or not (found := names_by_label(graph, given)):
            raise
    return request(lambda text: found.get(text, text))


def names_by_label(graph: Graph, given: Iterable[str | None]) -> dict[str, str]:
    """The name for each text that is not one, but is one entity's label."""
    found = {}
    for text in filter(None, dict.fromkeys(given)):
        matches = list(islice(graph.entities(label=text), _LISTED + 1))
        if not matches or _is_name(graph, text):
            continue
        if len(matches) <= _LISTED:  # of "Turkey" and "turkey", take the one that was typed
            matches = [match for match in matches if match.label == text] or matches
        if len(matches) > 1:
            listed = matches[:_LISTED]
            count = len(listed) if listed == matches else f"More than {_LISTED}"
            detail = f"{count} entities have the label {text!r}. Give the name of one."
            labels = {one.name: ", ".join(filter(None, (one.label, one.type))) for one in listed}
            raise RelatrixError("ambiguous_label", detail, suggestions=list(labels), labels=labels)
        found[text] = matches[0].name
        output.tell(f"Taking {text!r} as {output.named(matches[0].name, matches[0].label)}.", "dim")
    return found


def _is_name(graph: Graph, text: str) -> bool:
    try:
        graph.entity(text)
    except RelatrixError as error:
        if error.code != "unknown_name":
            raise
        return any(relation.name == text for relation in graph.relations(search=text))
    return True


def find_entity(graph: Graph, name: str) -> EntityDetails:
    """By its name or its label."""
    return trying_labels(graph, [name], lambda named: graph.entity(named(name)))
