"""A file's table in the graph's own numbers: fields for its attributes, and ids for the names in its links."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from relatrix.ingest.tables.entities import EntityTable, RowBatch
from relatrix.schemas.sources import ColumnDefinition, TableDefinition
from relatrix.services.graph_write import GraphWrite
from relatrix.store import names
from relatrix.store.sources import NO_LINKS, Ids, Links
from relatrix.values import arrays, blocks
from relatrix_models.data import backward_link, forward_link


class Layout(NamedTuple):
    """Some of a table's columns, as fields of cells and as links."""

    fields: frozenset[int]
    links: frozenset[int]


class NumberedBatch(NamedTuple):
    positions: Ids  # among the file's rows
    values: dict[int, pa.RecordBatch]  # by field, one for each row
    links: Links  # whose rows are positions in this batch


class LinkTargets:
    """The ids of the names in link columns. Each name is looked up once, since most come many times."""

    def __init__(self, write: GraphWrite) -> None:
        self._write = write
        self._ids: dict[str, int] = {}

    def intern(self, wanted: pa.Array) -> NDArray[np.int32]:
        coded = wanted.dictionary_encode()
        distinct = coded.dictionary.to_numpy(zero_copy_only=False).tolist()
        if new := [name for name in distinct if name not in self._ids]:
            ids = names.intern(self._write.connection, self._write.graph, new)
            self._ids.update(zip(new, ids.tolist(), strict=True))
        distinct_ids = np.fromiter(map(self._ids.__getitem__, distinct), np.int32, len(distinct))
        found: NDArray[np.int32] = distinct_ids[coded.indices.to_numpy()]
        return found

    def intern_one(self, name: str) -> int:
        return int(self.intern(pa.array([name]))[0])


class NumberedTable:
    """``layout`` has the columns that the file speaks for. Those that it has no values for are blank."""

    def __init__(
        self,
        write: GraphWrite,
        table: EntityTable,
        targets: LinkTargets,
        blanked: Sequence[ColumnDefinition],
        has_label: bool,
    ) -> None:
        """``blanked`` are stored columns that the file must clear, such as an attribute that has become a link."""
        self._write, self._table, self._targets = write, table, targets
        self.definition = table.definition()
        self.column_names = {blocks.TYPE: "type", blocks.LABEL: "label"}  # by field
        self.relation_names: dict[int, str] = {}
        own = self.layout_of(self.definition, [*self.definition.columns, *blanked])
        self.layout = own._replace(fields=own.fields | ({blocks.LABEL} if has_label else set()))
        measured = [column.name for column in table.attributes() if column.spelling.kind in ("number", "date")]
        self.textual_fields = self.layout.fields - {write.entities.field(name) for name in measured}

    def layout_of(self, definition: TableDefinition, columns: Sequence[ColumnDefinition]) -> Layout:
        """Without attributes that the graph has never had a value of."""
        fields = {blocks.TYPE, blocks.LABEL} if definition.label else {blocks.TYPE}
        links = set()
        for column in columns:
            if column.role == "attribute" and self._write.entities.has_field(column.name):
                field = self._write.entities.field(column.name)
                self.column_names[field] = column.name
                fields.add(field)
            elif column.role == "link":
                relation = self._targets.intern_one(column.name)
                self.relation_names[relation] = column.name
                links |= {forward_link(relation), backward_link(relation)}
        return Layout(frozenset(fields), frozenset(links))

    def batches(self, wanted: NDArray[np.bool_] | None = None) -> Iterator[NumberedBatch]:
        """The file's rows in order, or just the wanted ones."""
        for batch in self._table.batches(wanted):
            yield NumberedBatch(batch.positions, self._values(batch), self._links(batch))

    def _values(self, batch: RowBatch) -> dict[int, pa.RecordBatch]:
        values = dict.fromkeys(self.layout.fields, arrays.blanks(len(batch.positions)))
        values[blocks.TYPE] = batch.types
        if blocks.LABEL in values:
            values[blocks.LABEL] = batch.labels
        for name, column in batch.attributes.items():
            values[self._write.entities.field(name)] = column
        return values

    def _links(self, batch: RowBatch) -> Links:
        parts = [NO_LINKS]
        for name, cells in batch.links.items():
            relation = self._targets.intern_one(name)
            others = self._targets.intern(cells.names)
            for link in (forward_link(relation), backward_link(relation))[: 1 + self.definition.both_ways]:
                parts.append(np.column_stack([cells.rows, np.full(len(others), link), others]).astype(np.int32))
        return np.concatenate(parts)
