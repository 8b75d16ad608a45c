"""Searching a whole graph for missing facts or for suspect ones, with the findings in names."""

from typing import Any

import numpy as np

from relatrix.engine.evidence import explain_doubt
from relatrix.engine.loaded import Loaded
from relatrix.engine.numbering import ABSENT
from relatrix.engine.reliability import warn_of_prediction
from relatrix.engine.snapshot import Snapshot
from relatrix.engine.view import View
from relatrix.schemas.common import Refusal
from relatrix.schemas.jobs import Discover
from relatrix_models.data import forward_link, relation_of
from relatrix_models.fitting import Control, Progress
from relatrix_models.links.discovery import find_missing_facts, find_suspect_facts

_MOST_EXPLAINED = 200  # suspects; the rest get only the answer that was expected
_SEARCH_SHARE = 0.9  # of the progress, where evidence follows


def discover(snapshot: Snapshot, loaded: Loaded, request: Discover, control: Control) -> dict[str, Any]:
    """The result of a job of the kind ``missing`` or ``suspect``, as JSON values. The surest findings come first."""
    view = View(snapshot, loaded)
    find = _list_suspects if request.kind == "suspect" else _list_missing
    items = find(view, loaded, request, control)
    warnings = _warn_of_newer_names(view, loaded) + [warning.model_dump() for warning in warn_of_prediction(view)]
    return {"kind": request.kind, "items": items} | view.stamp() | {"warnings": warnings}


def _list_missing(view: View, loaded: Loaded, request: Discover, control: Control) -> list[dict[str, Any]]:
    """The likeliest statements that are not stored."""
    relation = _find_relation(view, loaded, request.relation)
    graph = loaded.numbering.graph(view.snapshot)
    facts, probabilities = find_missing_facts(loaded.model, graph, request.limit, relation, control)
    found = zip(loaded.numbering.to_store(facts).tolist(), probabilities.tolist(), strict=True)
    least = request.min_probability or 0
    return [_describe(view.snapshot, fact, probability) for fact, probability in found if probability >= least]


def _list_suspects(view: View, loaded: Loaded, request: Discover, control: Control) -> list[dict[str, Any]]:
    """The stored facts that are least likely, each with what speaks against it."""
    model = loaded.model
    relation = _find_relation(view, loaded, request.relation)
    graph, _ = model.describe_graph(loaded.numbering.graph(view.snapshot))
    searching = control.part(0, _SEARCH_SHARE)
    facts, probabilities = find_suspect_facts(model.ranker, model.chosen, graph, request.limit, relation, searching)

    explaining = control.part(_SEARCH_SHARE, 1)
    items: list[dict[str, Any]] = []
    for fact, probability in zip(loaded.numbering.to_store(facts).tolist(), probabilities.tolist(), strict=True):
        if 1 - probability < (request.min_probability or 0):
            break
        explaining.report(Progress(len(items) / len(facts), "gathering evidence"))
        doubt = explain_doubt(view, tuple(fact), with_evidence=len(items) < _MOST_EXPLAINED)
        items.append(_describe(view.snapshot, fact, probability) | doubt)
    return items


def _find_relation(view: View, loaded: Loaded, name: str | None) -> int | None:
    """The model's number for the relation that a search is limited to, if it is. Refuses one that the model lacks."""
    if name is None:
        return None
    link = view.model_link(forward_link(view.lookup.relation(name)))
    if link == ABSENT:
        detail = f"Model version {loaded.version} has not learned {name!r}. Extend it, or train again."
        raise Refusal(409, "not_in_model", detail)
    return relation_of(link)


def _describe(snapshot: Snapshot, fact: list[int], probability: float) -> dict[str, Any]:
    """The fields that every finding has, from a fact in the store's ids."""
    subject, relation, target = (snapshot.names[number] for number in fact)
    return {
        "subject": subject,
        "relation": relation,
        "object": target,
        "probability": probability,
        "subject_label": snapshot.label_of(subject),
        "object_label": snapshot.label_of(target),
    }


def _warn_of_newer_names(view: View, loaded: Loaded) -> list[dict[str, str]]:
    """A warning if the graph has names that the model lacks, whose facts the search therefore left out."""
    kinds = view.snapshot.kinds
    numbering = loaded.numbering
    usable_relations = numbering.relations.ids[~numbering.outdated(view.snapshot)]
    newer_entities = np.setdiff1d(np.flatnonzero(kinds.is_entity), numbering.entities.ids)
    newer_relations = np.setdiff1d(np.flatnonzero(kinds.is_relation), usable_relations)
    newer = np.union1d(newer_entities, newer_relations)
    return [view.left_out(newer).model_dump()] if len(newer) else []
