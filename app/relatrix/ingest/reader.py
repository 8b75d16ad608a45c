"""Reading an uploaded file to its end, before anything is stored: as facts, as tables, or as a whole graph."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, compress, islice
from typing import BinaryIO

import numpy as np

from relatrix.ingest import headers
from relatrix.ingest.collector import Collector, Rows
from relatrix.ingest.dump import is_dump, read_dump
from relatrix.ingest.edges.doubts import starts_with_fact
from relatrix.ingest.edges.mapping import read_table
from relatrix.ingest.edges.suspects import check_names
from relatrix.ingest.graphs import networks, node_link, rdf
from relatrix.ingest.problems import ambiguous, bad_option, listed, shown, unreadable
from relatrix.ingest.samples import samples
from relatrix.ingest.sources.batches import Table, filled
from relatrix.ingest.sources.tables import tables
from relatrix.ingest.sources.upload import TABULAR, Upload, open_upload
from relatrix.ingest.tables import layout
from relatrix.ingest.tables.header import find_header
from relatrix.ingest.tables.reader import FileTables, read_entities
from relatrix.ingest.tables.remembered import Recogniser
from relatrix.schemas.common import Notice, Refusal
from relatrix.schemas.entities import AttributeKind
from relatrix.schemas.facts import Fact
from relatrix.schemas.files import TABLE_OPTIONS, ImportOptions, Layout, Reading
from relatrix.schemas.limits import PREVIEW_FACTS

_GRAPH_READERS = {
    **dict.fromkeys(rdf.SYNTAXES, rdf.read_rdf),
    **dict.fromkeys(["json", "jsonl"], node_link.read_json),
    "graphml": networks.read_graphml,
    "gml": networks.read_gml,
    "obo": networks.read_obo,
    "sif": networks.read_sif,
}


class Parsed:
    """A file that has been read: facts and described entities, or else tables. `names` are those that the facts use."""

    def __init__(self, collector: Collector, reading: Reading, found: FileTables | None = None) -> None:
        collector.finish()
        self.reading = reading
        self.found = found or FileTables()
        self.declarations = collector.declarations
        self.entities = chain(*collector.entities)
        self.history = collector.history
        self._collector = collector

        # A name that only skipped rows used is dropped, and the rest are numbered anew.
        uses = np.zeros(len(collector.names), np.int64)
        for rows in collector.chunks():
            uses += np.bincount(rows[:, :3].ravel(), minlength=len(uses))
        self._positions = np.cumsum(uses > 0, dtype=np.int32) - 1
        self.names = list(compress(collector.names, uses.tolist()))
        linked = self.found.linked_names
        check_names([*self.names, *linked], np.append(uses[uses > 0], list(linked.values())), collector)

        has_tables = any(len(table.spool) or table.remembered for table in self.found.tables)
        self.is_empty = not (self.names or collector.entities or self.history or has_tables or linked)
        if self.is_empty:
            collector.warn("no_facts", "The file holds no facts, so nothing was stored.")
        reading.skipped = collector.skipped
        reading.bad_rows = collector.bad_rows
        reading.strays = collector.strays
        reading.warnings = collector.warnings()
        reading.entities = reading.entities or collector.nodes
        reading.preview = reading.preview or list(islice(self._facts(), PREVIEW_FACTS))

    def chunks(self) -> Iterator[Rows]:
        """(n, 4) rows in the file's order: subject, relation and object as positions in `names`, then holds."""
        return (np.column_stack([self._positions[rows[:, :3]], rows[:, 3]]) for rows in self._collector.chunks())

    def _facts(self) -> Iterator[Fact]:
        for *positions, holds in chain.from_iterable(self.chunks()):
            subject, relation, target = (self.names[position] for position in positions)
            yield Fact(subject=subject, relation=relation, object=target, holds=bool(holds))


@contextmanager
def read_facts(
    file: BinaryIO,
    options: ImportOptions,
    max_bytes: int,
    stored_kinds: Mapping[str, AttributeKind] | None = None,
    on_progress: Callable[[float], None] = lambda _: None,
    recogniser: Recogniser | None = None,
) -> Iterator[Parsed]:
    """Reads a seekable file, or raises a Refusal. `max_bytes` bounds the size of what is unpacked from it.

    `stored_kinds` and `recogniser` say what the graph has already.
    """
    with (
        Collector(options, stored_kinds) as as_facts,
        Collector(options, stored_kinds) as as_table,
        open_upload(file, as_facts, max_bytes) as upload,
    ):
        size = upload.file.seek(0, os.SEEK_END) or 1
        for collector in (as_facts, as_table):
            collector.on_batch = lambda: on_progress(upload.file.tell() / size)
        for notice in as_facts.warnings():
            as_table.warn(notice.code, notice.detail)
        with _sampled_if_refused(upload, options, layout.stated_layout(options) or "edges"):
            parsed = _FileReader(upload, as_facts, as_table, recogniser or Recogniser()).read()
        if options.dry_run and not is_dump(upload):
            parsed.reading.samples = samples(upload, options, parsed.reading.layout)
        parsed.reading.gzip = upload.gzip
        parsed.reading.encoding = upload.encoding
        yield parsed


@contextmanager
def _sampled_if_refused(upload: Upload, options: ImportOptions, tried: Layout) -> Iterator[None]:
    """Gives a dry run's refusal the file's first rows, so that a person can choose the options."""
    try:
        yield
    except Refusal as refusal:
        if options.dry_run and refusal.problem.samples is None:
            refusal.problem.samples = samples(upload, options, tried) or None
        raise


