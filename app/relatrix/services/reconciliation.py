"""Look-ups in the words of the Reconciliation Service API."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from relatrix import __version__
from relatrix.engine import work
from relatrix.schemas.reconciliation import (
    Candidate,
    Candidates,
    EntityType,
    Feature,
    Manifest,
    ReconciliationQuery,
    UrlTemplate,
)
from relatrix.services import keys, loading, lookups
from relatrix.services.asked_rows import GivenRow
from relatrix.services.context import Service

KEY_PARAMETER = "key"
_LEAST_SHOWN = 0.001  # a person picks from the candidates, so unlikely ones are of use too
_LEAST_FOR_MATCH = 0.9  # a client accepts a match unseen


def describe(service: Service, graph: str, base_url: str, *, with_types: bool) -> Manifest:
    """``base_url`` is the service's, with its last slash. Without types, it says nothing of what is stored."""
    types = loading.snapshot(service, loading.head(service, graph)).entities.type_names if with_types else ()
    return Manifest(
        versions=["0.2"],
        name=f"Relatrix: {graph}",
        identifierSpace=f"{base_url}v1/graphs/{graph}/entities",
        schemaSpace=f"{base_url}v1/graphs/{graph}/attributes",
        serviceVersion=__version__,
        view=UrlTemplate(url=f"{base_url}#/entity?graph={graph}&name={{{{id}}}}"),
        defaultTypes=[EntityType(id=name, name=name) for name in types],
        authentication={"type": "apiKey", "name": KEY_PARAMETER, "in": "query"} if keys.required(service) else None,
    )


def reconcile(service: Service, graph: str, queries: Mapping[str, ReconciliationQuery]) -> dict[str, Candidates]:
    loading.head(service, graph)
    results = {query_id: Candidates(result=[]) for query_id in queries}
    by_types: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for query_id, query in queries.items():
        if query.type_strict != "all" or len(query.types) < 2:  # an entity has only one type
            by_types[query.types].append(query_id)

    for types, query_ids in by_types.items():
        find = lookups.prepare(service, graph, types, _LEAST_SHOWN)
        for first in work.current.get().paced(range(0, len(query_ids), lookups.ROWS_AT_ONCE)):
            part = query_ids[first : first + lookups.ROWS_AT_ONCE]
            found = find([_to_row(queries[query_id]) for query_id in part])
            for query_id, result in zip(part, found, strict=True):
                results[query_id].result = [_to_candidate(answer) for answer in result["answers"]]
    return results


def _to_row(query: ReconciliationQuery) -> GivenRow:
    attributes = [(one.pid, value) for one in query.properties for value in one.values]
    return GivenRow(query.query, attributes, int(query.limit))


def _to_candidate(answer: Mapping[str, Any]) -> Candidate:
    return Candidate(
        id=answer["name"],
        name=answer["label"] or answer["name"],
        type=[EntityType(id=answer["type"], name=answer["type"])] if answer["type"] else [],
        score=round(100 * answer["probability"], 2),
        match=answer["probability"] >= _LEAST_FOR_MATCH,
        features=[Feature(id=reason["field"], value=reason["weight"]) for reason in answer["evidence"]],
    )
