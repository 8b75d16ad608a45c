"""A cell of a node file that lists several types. An entity has one, so the others become an attribute."""

from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from relatrix.ingest.tables.body import cleaned
from relatrix.ingest.tables.entities import Column, EntityTable
from relatrix.ingest.tables.spool import Spool
from relatrix.ingest.tables.values import Spelling

OTHER_TYPES = "type (others)"

# Neo4j writes `Person;Actor`, and KGX `biolink:NamedThing|biolink:Gene`, whose root classes say nothing.
_LISTED = r"^(?:biolink:(?:NamedThing|Entity)\|)*(?P<first>[^;|]*)[;|]?(?P<others>.*)"
_APOC_LISTED = r"^:(?P<first>[^:]*):?(?P<others>.*)"  # as in `:Person:Actor`


def split_types(table: EntityTable, file: BinaryIO) -> None:
    """Leaves the first type of each row in the table's column of types, and adds a column for the others."""
    if table.is_export or not table.having("type"):
        return
    place = table.having("type")[0].place
    width = len(table.columns)
    spool = Spool(file, width + 1)
    for rows in table.spool:
        columns = [rows.cells(column) for column in range(width)]
        first, others = _first_and_others(columns[place].texts)
        columns[place] = columns[place]._replace(texts=first)
        spool.add([*columns, columns[place]._replace(texts=others)])
    table.spool = spool
    stored_columns = table.remembered.columns if table.remembered else []
    if spool.surveys[width].filled or any(column.name == OTHER_TYPES for column in stored_columns):
        table.columns.append(Column(OTHER_TYPES, width, spelling=Spelling("category"), heading=OTHER_TYPES))


def _first_and_others(texts: pa.Array) -> tuple[pa.Array, pa.Array]:
    parts = pc.coalesce(pc.extract_regex(texts, f"(?s){_APOC_LISTED}"), pc.extract_regex(texts, f"(?s){_LISTED}"))
    first, others = parts.flatten()
    return cleaned(first), cleaned(others)