class _FileReader:
    """Chooses the layout. Each has its own collector, so that a failed try leaves no warnings behind."""

    def __init__(self, upload: Upload, as_facts: Collector, as_table: Collector, recogniser: Recogniser) -> None:
        self._upload = upload
        self._options = as_facts.options
        self._as_facts = as_facts
        self._as_table = as_table
        self._recogniser = recogniser

    def read(self) -> Parsed:
        """The file in the layout that the options state, or else in the one that it shows."""
        upload = self._upload
        stated = layout.stated_layout(self._options)
        if is_dump(upload):
            return Parsed(self._as_facts, read_dump(upload, self._as_facts))
        if upload.format == "sqlite" and stated != "edges":
            return self._read_tables([])
        if stated == "table" and upload.format not in TABULAR:
            remedy = "Leave out `layout` and the options of tables"
            raise bad_option(f"The file is {upload.format}, and no table. {remedy}.")
        if stated == "table":
            return self._read_tables(self._sheets())
        if wrong := layout.given(self._options, TABLE_OPTIONS):
            raise bad_option(f"`{wrong[0]}` is for layout=table. Leave one of them out.")
        if stated or upload.format not in TABULAR:
            return self._read_facts()
        return self._read_either()

    def _read_either(self) -> Parsed:
        """A file is facts if it can be read as facts, and a table only if it plainly is one or the graph has it."""
        if self._is_stored_table():
            return self._read_tables(self._sheets())
        try:
            parsed = self._read_facts()
        except Refusal as refusal:
            if refusal.problem.code not in ("ambiguous_file", "bad_row"):
                raise
            sheets = self._sheets()
            if self._is_plainly_table(sheets):
                return self._read_tables(sheets)
            if refusal.problem.code == "ambiguous_file":
                remedy = "That is for a fact a row (layout=edges). For an entity a row, pass layout=table."
                refusal.problem.detail += f" {remedy}"
            raise
        if layout.may_be_export(parsed.reading):
            sheets = self._sheets()
            if layout.is_export(sheets, self._options):
                return self._read_tables(sheets)
        _suggest_table(parsed.reading)
        return parsed

    def _sheets(self) -> list[Table]:
        return tables(self._upload, self._as_table)

    def _is_stored_table(self) -> bool:
        if not self._recogniser.definitions:
            return False
        try:
            found = [find_header(sheet, self._options) for sheet in self._sheets()]
        except Refusal:  # such as JSON that holds a graph
            return False
        return any(header and self._recogniser.has_table_with(header.cells) for header in found)

    def _is_plainly_table(self, sheets: list[Table]) -> bool:
        may_lack_header = self._options.header is None
        if may_lack_header and any(sheet.keys is None and starts_with_fact(sheet.sample) for sheet in sheets):
            return layout.is_export(sheets, self._options)
        return layout.are_plainly_wide(sheets, self._options)

    def _read_tables(self, sheets: list[Table]) -> Parsed:
        with _sampled_if_refused(self._upload, self._options, "table"):
            found, reading = read_entities(self._upload, sheets, self._as_table, self._recogniser)
            return Parsed(self._as_table, reading, found)

    def _read_facts(self) -> Parsed:
        return Parsed(self._as_facts, read_edges(self._upload, self._as_facts))


def _suggest_table(reading: Reading) -> None:
    """Adds the hint `layout=table` to the warnings of a file of facts that may be a table all the same."""
    ends = [name for fact in reading.preview for name in (fact.subject, fact.object)]
    if reading.ignored_columns and layout.are_dates(ends):
        detail = "Each row was read as a fact between two dates. If it is an entity, pass layout=table."
        reading.warnings.append(Notice(code="may_be_table", detail=detail))
    for warning in reading.warnings:
        if warning.code == "no_header":
            warning.detail += " If each row is an entity, pass layout=table."


def read_edges(upload: Upload, collector: Collector) -> Reading:
    """Gives the collector the facts of a graph file, or of a table with a fact a row."""
    if upload.format in _GRAPH_READERS:
        return _GRAPH_READERS[upload.format](upload, collector)
    if upload.format not in TABULAR:
        raise unreadable("the file is a database, and no list of facts.", code="unsupported_format")
    found = tables(upload, collector)
    sheet = found[0] if len(found) == 1 else _choose_sheet(found, collector)
    return read_table(sheet, upload.format, collector)


def _choose_sheet(sheets: list[Table], collector: Collector) -> Table:
    """The one sheet of a workbook that holds its facts."""

    def rank(sheet: Table) -> tuple[bool, bool, bool]:
        """A known header beats a table, which beats a note. Hidden sheets lose ties."""
        has_header = headers.find_header(sheet.sample, collector.options) is not None
        fact_width = 2 if collector.options.relation else 3
        is_table = has_header or any(len(filled(row)) >= fact_width for _, row in sheet.sample)
        return has_header, is_table, not sheet.hidden

    sheets = sorted((sheet for sheet in sheets if sheet.sample), key=rank, reverse=True)
    if not sheets:
        raise unreadable("the workbook has no sheet with anything in it.")
    best = [sheet.name for sheet in sheets if rank(sheet) == rank(sheets[0])]
    if len(best) > 1:
        raise ambiguous(f"several sheets could hold the facts: {listed(best)}. Pass sheet=NAME.")
    if others := [sheet.name for sheet in sheets[1:]]:
        detail = f"Only the sheet {shown(best[0])} was read. To read one of {listed(others)}, pass sheet=NAME."
        collector.warn("other_sheets", detail)
    return sheets[0]
