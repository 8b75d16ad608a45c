"""The names of deleted entities, until their text can be erased. Writes hold the graph's lock."""

from collections.abc import Collection, Sequence

from sqlalchemy import Connection, bindparam, delete, select, update

from relatrix.store.database import upsert
from relatrix.store.tables import deleted_names, graphs, names

# Names are trimmed, so no user's can start with a space.
_PLACEHOLDER = " deleted {}"


def add(connection: Connection, graph_id: int, ids: Collection[int], revision: int) -> None:
    """``revision`` is the first that lacks them."""
    if ids:
        new = upsert(connection, deleted_names).values(graph_id=graph_id, revision=revision)
        statement = new.on_conflict_do_update(index_elements=deleted_names.primary_key, set_={"revision": revision})
        connection.execute(statement, [{"id": number} for number in ids])


def of(connection: Connection, graph_id: int, after_revision: int = -1) -> dict[int, str]:
    """Each name by its id, of those deleted after a revision."""
    same_name = (names.c.graph_id == deleted_names.c.graph_id) & (names.c.id == deleted_names.c.id)
    found = select(names.c.id, names.c.name).join(deleted_names, same_name)
    found = found.where(deleted_names.c.graph_id == graph_id, deleted_names.c.revision > after_revision)
    return {row.id: row.name for row in connection.execute(found)}


def graphs_with_any(connection: Connection) -> Sequence[str]:
    return connection.scalars(select(graphs.c.name).where(graphs.c.id.in_(select(deleted_names.c.graph_id)))).all()


def remove(connection: Connection, graph_id: int, ids: Collection[int]) -> None:
    if ids:
        one = delete(deleted_names).filter_by(graph_id=graph_id, id=bindparam("number"))
        connection.execute(one, [{"number": number} for number in ids])


def erase(connection: Connection, graph_id: int, ids: Collection[int]) -> None:
    """Replace each name's text. Its id stays taken, and a name that comes back gets a new one."""
    if ids:
        one = update(names).filter_by(graph_id=graph_id, id=bindparam("number")).values(name=bindparam("text"))
        connection.execute(one, [{"number": number, "text": _PLACEHOLDER.format(number)} for number in ids])
