"""Commands that make, list and undo merges."""

from typing import Annotated

import typer

from relatrix.cli import options, output
from relatrix.cli.labels import names_by_label, trying_labels
from relatrix.cli.running import connected
from relatrix.client import DEFAULT_URL
from relatrix.schemas.merges import Merge, Merged


def merge(
    graph: options.GraphName,
    keep: Annotated[str, typer.Argument(metavar="KEEP", help="The name that stays. One that is new renames DROP.")],
    drop: Annotated[list[str], typer.Argument(metavar="DROP...", help="The names that become its aliases.")],
    url: options.Url = DEFAULT_URL,
    key: options.Key = None,
    as_json: options.AsJson = False,
) -> None:
    """Make several names one thing, or rename one. It can be undone."""
    with connected(url, key, as_json) as client:
        chosen = client.graph(graph)
        # A label for KEEP would not be refused but taken for a new name. DROP's own label is meant as one.
        named = names_by_label(chosen, [keep, *drop])
        dropped = [named.get(name, name) for name in drop]
        kept = keep if named.get(keep) in dropped else named.get(keep, keep)
        reply = chosen.merge([(kept, name) for name in dropped])
    output.warn(reply.warnings)
    if as_json:
        output.print_json(reply)
    else:
        _show(reply)


def _show(reply: Merged) -> None:
    for one in reply.merges:
        kept, dropped = _names(one)
        if one.existing:
            output.say(f"{dropped} was merged into {kept} already, by merge {one.id}.")
        else:
            done = f"Renamed {dropped} to {kept}" if one.renamed else f"Merged {dropped} into {kept}"
            output.say(f"{done}, as merge {one.id}.")
    if reply.conflicts:
        output.say("")
        rows = (
            (one.attribute or one.field, str(one.kept), str(one.dropped), one.dropped_from) for one in reply.conflicts
        )
        output.table(("Conflict", "Kept", "Hidden", "From"), rows)
    if reply.contradictions:
        output.say("")
        output.table(
            ("Was true and false", "Holds"), ((output.sentence(one), one.holds) for one in reply.contradictions)
        )


def merges(
    graph: options.GraphName,
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Only the merges behind this entity.")] = None,
    undo: Annotated[int | None, typer.Option(metavar="ID", min=1, help="Undo this merge.")] = None,
    url: options.Url = DEFAULT_URL,
    key: options.Key = None,
    as_json: options.AsJson = False,
) -> None:
    """List the merges, oldest first, or undo one."""
    if undo is not None and name is not None:
        raise typer.BadParameter("--undo takes a merge's id, and no NAME.")
    with connected(url, key, as_json) as client:
        chosen = client.graph(graph)
        if undo is not None:
            undone = chosen.undo_merge(undo)
            output.done("Undid the merge of {1} into {0}.".format(*_names(undone)), undone, as_json)
            return
        found = trying_labels(chosen, [name], lambda named: list(chosen.merges(name=named(name))))
    rows = ((str(one.id), *_names(one), one.created_at) for one in found)
    output.listing(found, ("Id", "Keep", "Drop", "Made"), rows, as_json)


def _names(merge: Merge) -> tuple[str, str]:
    return output.named(merge.keep, merge.keep_label), output.named(merge.drop, merge.drop_label)
