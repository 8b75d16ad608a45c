"""Commands that store and list decisions on whether two entities are one."""

from typing import Annotated, Literal

import typer

from relatrix.cli import options, output
from relatrix.cli.labels import trying_labels
from relatrix.cli.running import connected
from relatrix.client import DEFAULT_URL

_SAME = {"same": True, "different": False, "undecided": None}


def decide(
    graph: options.GraphName,
    left: Annotated[str, typer.Argument(metavar="LEFT", help="An entity's name or label.")],
    right: Annotated[str, typer.Argument(metavar="RIGHT", help="Another's.")],
    verdict: Annotated[
        Literal["same", "different", "undecided"],
        typer.Argument(metavar="VERDICT", help="same, different, or undecided to withdraw."),
    ],
    url: options.Url = DEFAULT_URL,
    key: options.Key = None,
    as_json: options.AsJson = False,
) -> None:
    """Say whether two entities are one. The next search for duplicates obeys, and learns from it."""
    with connected(url, key, as_json) as client:
        chosen = client.graph(graph)
        reply = trying_labels(
            chosen, [left, right], lambda named: chosen.add_matches([(named(left), named(right), _SAME[verdict])])
        )
    output.done(f"{left} and {right}: {verdict}.", reply, as_json)


def decisions(
    graph: options.GraphName,
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Only those about this entity.")] = None,
    url: options.Url = DEFAULT_URL,
    key: options.Key = None,
    as_json: options.AsJson = False,
) -> None:
    """List the stored decisions, oldest first."""
    with connected(url, key, as_json) as client:
        chosen = client.graph(graph)
        found = trying_labels(chosen, [name], lambda named: list(chosen.matches(name=named(name))))
    rows = (
        (output.named(one.left, one.left_label), output.named(one.right, one.right_label), one.same, one.merged)
        for one in found
    )
    output.listing(found, ("Left", "Right", "Same", "Merged"), rows, as_json)
