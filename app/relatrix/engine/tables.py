"""A graph as the learners' tables: one for each type, with its to-one relations as foreign keys."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relatrix.engine.columns import StoredColumn
from relatrix.engine.snapshot import Snapshot
from relatrix.values import arrays
from relatrix_models.data import NO_ROW, Column, Database, ForeignKey, Ids, Table

UNTYPED = ""  # the table of the entities that have no type
_MIN_TO_ONE_SHARE = 0.95  # of the rows with a link; the few with several, as after a merge, count as having none
_MIN_LINKED_SHARE = 0.02  # of a table's rows; a large graph's many rare relations would each cost a whole column


@dataclass(frozen=True, eq=False)
class GraphTables:
    """A table's first column, its key, holds its entities' names, and its label their labels. The rest are attributes.

    A foreign key is named after its relation, or `^r` for r backwards. No table has a time.
    """

    database: Database
    entities: dict[str, Ids]  # for each table, the entity of each row, ascending
    table_of: Ids  # for each of the graph's names, its table's position in the database, or NO_ROW
    row_of: Ids  # for each of the graph's names, its row there, or NO_ROW

    def as_sheet(self, name: str) -> Table:
        """A table as a file would have it: a link is a column of names. The key, which says nothing, is left out."""
        table = self.database[name]
        columns = {column.name: column for column in table.columns if column.name != table.key}
        for key in table.foreign_keys:
            target = self.database[key.target]
            names = target.columns[0].texts.take(pa.array(key.rows, mask=key.rows == NO_ROW))
            columns.setdefault(key.name, Column.from_texts(key.name, names))
        return replace(table, columns=tuple(columns.values()), key=None) if columns else table


_tables: WeakKeyDictionary[Snapshot, GraphTables] = WeakKeyDictionary()


def graph_tables(snapshot: Snapshot) -> GraphTables:
    """Built once for a snapshot, and kept as long as it is."""
    if snapshot not in _tables:
        _tables[snapshot] = _build_tables(snapshot)
    return _tables[snapshot]


def _build_tables(snapshot: Snapshot) -> GraphTables:
    entities = {name: snapshot.entities.of_type(name) for name in snapshot.entities.type_names}
    is_untyped = snapshot.kinds.is_entity.copy()
    for ids in entities.values():
        is_untyped[ids] = False
    if is_untyped.any():
        entities[UNTYPED] = np.flatnonzero(is_untyped)

    table_of = np.full(len(snapshot.names), NO_ROW)
    row_of = np.full(len(snapshot.names), NO_ROW)
    for position, ids in enumerate(entities.values()):
        table_of[ids] = position
        row_of[ids] = np.arange(len(ids))

    columns: list[list[Column]] = [[] for _ in entities]
    all_ids = list(entities.values())
    for stored in snapshot.entities.columns.values():
        for position in np.unique(table_of[stored.ids]).tolist():
            columns[position].append(read_column(stored, all_ids[position]))
    tables = [_make_table(snapshot, *named, own) for named, own in zip(entities.items(), columns, strict=True)]

    for position, key in _find_foreign_keys(snapshot, tables, table_of, row_of):
        tables[position] = replace(tables[position], foreign_keys=(*tables[position].foreign_keys, key))
    return GraphTables(Database(tuple(tables)), entities, table_of, row_of)


def read_column(stored: StoredColumn, ids: Ids) -> Column:
    """An attribute's values for these entities, which are ascending."""
    values = _spread(stored.by_id.entities, stored.by_id.values, ids)
    if stored.kind in ("category", "text"):
        is_stored = ~np.isnan(values)
        used, values[is_stored] = np.unique(values[is_stored].astype(np.int64), return_inverse=True)
        return Column(stored.name, stored.kind, values, tuple(stored.by_id.levels[code] for code in used.tolist()))
    if len(stored.by_id.entities) == len(stored.ids):
        return Column(stored.name, stored.kind, values)
    # Some are stray texts, which have no value but are no blanks.
    places = pa.array(_spread(stored.ids, np.arange(len(stored.ids)), ids), from_pandas=True).cast(pa.int64())
    written = pc.take(arrays.as_text(stored.values), places).cast(pa.string()).combine_chunks()
    return Column(stored.name, stored.kind, values, written=written)


def _spread(holders: Ids, values: np.ndarray, ids: Ids) -> np.ndarray:
    """For each of ``ids``, its value if it is among the holders, and otherwise NaN."""
    if not len(holders):
        return np.full(len(ids), np.nan)
    places = holders.searchsorted(ids).clip(max=len(holders) - 1)
    return np.where(holders[places] == ids, values[places], np.nan)


def _make_table(snapshot: Snapshot, name: str, ids: Ids, attributes: list[Column]) -> Table:
    numbers = ids.tolist()
    taken = snapshot.entities.columns
    key = Column.from_texts(_unused_name("name", taken), [snapshot.names[number] for number in numbers], "text")
    labels = list(map(snapshot.entities.label, numbers))
    if not any(labels):
        return Table(name, (key, *attributes), key.name)
    label = Column.from_texts(_unused_name("label", taken), labels, "text")
    return Table(name, (key, label, *attributes), key.name, label.name)


def _unused_name(name: str, taken: Container[str]) -> str:
    while name in taken:
        name = f"({name})"
    return name


def _find_foreign_keys(
    snapshot: Snapshot, tables: list[Table], table_of: Ids, row_of: Ids
) -> Iterator[tuple[int, ForeignKey]]:
    """Each with its table's position. A relation is tried backwards only where it is to-many forwards."""
    facts = snapshot.facts
    facts = facts[~snapshot.kinds.slots[facts[:, 1]].any(axis=1)]
    facts = facts[np.argsort(facts[:, 1], kind="stable")]
    relations, starts = np.unique(facts[:, 1], return_index=True)
    for relation, own in zip(relations.tolist(), np.split(facts, starts[1:]), strict=False):
        name = snapshot.names[relation]
        subjects, objects = own[:, 0], own[:, 2]
        if not _is_to_one(subjects):
            if not _is_to_one(objects):
                continue
            name, subjects, objects = f"^{name}", objects, subjects
        for position in np.unique(table_of[subjects]).tolist():
            is_own = table_of[subjects] == position
            if is_own.sum() < _MIN_LINKED_SHARE * len(tables[position]):
                continue
            target = int(np.bincount(table_of[objects[is_own]]).argmax())
            own_rows, ends = row_of[subjects[is_own]], objects[is_own]
            rows = np.full(len(tables[position]), NO_ROW)
            rows[own_rows] = np.where(table_of[ends] == target, row_of[ends], NO_ROW)
            rows[np.bincount(own_rows, minlength=len(rows)) > 1] = NO_ROW
            yield position, ForeignKey(name, tables[target].name, rows)


def _is_to_one(starts: Ids) -> bool:
    return bool(np.mean(np.unique(starts, return_counts=True)[1] == 1) >= _MIN_TO_ONE_SHARE)
