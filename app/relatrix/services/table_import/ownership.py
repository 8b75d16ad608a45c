"""Which table a stored entity is a row of."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Connection

from relatrix.ingest.problems import shown
from relatrix.ingest.tables.entities import EntityTable
from relatrix.schemas.common import Refusal
from relatrix.schemas.sources import TableDefinition
from relatrix.store import names, sources
from relatrix.store.sources import UNKNOWN_ORIGIN, Ids
from relatrix.values import blocks


def rows_of_unknown_origin(connection: Connection, graph_id: int, table: TableDefinition) -> dict[int, str]:
    """The entities that were stored before tables were remembered, and have this one's type and form of name."""
    typed = [np.empty(0, dtype=np.int64)]
    numbers = sources.block_numbers(connection, graph_id, UNKNOWN_ORIGIN)
    held = sources.read_blocks(connection, graph_id, UNKNOWN_ORIGIN, numbers)
    for number, supplied in zip(numbers, held, strict=True):
        types = blocks.of_field(supplied.cells, blocks.TYPE)
        typed.append(blocks.ids(number, types.filter(pc.equal(types["text"], table.type))))
    found = names.texts(connection, graph_id, np.concatenate(typed).tolist())
    if table.key is not None:
        return {number: name for number, name in sorted(found.items()) if name.startswith(table.prefix)}
    stem = table.numbering_stem
    return {
        number: name
        for number, name in sorted(found.items())
        if name.startswith(stem) and name.removeprefix(stem).isdecimal()
    }


def require_unowned(
    connection: Connection, graph_id: int, table: EntityTable, ids: Ids, is_new: np.ndarray, others: Mapping[int, str]
) -> None:
    """Refuses new rows that another table supplied with another type. ``others`` has those tables' types by number.

    ``ids`` and ``is_new`` have an item for each row of the file.
    """
    for source in (*others, UNKNOWN_ORIGIN):
        their_types = _supplied_types(connection, graph_id, source, ids, is_new)
        if their_types.null_count == len(their_types):
            continue
        differs = pc.fill_null(pc.not_equal(their_types, table.all_types()), False)
        if differs.true_count:
            first = pc.index(differs, True).as_py()
            owner = others.get(source) or their_types[first].as_py()
            raise key_collision(connection, graph_id, table, ids[differs.to_numpy(zero_copy_only=False)], owner)


def key_collision(connection: Connection, graph_id: int, table: EntityTable, taken: Ids, owner: str) -> Refusal:
    [example] = names.texts(connection, graph_id, [int(taken[0])]).values()
    cause = f"The table {shown(owner)} has {len(taken):,} of the keys{table.where}, such as {shown(example)}."
    if table.is_from_database:
        remedy = "If it is another database, pass prefix=NAME/. If it is the same table and type, pass mode=replace."
    else:
        apart = f"{table.type}{'2' if table.type == owner else ''}/"
        remedy = f"If these are other things, pass prefix={apart} and a type. If they are its rows, pass type={owner}."
    return Refusal(422, "key_collision", f"{cause} {remedy}")


def _supplied_types(connection: Connection, graph_id: int, source: int, ids: Ids, wanted: np.ndarray) -> pa.Array:
    """The type that a source supplied for each wanted id, or null."""
    numbers = np.intersect1d(blocks.block_of(ids[wanted]), sources.block_numbers(connection, graph_id, source)).tolist()
    if not numbers:
        return pa.nulls(len(ids), pa.string())
    held = sources.read_blocks(connection, graph_id, source, numbers)
    cells = [blocks.of_field(supplied.cells, blocks.TYPE) for supplied in held]
    typed = np.concatenate([blocks.ids(number, types) for number, types in zip(numbers, cells, strict=True)])
    places = pc.index_in(pa.array(ids, mask=~wanted), pa.array(typed))
    return pa.concat_arrays([types["text"] for types in cells]).take(places)
