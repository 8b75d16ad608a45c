"""Merges, which make one name an alias of another."""

from typing import Annotated

from fastapi import Path, Query

from relatrix.api import guard
from relatrix.api.guard import Running, needs
from relatrix.schemas.common import Page
from relatrix.schemas.limits import LARGEST_INTEGER
from relatrix.schemas.merges import Merge, Merged, MergeFilter, Unmerged, WriteMerges
from relatrix.schemas.names import Identifier
from relatrix.services import merges

router = guard.router("/v1/graphs/{graph}/merges", "Merges")


@router.post("", openapi_extra=needs("write"))
def write_merges(graph: Identifier, body: WriteMerges, service: Running) -> Merged:
    """Make all of the merges, in order, or none. `drop` is then an alias of `keep` in every read, write and import."""
    return merges.write(service, graph, body.merges)


@router.get("", openapi_extra=needs("read"))
def list_merges(graph: Identifier, wanted: Annotated[MergeFilter, Query()], service: Running) -> Page[Merge]:
    """Oldest first."""
    return merges.page(service, graph, wanted)


@router.delete("/{id}", openapi_extra=needs("write"))
def undo_merge(graph: Identifier, id: Annotated[int, Path(ge=0, le=LARGEST_INTEGER)], service: Running) -> Unmerged:
    """Give each name its own facts and attributes back, including those written under it since."""
    return merges.undo(service, graph, id)
