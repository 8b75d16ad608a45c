"""Graphs and their relations."""

from typing import Annotated

from fastapi import Query

from relatrix.api import guard
from relatrix.api.guard import Granted, Running, needs
from relatrix.schemas.common import Page, Paging
from relatrix.schemas.facts import Declared, DeclareRelations, GraphSettings, GraphSummary, NameSearch, Relation
from relatrix.schemas.names import Identifier
from relatrix.services import catalogue, facts, graphs

router = guard.router("/v1/graphs", "Graphs")


@router.get("", openapi_extra=needs("read", filters=True))
def list_graphs(paging: Annotated[Paging, Query()], grant: Granted, service: Running) -> Page[GraphSummary]:
    return graphs.page(service, paging, grant.graphs)


@router.get("/{graph}", openapi_extra=needs("read"))
def get_graph(graph: Identifier, service: Running) -> GraphSummary:
    return graphs.describe(service, graph)


@router.patch("/{graph}", openapi_extra=needs("write"))
def configure_graph(graph: Identifier, settings: GraphSettings, service: Running) -> GraphSummary:
    """Change the settings that are given, and leave the others."""
    return graphs.configure(service, graph, settings)


@router.delete("/{graph}", status_code=204, openapi_extra=needs("admin"))
def delete_graph(graph: Identifier, service: Running) -> None:
    """Delete the graph with its facts, entities and models, and cancel its jobs."""
    graphs.delete(service, graph)


@router.get("/{graph}/relations", openapi_extra=needs("read"))
def list_relations(graph: Identifier, search: Annotated[NameSearch, Query()], service: Running) -> Page[Relation]:
    return catalogue.relations(service, graph, search)


@router.post("/{graph}/relations", openapi_extra=needs("write"))
def declare_relations(graph: Identifier, body: DeclareRelations, service: Running) -> Declared:
    """Say whether a relation's subjects and objects are entities or relations."""
    return facts.declare(service, graph, body.relations)
