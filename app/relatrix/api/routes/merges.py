"""Merges, which make one name an alias of another."""

from typing import Annotated

from fastapi import Path, Query

from relatrix.api import guard
from relatrix.api.guard import Running, needs
from relatrix.schemas.common import Page
from relatrix.schemas.limits import LARGEST_INTEGER
from relatrix.schemas.merges import BatchParameters, Merge, Merged, MergeFilter, Unmerged, UnmergedBatch, WriteMerges
from relatrix.schemas.names import Identifier
from relatrix.services import merges

router = guard.router("/v1/graphs/{graph}/merges", "Merges")


@router.post("", openapi_extra=needs("write"))
def write_merges(graph: Identifier, body: WriteMerges, service: Running) -> Merged:
    """Make all of the merges, in order, or none. `drop` is then an alias of `keep` in every read, write and import.

    Or make each of `clusters` one entity, with each field's best supported value.
    """
    return merges.write(service, graph, body)


@router.get("", openapi_extra=needs("read"))
def list_merges(graph: Identifier, wanted: Annotated[MergeFilter, Query()], service: Running) -> Page[Merge]:
    """Oldest first."""
    return merges.page(service, graph, wanted)


@router.delete("", openapi_extra=needs("write"))
def undo_merges(graph: Identifier, wanted: Annotated[BatchParameters, Query()], service: Running) -> UnmergedBatch:
    """Undo all that one request merged."""
    return merges.undo_batch(service, graph, wanted.batch)


@router.delete("/{id}", openapi_extra=needs("write"))
def undo_merge(graph: Identifier, id: Annotated[int, Path(ge=0, le=LARGEST_INTEGER)], service: Running) -> Unmerged:
    """Give each name its own facts and attributes back, including those written under it since."""
    return merges.undo(service, graph, id)
