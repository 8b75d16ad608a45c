"""Which stored table a file is, if any."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from sqlalchemy import Connection

from relatrix.ingest.tables.entities import EntityTable
from relatrix.ingest.tables.remembered import Candidate, Recogniser
from relatrix.schemas.files import ImportOptions
from relatrix.schemas.sources import TableDefinition
from relatrix.services.context import Service
from relatrix.services.table_import.hashes import hash_supplied_rows, pair_equal_rows
from relatrix.services.table_import.numbered import Layout
from relatrix.store import attributes, names, sources
from relatrix.store.sources import Ids
from relatrix.values import arrays, blocks
from relatrix.values.comparison import Mask, are_same, hash_cells

_SAMPLE_RUNS, _RUN_LENGTH = 16, 32  # rows are compared in runs, since neighbours share their blocks
_ENOUGH_TO_DOUBT = 3  # fewer shared rows may all have been corrected
_MONTH = "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
# What tells this month's file from last month's: `2024-02`, `feb`, `Q1`, `week 7`, `copy` and a download's `(1)`.
_EDITION = re.compile(
    rf"(?:19|20)\d\d(?:[-_. ]?\d\d?){{0,5}}|\(\d+\)"
    rf"|(?<![a-z])(?:{_MONTH}|nov(?:ember)?|dec(?:ember)?|q[1-4]|w(?:eek)?[-_ ]?\d\d?|copy)(?![a-z])|[\W_]"
)


class Agreement(NamedTuple):
    """How the rows that a file shares with a stored table compare. Each matrix has a row for each of those."""

    same: np.ndarray  # (rows, columns)
    compared: np.ndarray  # (rows, columns): whether both have a value
    textual: np.ndarray  # which columns are no numbers or dates
    has_label: bool  # the first column is then the label

    @property
    def most_rows_agree(self) -> bool:
        """A row agrees if at least half of its cells do."""
        agrees = 2 * self.same.sum(axis=1) >= self.compared.sum(axis=1)
        return bool(2 * agrees.sum() > len(agrees))

    @property
    def are_other_things(self) -> bool:
        """Figures may all change from one month to the next, but labels, or words and figures alike, do not."""
        counts = self.compared.sum(axis=0)
        disagrees = (counts >= _ENOUGH_TO_DOUBT) & (2 * self.same.sum(axis=0) < counts)
        if self.has_label and counts[0]:
            return bool(disagrees[0] and not self.most_rows_agree)
        return bool(len(counts) > 1 and disagrees.all() and self.textual.any())


def recogniser(service: Service, graph_id: int | None, options: ImportOptions) -> Recogniser:
    """What a file's reader asks about each of its tables."""
    if graph_id is None:
        return Recogniser()
    with service.database.reading() as connection:
        known = sources.definitions(connection, graph_id)

    def choose(candidates: Sequence[Candidate]) -> TableDefinition | None:
        with service.database.reading() as connection:
            for candidate in candidates:
                source = next(number for number, definition in known.items() if definition is candidate.definition)
                if _is_table(connection, graph_id, source, candidate, options):
                    return candidate.definition
        return None

    return Recogniser([definition for definition in known.values() if definition.shape != "links"], choose)


def _is_table(connection: Connection, graph_id: int, source: int, candidate: Candidate, options: ImportOptions) -> bool:
    definition = candidate.definition
    is_namesake = candidate.name == definition.type
    if is_namesake and (options.type or options.mode or definition.key is None):
        return True
    if definition.key is None:
        return _share_most_rows(connection, graph_id, source, candidate.table) or _are_editions(candidate)
    agreement = _compare_shared_rows(connection, graph_id, source, candidate.table)
    if is_namesake:
        return not agreement.are_other_things
    return agreement.most_rows_agree if len(agreement.same) else _are_editions(candidate)


def _are_editions(candidate: Candidate) -> bool:
    """Two lists with the same columns and no row in common are one table only if their names say so."""
    return _EDITION.sub("", candidate.name.casefold()) == _EDITION.sub("", candidate.definition.type.casefold())


