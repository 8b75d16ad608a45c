"""Commands that make, list and undo merges."""

from pathlib import Path
from typing import Annotated

import typer
from pydantic import AliasChoices, AliasPath, BaseModel, Field, TypeAdapter, ValidationError

from relatrix.cli import options, output
from relatrix.cli.labels import names_by_label, trying_labels
from relatrix.cli.running import connected
from relatrix.client import DEFAULT_URL
from relatrix.schemas.merges import Merge, Merged


class _Search(BaseModel):
    """A search for duplicates as JSON: its result, or the whole job."""

    clusters: list[list[str | int]] = Field(validation_alias=AliasChoices("clusters", AliasPath("result", "clusters")))


def merge(
    graph: options.GraphName,
    keep: Annotated[
        str | None, typer.Argument(metavar="KEEP", help="The name that stays. One that is new renames DROP.")
    ] = None,
    drop: Annotated[
        list[str] | None, typer.Argument(metavar="DROP...", help="The names that become its aliases.")
    ] = None,
    clusters: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            exists=True,
            dir_okay=False,
            help="In place of names: JSON with a list of names for each thing, as from `discover --json`.",
        ),
    ] = None,
    url: options.Url = DEFAULT_URL,
    key: options.Key = None,
    as_json: options.AsJson = False,
) -> None:
    """Make several names one thing, or rename one. It can be undone."""
    if clusters is not None and keep is None:
        _merge_clusters(graph, _read_clusters(clusters), url, key, as_json)
        return
    if clusters is not None or keep is None or not drop:
        raise typer.BadParameter("Give either KEEP and at least one DROP, or --clusters.")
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


def _read_clusters(path: Path) -> list[list[str | int]]:
    reader: TypeAdapter[list[list[str | int]] | _Search] = TypeAdapter(list[list[str | int]] | _Search)
    try:
        found = reader.validate_json(path.read_text(encoding="utf-8-sig"))
    except (ValidationError, UnicodeDecodeError):
        example = '[["a", "b"], ["c", "d", "e"]]'
        raise typer.BadParameter(f"{path} is not UTF-8 JSON like {example}.", param_hint="--clusters") from None
    return found.clusters if isinstance(found, _Search) else found


def _merge_clusters(graph: str, clusters: list[list[str | int]], url: str, key: str | None, as_json: bool) -> None:
    with connected(url, key, as_json) as client:
        reply = client.graph(graph).merge_clusters(clusters)
    output.warn(reply.warnings)
    text = "Each cluster is one entity already."
    if reply.batch:
        name_count = sum(1 + len(cluster.aliases) for cluster in reply.clusters)
        text = (
            f"Merged {name_count:,} names into {len(reply.clusters):,}. "
            f"To undo it: relatrix merges {graph} --undo-batch {reply.batch}"
        )
    output.done(text, reply, as_json)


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
    undo_batch: Annotated[str | None, typer.Option(metavar="BATCH", help="Undo all that one command merged.")] = None,
    url: options.Url = DEFAULT_URL,
    key: options.Key = None,
    as_json: options.AsJson = False,
) -> None:
    """List the merges, oldest first, or undo some."""
    if sum(given is not None for given in (name, undo, undo_batch)) > 1:
        raise typer.BadParameter("Give only one of NAME, --undo and --undo-batch.")
    with connected(url, key, as_json) as client:
        chosen = client.graph(graph)
        if undo is not None:
            undone = chosen.undo_merge(undo)
            output.done("Undid the merge of {1} into {0}.".format(*_names(undone)), undone, as_json)
            return
        if undo_batch is not None:
            batch = chosen.undo_batch(undo_batch)
            output.done(f"Undid {batch.undone:,} merge{'s' * (batch.undone != 1)}.", batch, as_json)
            return
        found = trying_labels(chosen, [name], lambda named: list(chosen.merges(name=named(name))))
    rows = ((str(one.id), *_names(one), one.created_at, one.batch) for one in found)
    output.listing(found, ("Id", "Keep", "Drop", "Made", "Batch"), rows, as_json)


def _names(merge: Merge) -> tuple[str, str]:
    return output.named(merge.keep, merge.keep_label), output.named(merge.drop, merge.drop_label)
