"""A graph's merges and overrides, and the clock that orders them. Writes hold the graph's lock."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, delete, exists, insert, select

from relatrix.store import graphs
from relatrix.store.database import Now, Record, upsert
from relatrix.store.tables import graphs as graph_rows
from relatrix.store.tables import merges, overrides

Three = tuple[int, int, int]
Link = tuple[int, int, int, str | None, Collection[int]]  # a merge's id, keep, drop, batch and taken fields


def of(connection: Connection, graph_id: int, after: int = 0, most: int | None = None) -> Sequence[Record]:
    """Oldest first."""
    rows = select(*merges.c["id", "keep", "drop", "batch", "taken", "created_at"]).filter_by(graph_id=graph_id)
    return connection.execute(rows.where(merges.c.id > after).order_by(merges.c.id).limit(most)).all()


def overrides_of(connection: Connection, graph_id: int) -> dict[Three, int]:
    rows = connection.execute(select(overrides).filter_by(graph_id=graph_id))
    return {(row.subject, row.relation, row.object): row.clock for row in rows}


def clock(connection: Connection, graph_id: int) -> int:
    now: int = connection.execute(select(graph_rows.c.merge_clock).filter_by(id=graph_id)).scalar_one()
    return now


def add(connection: Connection, graph_id: int, now: int, links: Iterable[Link], written: Mapping[Three, int]) -> None:
    """Store merges and overrides, and set the clock to ``now``."""
    rows = [
        {"id": number, "keep": keep, "drop": drop, "batch": batch, "taken": sorted(taken) or None}
        for number, keep, drop, batch, taken in links
    ]
    if rows:
        connection.execute(insert(merges).values(graph_id=graph_id, created_at=connection.scalar(select(Now()))), rows)
    if rows := [{"subject": s, "relation": r, "object": o, "clock": time} for (s, r, o), time in written.items()]:
        new = upsert(connection, overrides).values(graph_id=graph_id)
        latest = {"clock": new.excluded.clock}
        connection.execute(new.on_conflict_do_update(index_elements=overrides.primary_key, set_=latest), rows)
    graphs.change(connection, graph_id, merge_clock=now)


def remove(connection: Connection, graph: Record, **which: int | str) -> list[Record]:
    """Delete the merge with an ``id``, or those of a ``batch``, and give them back, oldest first."""
    rows = connection.execute(delete(merges).filter_by(graph_id=graph.id, **which).returning(*merges.c)).all()
    if rows:
        graphs.change(connection, graph.id, merge_clock=graph.merge_clock + 1)
        none_left = ~exists().where(merges.c.graph_id == graph.id)
        connection.execute(delete(overrides).filter_by(graph_id=graph.id).where(none_left))
    return sorted(rows, key=lambda row: row.id)


def remove_many(connection: Connection, graph_id: int, merge_ids: Collection[int], keys: Collection[Three]) -> None:
    """Delete these merges, and the overrides of these keys."""
    if merge_ids:
        one_merge = delete(merges).filter_by(graph_id=graph_id, id=bindparam("merge"))
        connection.execute(one_merge, [{"merge": merge_id} for merge_id in merge_ids])
    if keys:
        key: dict[str, Any] = {"subject": bindparam("s"), "relation": bindparam("r"), "object": bindparam("o")}
        one_override = delete(overrides).filter_by(graph_id=graph_id, **key)
        connection.execute(one_override, [{"s": s, "r": r, "o": o} for s, r, o in keys])
    if merge_ids or keys:
        graphs.change(connection, graph_id, merge_clock=clock(connection, graph_id) + 1)
