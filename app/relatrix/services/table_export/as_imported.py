"""The layout that a table came in: its own headings, order and spellings, with today's values."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from relatrix.engine.columns import StoredColumn
from relatrix.engine.snapshot import Snapshot
from relatrix.engine.view import View
from relatrix.ingest.tables import export
from relatrix.ingest.tables.export import Chunk, Field, SpelledValue
from relatrix.ingest.tables.marks import Prediction
from relatrix.ingest.tables.spelling import Spelling
from relatrix.schemas.common import Refusal
from relatrix.schemas.entities import Value
from relatrix.schemas.files import ExportOptions
from relatrix.schemas.sources import ColumnDefinition, TableDefinition
from relatrix.services.context import Service
from relatrix.services.table_export.columns import (
    ExportedColumn,
    ExportedTable,
    attribute_column,
    entities_of_type,
    text_column,
)
from relatrix.store import sources
from relatrix_models.data import Ids

Cell = Value | Prediction | None


def lay_out(service: Service, graph_id: int, view: View, options: ExportOptions) -> ExportedTable:
    """Several tables of the type, which differ in their prefixes, follow each other under the first one's columns."""
    snapshot, type_name = view.snapshot, options.type or ""
    with service.database.reading() as connection:
        known = sources.definitions(connection, graph_id).items()
        tables = {source: table for source, table in known if table.type == type_name and table.shape != "links"}
        rows = {source: sources.rows(connection, graph_id, source) for source in tables}
    if not tables:
        entities_of_type(snapshot, type_name)
        detail = f"The graph remembers no imported table {type_name!r}. Import it again, or leave out as_imported."
        raise Refusal(404, "unknown_table", detail)

    keys: dict[int, str] = {}  # by kept id, in the tables' order
    for source, table in tables.items():
        for kept, key in _keys(snapshot, table, rows[source]):
            keys.setdefault(kept, key)
    table, *others = tables.values()
    for other in others:
        table = other.with_columns_of(table)
    for number in snapshot.entities.of_type(type_name).tolist():  # those that were added by hand come last
        keys.setdefault(number, snapshot.names[number].removeprefix(table.prefix))
    ids = np.fromiter(keys, np.int64)

    columns = []
    for column in table.columns:
        if column.role == "key" and column.parts is None:
            columns.append(text_column(column.heading, keys.get))
        elif column.role == "label":
            columns.append(text_column(column.heading, snapshot.entities.label))
        elif column.role == "type":
            columns.append(text_column(column.heading, snapshot.entities.type))
        elif column.role == "link":
            columns.append(_link_column(snapshot, column, table.split))
        elif column.role == "attribute":
            columns.append(_attribute_column(view, column, ids, options))
    return ExportedTable(ids, columns)


def _keys(snapshot: Snapshot, table: TableDefinition, rows: Ids) -> Iterator[tuple[int, str]]:
    """Each row's entity with its key. Merged rows stand once, under the kept name if that is the table's."""
    rows = rows[rows < len(snapshot.names)]  # a later import may have added more
    kept = snapshot.aliases.kept(rows)
    shown = (rows == kept) | ~np.isin(kept, rows)
    for row, entity in zip(rows[shown].tolist(), kept[shown].tolist(), strict=True):
        yield entity, snapshot.names[row].removeprefix(table.prefix)


def _attribute_column(view: View, column: ColumnDefinition, ids: Ids, options: ExportOptions) -> ExportedColumn:
    stored = view.snapshot.entities.columns.get(column.name)
    if stored is None:
        return text_column(column.heading, lambda _: None)
    field = export.field_of(column.name, stored.kind, stored.values.filter(np.isin(stored.ids, ids)), [])
    plain = attribute_column(view, stored, field._replace(heading=column.heading), column.heading, options)
    spelling = Spelling.from_json(column.spelling) if column.spelling else Spelling(stored.kind)
    if not _is_spelled(spelling, stored, options):
        return plain

    def read(some: Ids) -> Chunk:
        cells, *confidence = plain.read(some)
        return [_spell(spelling, cells), *confidence]

    return ExportedColumn([Field(column.heading), *plain.fields[1:]], read)


def _is_spelled(spelling: Spelling, stored: StoredColumn, options: ExportOptions) -> bool:
    """A format with types holds numbers and dates as such, unless their unit would be lost."""
    if spelling.kind != stored.kind or stored.kind not in ("number", "date"):
        return False
    return options.format in ("csv", "tsv") or (stored.kind == "number" and bool(spelling.number.unit))


def _spell(spelling: Spelling, cells: Sequence[Cell]) -> list[Cell]:
    """A stray text stays as it is, and a prediction is no more exact than its column."""
    spelled = list(cells)
    places_by_sort: dict[tuple[bool, type], list[int]] = defaultdict(list)
    values = [cell.value if isinstance(cell, Prediction) else cell for cell in cells]
    for place, (cell, value) in enumerate(zip(cells, values, strict=True)):
        if value is not None and isinstance(value, str) == (spelling.kind == "date"):
            places_by_sort[isinstance(cell, Prediction), type(value)].append(place)
    for (is_predicted, _), places in places_by_sort.items():
        some = pa.array([values[place] for place in places])
        texts = spelling.write(spelling.rounded(some) if is_predicted else some).to_pylist()
        for place, text in zip(places, texts, strict=True):
            cell, text = cells[place], SpelledValue(text)
            spelled[place] = cell._replace(value=text) if isinstance(cell, Prediction) else text
    return spelled


def _link_column(snapshot: Snapshot, column: ColumnDefinition, split: str | None) -> ExportedColumn:
    """A composite foreign key is its columns again."""
    objects: dict[int, list[int]] = defaultdict(list)
    if column.name in snapshot.ids:
        facts = snapshot.facts[snapshot.facts[:, 1] == snapshot.ids[column.name]]
        for subject, target in facts[:, ::2].tolist():
            objects[subject].append(target)
    headings = column.parts or [column.heading]

    def parts_of(target: int) -> list[str]:
        key = snapshot.names[target].removeprefix(column.prefix or "")
        if column.refers_to:
            values = snapshot.entities.attributes(target)
            return [str(values.get(name, key)) for name in column.refers_to]
        return [unquote(part) for part in key.split("/")] if column.parts else [key]

    def read(ids: Ids) -> Chunk:
        targets = [[parts_of(target) for target in objects.get(number, ())] for number in ids.tolist()]
        return [
            [(split or ", ").join(parts[place] for parts in row if place < len(parts)) or None for row in targets]
            for place in range(len(headings))
        ]

    return ExportedColumn([Field(heading) for heading in headings], read)
