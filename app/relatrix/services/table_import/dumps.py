"""A graph's memory of its tables in an export of the whole graph, and back."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
from sqlalchemy import Connection

from relatrix.engine.snapshot import Snapshot
from relatrix.schemas.dumps import SuppliedRow, TableRecord
from relatrix.schemas.entities import Value
from relatrix.services.graph_write import GraphWrite
from relatrix.services.table_import.numbered import LinkTargets
from relatrix.services.table_import.three_way import are_among, group_by_block
from relatrix.store import facts, sources
from relatrix.store.sources import NO_LINKS, UNKNOWN_ORIGIN, Links, Supplied
from relatrix.values import arrays, blocks
from relatrix_models.data import backward_link, direction_of, forward_link, relation_of

_OWN_FIELDS = {blocks.LABEL: "label", blocks.TYPE: "type"}


def table_records(connection: Connection, graph_id: int, snapshot: Snapshot) -> Iterator[object]:
    """Each table, and then what each supplied. A value that a person has since cleared is not given away."""
    known = sources.definitions(connection, graph_id)
    for source, definition in known.items():
        rows = [snapshot.names[row] for row in sources.rows(connection, graph_id, source).tolist()]
        yield {"table": {"number": source, "definition": definition.model_dump(mode="json"), "rows": rows}}
    for source in (*known, UNKNOWN_ORIGIN) if known else ():
        numbers = sources.block_numbers(connection, graph_id, source)
        for number, supplied in zip(numbers, sources.read_blocks(connection, graph_id, source, numbers), strict=True):
            for row, record in _describe(snapshot, number, supplied).items():
                yield {"supplied": {"table": source, "name": snapshot.names[row], **record}}


def _describe(snapshot: Snapshot, number: int, supplied: Supplied) -> dict[int, dict[str, object]]:
    block = snapshot.entities.blocks.get(number)
    stored = blocks.from_bytes(block.data) if block else blocks.EMPTY
    cells = supplied.cells.filter(np.isin(supplied.cells["slot"].to_numpy(), stored["slot"].to_numpy()))
    attribute_names = {field: name for name, (field, _) in snapshot.entities.defined.items()}
    records: dict[int, dict[str, object]] = {row: {} for row in blocks.ids(number, cells).tolist()}
    attributes: dict[int, dict[str, Value]] = defaultdict(dict)
    owners, fields = blocks.ids(number, cells).tolist(), blocks.fields(cells).tolist()
    for row, field, value in zip(owners, fields, arrays.decode(cells), strict=True):
        if field in _OWN_FIELDS:
            records[row][_OWN_FIELDS[field]] = value
        elif field != blocks.EXISTS:
            attributes[row][attribute_names[field]] = value
            records[row]["attributes"] = attributes[row]
    links: dict[int, list[object]] = defaultdict(list)
    for row, link, other in supplied.links.tolist():
        links[row].append([snapshot.names[relation_of(link)], snapshot.names[other], bool(direction_of(link))])
        records.setdefault(row, {"is_row": False})["links"] = links[row]
    return dict(sorted(records.items()))


def restore_tables(write: GraphWrite, tables: Sequence[TableRecord], chunks: Iterable[list[SuppliedRow]]) -> None:
    """Once the export's entities are stored. A table that the graph has already keeps its own memory."""
    connection, graph_id = write.connection, write.graph.id
    known = sources.definitions(connection, graph_id)
    names = LinkTargets(write)
    source_of = {} if known else {UNKNOWN_ORIGIN: UNKNOWN_ORIGIN}
    for offset, table in enumerate(tables, 1):
        if not any(table.definition.is_same_table(other) for other in known.values()):
            source_of[table.number] = max(known, default=0) + offset
            rows = names.intern(pa.array(table.rows, pa.string())).astype(np.int64)
            sources.put(connection, graph_id, source_of[table.number], table.definition, rows)
    for chunk in chunks:
        for number in source_of.keys() & {row.table for row in chunk}:
            own = [row for row in chunk if row.table == number]
            _add(write, source_of[number], *_number_rows(write, names, own))


def mark_origins_unknown(write: GraphWrite) -> None:
    """Of the entities just added from an export that says nothing of tables, and of their facts."""
    ids = write.entities.added.astype(np.int64)
    numbers = np.unique(blocks.block_of(ids)).tolist()
    for number, stored in zip(numbers, write.entities.read_blocks(numbers), strict=True):
        rows = ids[blocks.block_of(ids) == number]
        links = facts.true_from(write.connection, write.graph.id, rows.tolist())
        links[:, 1] = forward_link(links[:, 1].astype(np.int64))
        _add(write, UNKNOWN_ORIGIN, {number: stored.filter(np.isin(blocks.ids(number, stored), rows))}, links)


def _number_rows(
    write: GraphWrite, names: LinkTargets, rows: Sequence[SuppliedRow]
) -> tuple[dict[int, pa.RecordBatch], Links]:
    """Their cells by block, and their links."""
    ids = names.intern(pa.array([row.name for row in rows])).tolist()
    by_field: dict[int, dict[int, Value]] = defaultdict(dict)
    links = []
    for number, row in zip(ids, rows, strict=True):
        own = {blocks.EXISTS: row.is_row or None, blocks.LABEL: row.label, blocks.TYPE: row.type}
        for field, value in (own | {write.entities.field(name): one for name, one in row.attributes.items()}).items():
            if value is not None:
                by_field[field][number] = value
        links += [(number, *link) for link in row.links]
    parts = [(field, np.array(list(cells)), arrays.encode(list(cells.values()))) for field, cells in by_field.items()]
    cells = dict(blocks.by_block(parts)) if parts else {}
    if not links:
        return cells, NO_LINKS
    owners, relations, others, are_backward = zip(*links, strict=True)
    relation_ids = names.intern(pa.array(relations)).astype(np.int64)
    directed = np.where(are_backward, backward_link(relation_ids), forward_link(relation_ids))
    return cells, np.column_stack([owners, directed, names.intern(pa.array(others))]).astype(np.int32)


def _add(write: GraphWrite, source: int, cells: dict[int, pa.RecordBatch], links: Links) -> None:
    links_by_block = group_by_block(links)
    numbers = sorted(cells.keys() | links_by_block.keys())
    for number, held in zip(
        numbers, sources.read_blocks(write.connection, write.graph.id, source, numbers), strict=True
    ):
        merged, _ = blocks.merged(held.cells, cells.get(number, blocks.EMPTY))
        more = links_by_block.get(number, NO_LINKS)
        linked = np.concatenate([held.links, more[~are_among(more, held.links)]])
        sources.put_block(write.connection, write.graph.id, source, number, Supplied(merged, linked))
