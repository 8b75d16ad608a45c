"""Showing pairs of duplicates with their evidence, and the command that asks about the most instructive."""

from typing import Annotated

import typer

from relatrix.cli import options, output
from relatrix.cli.running import connected
from relatrix.client import DEFAULT_URL
from relatrix.schemas.duplicates import DuplicatePair, Duplicates, FieldEvidence

_EXPLAINED = 3

Between = Annotated[
    tuple[str, str] | None,
    typer.Option(metavar="TYPE TYPE", help="For duplicates: two sources that each list a thing once."),
]


def review(
    graph: options.GraphName,
    type: Annotated[str | None, typer.Option(help="From the last search within this type.")] = None,
    between: Between = None,
    limit: Annotated[int, typer.Option("--limit", "-n", help="How many pairs.")] = 10,
    ask: Annotated[bool, typer.Option("--ask", help="Ask about each pair, and store the answers.")] = False,
    url: options.Url = DEFAULT_URL,
    key: options.Key = None,
    as_json: options.AsJson = False,
) -> None:
    """Show the undecided pairs that would teach the search for duplicates the most."""
    if ask and as_json:
        raise typer.BadParameter("Give only one of --ask and --json.")
    with connected(url, key, as_json) as client:
        chosen = client.graph(graph)
        found = chosen.next_matches(limit=limit, type=type, between=between)
        if as_json or not found.items:
            output.done("There are none.", found, as_json)
            return
        for pair in found.items:
            _explain(pair)
            if ask and (same := _answer()) is not None:
                chosen.add_matches([(pair.left, pair.right, same)])
    output.tell("Search again to learn from the answers." if ask else "To decide them, add --ask.")


def _answer() -> bool | None:
    while (answer := typer.prompt("One thing? [y]es, [n]o or [s]kip").strip().lower()[:1]) not in ("y", "n", "s"):
        pass
    return {"y": True, "n": False}.get(answer)


def show_found(found: Duplicates) -> None:
    output.warn(found.warnings)
    rows = ((*_names(pair), output.probability(pair.probability)) for pair in found.items)
    output.listing(found.items, ("Left", "Right", "Probability"), rows, as_json=False)
    for pair in found.items[:_EXPLAINED]:
        _explain(pair)
    if found.clusters:
        names = sum(map(len, found.clusters))
        output.say("")
        output.say(f"{names:,} names fall into {output.count(len(found.clusters), 'cluster')}, which --json lists.")


def _names(pair: DuplicatePair) -> tuple[str, str]:
    return output.named(pair.left, pair.left_label), output.named(pair.right, pair.right_label)


def _explain(pair: DuplicatePair) -> None:
    output.say("")
    output.say(f"{' and '.join(_names(pair))}: {pair.probability:.3f}", "bold")
    show_evidence(pair.evidence, "Left", "Right")


def show_evidence(evidence: list[FieldEvidence], left_heading: str, right_heading: str) -> None:
    rows = (
        (
            one.field,
            *(None if value is None else str(value) for value in (one.left, one.right)),
            one.agreement,
            f"{one.weight:+.1f}",
        )
        for one in evidence
    )
    if evidence:
        output.table(("Field", left_heading, right_heading, "Agreement", "Weight"), rows)
