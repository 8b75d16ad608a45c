"""A graph's attributes: each one's number in the blocks of cells, and its kind if one is declared."""

from typing import NamedTuple

from sqlalchemy import Connection, select

from relatrix.schemas.entities import AttributeKind
from relatrix.store.database import Record, upsert
from relatrix.store.tables import attributes


class Attribute(NamedTuple):
    field: int
    declared: AttributeKind | None


def since(connection: Connection, graph_id: int, revision: int) -> dict[str, Attribute]:
    """Those that were added or declared after a revision."""
    later = select(attributes).where(attributes.c.graph_id == graph_id, attributes.c.revision > revision)
    return {row.name: Attribute(row.field, row.kind) for row in connection.execute(later)}


def put(connection: Connection, graph: Record, name: str, attribute: Attribute) -> None:
    values = {"kind": attribute.declared, "revision": graph.revision + 1}
    insert = upsert(connection, attributes).values(graph_id=graph.id, field=attribute.field, name=name, **values)
    connection.execute(insert.on_conflict_do_update(index_elements=["graph_id", "field"], set_=values))
