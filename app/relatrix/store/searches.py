"""The last search for duplicates in each scope."""

import json
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, delete, func, insert, select, update

from relatrix.store.database import Record
from relatrix.store.tables import searches

_KEPT = 32  # scopes of one graph, besides the newest
_HEAD = searches.c["number", "revision", "model_version", "stale"]


def put(connection: Connection, graph_id: int, types: list[str], **values: object) -> None:
    """The graph's row is locked."""
    own, scope = searches.c.graph_id == graph_id, json.dumps(types)
    number = (connection.scalar(select(func.max(searches.c.number)).where(own)) or 0) + 1
    surplus = select(searches.c.number).where(own).order_by(searches.c.number.desc()).offset(_KEPT)
    connection.execute(delete(searches).where(own, (searches.c.scope == scope) | searches.c.number.in_(surplus)))
    connection.execute(insert(searches).values(graph_id=graph_id, number=number, scope=scope, **values))


def newest_first(connection: Connection, graph_id: int) -> Sequence[Record]:
    return connection.execute(select(*_HEAD).filter_by(graph_id=graph_id).order_by(searches.c.number.desc())).all()


def pairs(connection: Connection, graph_id: int, number: int) -> bytes:
    data: bytes = connection.execute(select(searches.c.pairs).filter_by(graph_id=graph_id, number=number)).scalar_one()
    return data


def questions(connection: Connection, graph_id: int, types: list[str]) -> Record | None:
    """With no types, those of the last search."""
    found = select(*_HEAD, searches.c.scope, searches.c.questions).filter_by(graph_id=graph_id)
    found = found.filter_by(scope=json.dumps(types)) if types else found
    return connection.execute(found.order_by(searches.c.number.desc()).limit(1)).first()


def all_questions(connection: Connection, graph_id: int) -> dict[int, list[dict[str, Any]]]:
    """The questions of each search, by its number."""
    rows = connection.execute(select(searches.c.number, searches.c.questions).filter_by(graph_id=graph_id))
    return {row.number: row.questions for row in rows}


def replace_questions(connection: Connection, graph_id: int, number: int, new: list[dict[str, Any]]) -> None:
    connection.execute(update(searches).filter_by(graph_id=graph_id, number=number).values(questions=new))
