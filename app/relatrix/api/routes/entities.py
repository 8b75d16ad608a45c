"""Entities, with their labels, types and attributes."""

from typing import Annotated

from fastapi import Query

from relatrix.api import guard
from relatrix.api.guard import Running, needs
from relatrix.schemas.common import Page, Paging
from relatrix.schemas.entities import (
    Attribute,
    AttributesDeclared,
    DeclareAttributes,
    DeleteEntities,
    EntitiesDeleted,
    EntitiesWritten,
    EntityDetails,
    EntityName,
    EntitySearch,
    WriteEntities,
)
from relatrix.schemas.facts import Entity
from relatrix.schemas.names import Identifier
from relatrix.schemas.tables import DeclareTypes, EntityType, TableRows, TableWindow, TypesDeclared
from relatrix.services import catalogue, entities, entity_types, table_view

router = guard.router("/v1/graphs/{graph}", "Entities")


@router.post("/entities", openapi_extra=needs("write"))
def write_entities(graph: Identifier, body: WriteEntities, service: Running) -> EntitiesWritten:
    """Store all of the entities or none. What is left out stays, and null clears."""
    return entities.write(service, graph, body.entities, body.expect)


@router.post("/entities/delete", openapi_extra=needs("write"))
def delete_entities(graph: Identifier, body: DeleteEntities, service: Running) -> EntitiesDeleted:
    """Remove entities with their facts and attributes. A name that is not an entity is passed over."""
    return entities.delete(service, graph, body.names)


@router.get("/entities", openapi_extra=needs("read"))
def list_entities(graph: Identifier, search: Annotated[EntitySearch, Query()], service: Running) -> Page[Entity]:
    return catalogue.entities(service, graph, search)


@router.get("/entity", openapi_extra=needs("read"))
def get_entity(graph: Identifier, wanted: Annotated[EntityName, Query()], service: Running) -> EntityDetails:
    return catalogue.entity(service, graph, wanted.name)


@router.get("/types", openapi_extra=needs("read"))
def list_types(graph: Identifier, paging: Annotated[Paging, Query()], service: Running) -> Page[EntityType]:
    return entity_types.page(service, graph, paging)


@router.post("/types", openapi_extra=needs("write"))
def declare_types(graph: Identifier, body: DeclareTypes, service: Running) -> TypesDeclared:
    """Fix the attributes that say when types' rows happened, which are otherwise inferred."""
    return entity_types.declare(service, graph, body.types)


@router.post("/table", openapi_extra=needs("read"))
def read_table(graph: Identifier, body: TableWindow, service: Running) -> TableRows:
    """Some rows of a type's table, with their stored cells and links."""
    return table_view.window(service, graph, body)


@router.get("/attributes", openapi_extra=needs("read"))
def list_attributes(graph: Identifier, paging: Annotated[Paging, Query()], service: Running) -> Page[Attribute]:
    return catalogue.attributes(service, graph, paging)


@router.post("/attributes", openapi_extra=needs("write"))
def declare_attributes(graph: Identifier, body: DeclareAttributes, service: Running) -> AttributesDeclared:
    """Fix attributes' kinds, which are otherwise inferred from their values."""
    return entities.declare(service, graph, body.attributes)
