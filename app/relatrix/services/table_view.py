"""Reading entities as the rows of a table."""

from string import digits

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relatrix.engine import work
from relatrix.engine.lookup import Lookup
from relatrix.engine.snapshot import Snapshot
from relatrix.schemas.tables import Linked, TableRow, TableRows, TableWindow
from relatrix.services import catalogue, loading
from relatrix.services.context import Service
from relatrix_models.data import Ids

_LINK_COLUMNS, _LINKS_A_CELL = 20, 3


def window(service: Service, graph: str, wanted: TableWindow) -> TableRows:
    snapshot = loading.snapshot(service, loading.head(service, graph))
    every = np.flatnonzero(snapshot.kinds.is_entity) if wanted.type is None else Lookup(snapshot).of_type(wanted.type)
    held = ((column, int(np.isin(column.ids, every).sum())) for column in snapshot.entities.columns.values())
    columns = {column: count for column, count in held if count}
    ids = every
    if wanted.names is not None:
        ids = ids[np.isin(ids, [snapshot.ids[name] for name in wanted.names if name in snapshot.ids])]
    if wanted.search:
        ids = np.array(list(filter(catalogue.matcher(snapshot, wanted.search), ids.tolist())), dtype=np.int64)
    if wanted.blank:
        blank = np.zeros(len(ids), dtype=bool)
        for column in columns:
            blank |= column.kind != "text" and ~np.isin(ids, column.ids)
        ids = ids[blank]
    shown = _in_natural_order(snapshot, ids)[wanted.offset : wanted.offset + wanted.limit]
    cells = {column.name: column.given(shown) for column in work.current.get().paced(list(columns))}
    links = [] if wanted.type is None else _commonest_relations(snapshot, every)

    def row(place: int, number: int) -> TableRow:
        values = {name: value for name, some in cells.items() if (value := some[place]) is not None}
        linked = {snapshot.names[relation]: _objects(snapshot, number, relation) for relation in links}
        return TableRow(**dict(catalogue.listed_entity(snapshot, number)), attributes=values, links=linked)

    return TableRows(
        columns=[catalogue.attribute(one).model_copy(update={"entities": count}) for one, count in columns.items()],
        links=[snapshot.names[relation] for relation in links],
        entities=len(every),
        total=len(ids),
        rows=[row(place, number) for place, number in enumerate(shown.tolist())],
    )


def _in_natural_order(snapshot: Snapshot, ids: Ids) -> Ids:
    """By name, with row/2 before row/10."""
    names = pa.array([snapshot.names[number] for number in ids.tolist()], pa.large_string())
    keys = pa.table({"stem": pc.utf8_rtrim(names, digits), "length": pc.binary_length(names), "name": names})
    ordered: Ids = ids[pc.sort_indices(keys, [(key, "ascending") for key in keys.column_names]).to_numpy()]
    return ordered


def _commonest_relations(snapshot: Snapshot, subjects: Ids) -> list[int]:
    relations, counts = np.unique(snapshot.facts[np.isin(snapshot.facts[:, 0], subjects), 1], return_counts=True)
    return sorted(relations[np.argsort(-counts, kind="stable")[:_LINK_COLUMNS]].tolist())


def _objects(snapshot: Snapshot, subject: int, relation: int) -> list[Linked]:
    objects = snapshot.stored.to(subject, 2 * relation)[:_LINKS_A_CELL].tolist()
    return [Linked(name=snapshot.names[number], label=snapshot.entities.label(number)) for number in objects]
