"""The one look-up that a request makes before it runs: its key, and where its graph stands."""

from typing import NamedTuple

from sqlalchemy import bindparam, exists, select

from relatrix.store.database import Database
from relatrix.store.graphs import Head
from relatrix.store.tables import graphs, keys


class StoredKey(NamedTuple):
    id: str
    scope: str
    graphs: str | None  # their names with spaces between, or None for all


class Access(NamedTuple):
    any_key_made: bool  # revoked ones count
    key: StoredKey | None  # None if it is unknown or revoked
    head: Head | None  # None if there is no such graph


_ANY_KEY = select(exists(select(keys.c.id)).label("made")).subquery()
_ACCESS = (
    select(_ANY_KEY.c.made, keys.c.id, keys.c.scope, keys.c.graphs)
    .add_columns(graphs.c.id, graphs.c.revision, graphs.c.active_version)
    .select_from(_ANY_KEY)
    .outerjoin(keys, (keys.c.sha256 == bindparam("sha256")) & ~keys.c.revoked)
    .outerjoin(graphs, graphs.c.name == bindparam("graph"))
)


async def look_up(database: Database, sha256: str | None, graph: str | None) -> Access:
    """From the hash of the request's key and the name of its graph, if it has them."""
    row = await database.first_on_loop(_ACCESS, sha256=sha256, graph=graph)
    assert row is not None
    any_key_made, key_id, scope, key_graphs, graph_id, revision, active_version = row
    return Access(
        bool(any_key_made),
        None if key_id is None else StoredKey(key_id, scope, key_graphs),
        None if graph_id is None else Head(graph_id, revision, active_version),
    )
