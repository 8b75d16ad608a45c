"""Decisions on whether two names are one thing, under the names that they were given with."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, insert, select

from relatrix.store.tables import matches


class Match(NamedTuple):
    left: int
    right: int
    same: bool
    number: int  # higher for a later decision


def of(connection: Connection, graph_id: int) -> list[Match]:
    """Oldest first."""
    rows = select(*matches.c[Match._fields]).filter_by(graph_id=graph_id).order_by(matches.c.number)
    return [Match(*row) for row in connection.execute(rows)]


def replace(connection: Connection, graph_id: int, old: Sequence[Match], new: Sequence[Match]) -> None:
    if old:
        unwanted = delete(matches).filter_by(graph_id=graph_id, left=bindparam("one"), right=bindparam("other"))
        connection.execute(unwanted, [{"one": match.left, "other": match.right} for match in old])
    if new:
        connection.execute(insert(matches), [{"graph_id": graph_id, **match._asdict()} for match in new])
