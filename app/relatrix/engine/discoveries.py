"""The searches of a whole graph for facts, with their findings in names."""

from typing import Any

import numpy as np

from relatrix.engine.evidence import doubt
from relatrix.engine.loaded import Loaded
from relatrix.engine.numbering import ABSENT
from relatrix.engine.snapshot import Snapshot
from relatrix.engine.view import View
from relatrix.schemas.common import Refusal
from relatrix.schemas.jobs import Discover
from relatrix_models.fitting import Control, Progress
from relatrix_models.links.discovery import find_missing_facts, find_suspect_facts

_MOST_EXPLAINED = 200


def discover(snapshot: Snapshot, loaded: Loaded, request: Discover, control: Control) -> dict[str, Any]:
    least = request.min_probability or 0
    view, numbering = View(snapshot, loaded), loaded.numbering
    relation, is_suspect = None, request.kind == "suspect"
    if request.relation is not None:
        if (link := view.model_link(2 * view.lookup.relation(request.relation))) == ABSENT:
            detail = f"Model version {loaded.version} has not learned {request.relation!r}. Extend it, or train again."
            raise Refusal(409, "not_in_model", detail)
        relation = link >> 1
    model = loaded.model
    graph = numbering.graph(snapshot)
    if is_suspect:
        graph, _ = model.describe_graph(graph)
        searching = control.part(0, 0.9)
        found, chances = find_suspect_facts(model.ranker, model.chosen, graph, request.limit, relation, searching)
    else:
        found, chances = find_missing_facts(model, graph, request.limit, relation, control)
    fields, ids = ["subject", "relation", "object"], numbering.to_store(found)
    items: list[dict[str, Any]] = []
    for row, chance in zip(ids.tolist(), chances.tolist(), strict=True):
        if (1 - chance if is_suspect else chance) < least:
            break
        item: dict[str, Any] = {field: snapshot.names[number] for field, number in zip(fields, row, strict=True)}
        item["probability"] = chance
        item |= {f"{field}_label": snapshot.label_of(item[field]) for field in fields if field != "relation"}
        if is_suspect:
            control.report(Progress(0.9 + 0.1 * len(items) / len(ids), "gathering evidence"))
            item |= doubt(view, tuple(row), explained=len(items) < _MOST_EXPLAINED)
        items.append(item)
    return {"kind": request.kind, "items": items} | view.stamp() | {"warnings": _newer_names(view, loaded)}


def _newer_names(view: View, loaded: Loaded) -> list[dict[str, str]]:
    snapshot, kinds, numbering = view.snapshot, view.snapshot.kinds, loaded.numbering
    newer = np.union1d(
        np.setdiff1d(np.flatnonzero(kinds.is_entity), numbering.entities.ids),
        np.setdiff1d(np.flatnonzero(kinds.is_relation), numbering.relations.ids[~numbering.outdated(snapshot)]),
    )
    return [view.left_out(newer).model_dump()] if len(newer) else []
