"""The kinds that users have declared for relations' slots."""

from collections.abc import Mapping

from sqlalchemy import Connection, select

from relatrix.store.database import upsert
from relatrix.store.tables import declarations

Kinds = tuple[str | None, str | None]


def of(connection: Connection, graph_id: int) -> dict[int, Kinds]:
    rows = connection.execute(select(declarations).where(declarations.c.graph_id == graph_id))
    return {row.relation: (row.subject_kind, row.object_kind) for row in rows}


def put(connection: Connection, graph_id: int, declared: Mapping[int, Kinds]) -> int:
    """Store the declarations, and count those that differ from what was stored."""
    stored = of(connection, graph_id) if declared else {}
    different = {relation: kinds for relation, kinds in declared.items() if stored.get(relation) != kinds}
    for relation, (subject_kind, object_kind) in different.items():
        kinds = {"subject_kind": subject_kind, "object_kind": object_kind}
        insert = upsert(connection, declarations).values(graph_id=graph_id, relation=relation, **kinds)
        connection.execute(insert.on_conflict_do_update(index_elements=["graph_id", "relation"], set_=kinds))
    return len(different)
