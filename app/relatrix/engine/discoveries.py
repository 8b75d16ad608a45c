"""The searches of a whole graph, with their findings in names."""

from typing import Any

from relatrix.engine.cells import find_cells
from relatrix.engine.loaded import Loaded
from relatrix.engine.numbering import ABSENT
from relatrix.engine.snapshot import Snapshot
from relatrix.engine.view import View
from relatrix.schemas.common import Refusal
from relatrix.schemas.jobs import CELL_DISCOVERIES, Discover
from relatrix_models import discovery
from relatrix_models.control import Control


def discover(snapshot: Snapshot, loaded: Loaded, request: Discover, control: Control) -> dict[str, Any]:
    if request.kind in CELL_DISCOVERIES:
        return find_cells(snapshot, loaded, request, control)
    view, numbering = View(snapshot, loaded), loaded.numbering
    relation = None
    if request.relation is not None:
        if (link := view.model_link(2 * view.lookup.relation(request.relation))) == ABSENT:
            detail = f"Model version {loaded.version} has not learned {request.relation!r}. Extend it, or train again."
            raise Refusal(409, "not_in_model", detail)
        relation = link >> 1
    search = {"duplicates": discovery.duplicates, "missing": discovery.missing, "suspect": discovery.suspect}
    found, chances = search[request.kind](loaded.model, numbering.graph(snapshot), request.limit, relation, control)
    if request.kind == "duplicates":
        fields, ids = ["left", "right"], numbering.entities.ids[found]
    else:
        fields, ids = ["subject", "relation", "object"], numbering.to_store(found)
    items: list[dict[str, Any]] = [
        {field: snapshot.names[number] for field, number in zip(fields, row, strict=True)} | {"probability": chance}
        for row, chance in zip(ids.tolist(), chances.tolist(), strict=True)
    ]
    for item in items:
        item |= {f"{field}_label": snapshot.label_of(item[field]) for field in fields if field != "relation"}
    stale = snapshot.revision > loaded.revision
    return {"kind": request.kind, "items": items, "model_version": loaded.version, "stale": stale}