def _sample_shared_rows(connection: Connection, graph_id: int, source: int, table: EntityTable) -> tuple[Mask, Ids]:
    """Some rows of the file that the stored table has too, and their ids. Only if they are rare are all looked up."""
    stored = sources.rows(connection, graph_id, source)
    in_runs = np.zeros(len(table.spool), dtype=bool)
    for start in np.linspace(0, max(len(in_runs) - _RUN_LENGTH, 0), _SAMPLE_RUNS).astype(int):
        in_runs[start : start + _RUN_LENGTH] = True
    for tried in (in_runs, np.ones_like(in_runs)):
        found = [names.numbers_of(connection, graph_id, some) for some in table.all_names(tried)]
        ids = np.concatenate([stored[:0], *found])
        shared = np.flatnonzero(np.isin(ids, stored))[: _SAMPLE_RUNS * _RUN_LENGTH]
        if len(shared) >= _RUN_LENGTH or tried.all():
            break
    sampled = np.zeros_like(in_runs)
    sampled[np.flatnonzero(tried)[shared]] = True
    return sampled, ids[shared]


def _compare_shared_rows(connection: Connection, graph_id: int, source: int, table: EntityTable) -> Agreement:
    sampled, ids = _sample_shared_rows(connection, graph_id, source, table)
    columns = _columns(connection, graph_id, table, sampled)
    same = np.zeros((len(ids), len(columns)), dtype=bool)
    compared = same.copy()
    numbers = np.unique(blocks.block_of(ids)).tolist()
    for number, supplied in zip(numbers, sources.read_blocks(connection, graph_id, source, numbers), strict=True):
        rows = np.flatnonzero(blocks.block_of(ids) == number)
        for place, column in enumerate(columns):
            now = column.values.take(rows)
            before = blocks.values_at(supplied.cells, blocks.slots(column.field, ids[rows]))
            compared[rows, place] = arrays.are_filled(now) & arrays.are_filled(before)
            same[rows, place] = are_same(now, before, np.full(len(rows), column.is_textual))
    textual = np.array([column.is_textual for column in columns], dtype=bool)
    return Agreement(same & compared, compared, textual, bool(table.label and len(ids)))


def _share_most_rows(connection: Connection, graph_id: int, source: int, table: EntityTable) -> bool:
    """Whether over half of the shorter one's rows are in both, where they have no key."""
    columns = _columns(connection, graph_id, table, None)
    in_file = np.zeros(len(table.spool), dtype=np.uint64)
    for field, values, is_textual in columns:
        in_file += hash_cells(np.full(len(values), field), values, np.full(len(values), is_textual))
    layout = Layout(frozenset(column.field for column in columns), frozenset())
    textual = [column.field for column in columns if column.is_textual]
    rows = sources.rows(connection, graph_id, source)
    stored = hash_supplied_rows(connection, graph_id, source, rows, layout, textual)
    return bool(2 * (pair_equal_rows(in_file, stored) >= 0).sum() > min(len(in_file), len(stored)))


class _FieldValues(NamedTuple):
    field: int
    values: pa.RecordBatch
    is_textual: bool


def _columns(
    connection: Connection, graph_id: int, table: EntityTable, wanted: np.ndarray | None
) -> list[_FieldValues]:
    """The wanted rows' label, and then each attribute that the graph has."""
    batches = list(table.batches(wanted))
    if not batches:
        return []
    stored = attributes.since(connection, graph_id, 0)
    columns = []
    if table.label:
        columns.append(_FieldValues(blocks.LABEL, pa.concat_batches([batch.labels for batch in batches]), True))
    for column in table.attributes():
        if column.name in stored:
            values = pa.concat_batches([batch.attributes[column.name] for batch in batches])
            columns.append(
                _FieldValues(stored[column.name].field, values, column.spelling.kind in ("category", "text"))
            )
    return columns
