"""Listing facts, in the order of their ids."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence

import numpy as np
from sqlalchemy import Connection

from relatrix.engine.lookup import Lookup
from relatrix.engine.snapshot import Snapshot
from relatrix.schemas.common import Page
from relatrix.schemas.facts import Fact, FactFilter
from relatrix.services import loading, paging
from relatrix.services.context import Service
from relatrix.store import facts, graphs, names

_SLOTS = ("subject", "relation", "object")
After = tuple[int, int, int] | None


def page(service: Service, graph: str, wanted: FactFilter) -> Page[Fact]:
    """From the database, which spares loading the graph, unless merges have to be applied."""
    after = paging.position(wanted, paging.THREE_NUMBERS)
    given = {slot: name for slot in _SLOTS if (name := getattr(wanted, slot)) is not None}
    with service.database.reading() as connection:
        if (row := graphs.find(connection, graph)) is None:
            raise loading.unknown_graph(graph)
        ids = names.ids(connection, row.id, list(given.values()))
        lacking = [name for name in given.values() if name not in ids]
        if not lacking and not loading.aliases(service, connection, row):
            return _stored(connection, row.id, {slot: ids[name] for slot, name in given.items()}, after, wanted)
    snapshot = loading.snapshot_of(service, row)
    if lacking:
        raise Lookup(snapshot).unknown(lacking[0])
    return _merged(snapshot, {slot: snapshot.ids[name] for slot, name in given.items()}, after, wanted)


def _stored(connection: Connection, graph_id: int, ids: dict[str, int], after: After, wanted: FactFilter) -> Page[Fact]:
    equal = ids | wanted.model_dump(include={"holds"}, exclude_none=True)
    rows = facts.page(connection, graph_id, equal, after, wanted.limit + 1)
    return _named(rows, names.texts(connection, graph_id, {number for row in rows for number in row[:3]}), wanted)


def _merged(snapshot: Snapshot, ids: dict[str, int], after: After, wanted: FactFilter) -> Page[Fact]:
    rows = snapshot.in_order
    rows = rows[bisect_right(rows, after, key=lambda row: tuple(row[:3].tolist())) :] if after else rows
    fits = np.ones(len(rows), dtype=bool)
    for column, value in enumerate([*map(ids.get, _SLOTS), wanted.holds]):
        if value is not None:
            fits &= rows[:, column] == value
    return _named(rows[np.flatnonzero(fits)[: wanted.limit + 1]].tolist(), snapshot.names, wanted)


def _named(rows: Sequence[Sequence[int]], texts: Mapping[int, str] | Sequence[str], wanted: FactFilter) -> Page[Fact]:
    def fact(row: Sequence[int]) -> Fact:
        return Fact(subject=texts[row[0]], relation=texts[row[1]], object=texts[row[2]], holds=bool(row[3]))

    return paging.page(rows, wanted, key=lambda row: row[:3], item=fact)
