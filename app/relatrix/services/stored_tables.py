"""Listing the tables that a graph remembers."""

from relatrix.schemas.common import Page, Paging
from relatrix.schemas.sources import StoredTable, TableDefinition
from relatrix.services import loading, paging
from relatrix.services.context import Service
from relatrix.store import sources


def page(service: Service, graph: str, wanted: Paging) -> Page[StoredTable]:
    """The oldest first. A table that only joins two others has no rows of its own, and is left out."""
    head = loading.head(service, graph)
    with service.database.reading() as connection:
        definitions = sources.definitions(connection, head.id)
    after = paging.position(wanted, paging.NUMBER)
    later = [number for number in definitions if after is None or number > after]
    numbers = [number for number in later if definitions[number].shape != "links"]
    return paging.page(numbers, wanted, key=int, item=lambda number: _describe(definitions[number]))


def _describe(table: TableDefinition) -> StoredTable:
    headings = [column.heading for column in table.columns]
    return StoredTable(type=table.type, prefix=table.prefix, key=table.key, headings=headings)
