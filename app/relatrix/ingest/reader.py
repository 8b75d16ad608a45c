"""Reading an uploaded file to its end, before anything is stored."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, compress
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
from relatrix.ingest.tables.reader import read_entities
from relatrix.schemas.common import Notice, Refusal
from relatrix.schemas.entities import AttributeKind
from relatrix.schemas.facts import Fact
from relatrix.schemas.files import TABLE_OPTIONS, ImportOptions, Layout, Reading

_PREVIEW_FACTS = 10
_READERS = {
    **dict.fromkeys(rdf.SYNTAXES, rdf.read_rdf),
    **dict.fromkeys(["json", "jsonl"], node_link.read_json),
    "graphml": networks.read_graphml,
    "gml": networks.read_gml,
    "obo": networks.read_obo,
    "sif": networks.read_sif,
}


class Parsed:
    """A file's facts and entities. `names` holds just the names that the facts use."""

    def __init__(self, collector: Collector, reading: Reading) -> None:
        collector.finish()
        uses = np.zeros(len(collector.names), np.int64)
        for rows in collector.chunks():
            uses += np.bincount(rows[:, :3].ravel(), minlength=len(uses))
        self._collector, self._positions = collector, np.cumsum(uses > 0, dtype=np.int32) - 1
        self.names = names = list(compress(collector.names, uses.tolist()))
        self.declarations, self.entities, self.reading = collector.declarations, chain(*collector.entities), reading
        self.first_types, self.numbered, self.history = collector.first_types, collector.numbered, collector.history
        self.is_empty = not names and not collector.entities and not self.history
        if self.is_empty:
            collector.warn("no_facts", "The file holds no facts, so nothing was stored.")
        check_names(names, uses[uses > 0], collector)
        reading.skipped, reading.bad_rows = collector.skipped, collector.bad_rows
        reading.warnings = collector.warnings()
        reading.entities = reading.entities or collector.nodes
        first = next(self.chunks(), np.empty(0))[:_PREVIEW_FACTS].tolist()
        reading.preview = [Fact(subject=names[s], relation=names[r], object=names[o], holds=h) for s, r, o, h in first]

    def chunks(self) -> Iterator[Rows]:
        """(n, 4) rows in the file's order: subject, relation and object as positions in `names`, then holds."""
        return (np.column_stack([self._positions[rows[:, :3]], rows[:, 3]]) for rows in self._collector.chunks())


@contextmanager
def read_facts(
    file: BinaryIO,
    options: ImportOptions,
    max_bytes: int,
    stored_kinds: Mapping[str, AttributeKind] | None = None,
    on_progress: Callable[[float], None] = lambda _: None,
) -> Iterator[Parsed]:
    """Reads a seekable file, or raises a Refusal. `max_bytes` bounds the size of what is unpacked from it."""
    with (
        Collector(options, stored_kinds) as as_facts,
        Collector(options, stored_kinds) as as_table,
        open_upload(file, as_facts, max_bytes) as upload,
    ):
        size = upload.file.seek(0, os.SEEK_END) or 1
        as_facts.on_batch = as_table.on_batch = lambda: on_progress(upload.file.tell() / size)
        for notice in as_facts.warnings():
            as_table.warn(notice.code, notice.detail)
        with _sampled_if_refused(upload, options, layout.stated_layout(options) or "edges"):
            parsed = _read(upload, as_facts, as_table)
        if options.dry_run and not is_dump(upload):
            parsed.reading.samples = samples(upload, options, parsed.reading.layout)
        parsed.reading.gzip, parsed.reading.encoding = upload.gzip, upload.encoding
        yield parsed


@contextmanager
def _sampled_if_refused(upload: Upload, options: ImportOptions, tried: Layout) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        if options.dry_run and refusal.problem.samples is None:
            refusal.problem.samples = samples(upload, options, tried) or None
        raise


def _read_table(upload: Upload, sources: list[Table], collector: Collector) -> Parsed:
    with _sampled_if_refused(upload, collector.options, "table"):
        return Parsed(collector, read_entities(upload, sources, collector))


def _read(upload: Upload, as_facts: Collector, as_table: Collector) -> Parsed:
    """Unless the options say, a file is facts if it can be read as facts, and a table only if it plainly is one."""
    options, stated = as_facts.options, layout.stated_layout(as_facts.options)
    if is_dump(upload):
        return Parsed(as_facts, read_dump(upload, as_facts))
    if upload.format == "sqlite" and stated != "edges":
        return _read_table(upload, [], as_table)
    if stated == "table":
        if upload.format not in TABULAR:
            raise bad_option(
                f"The file is {upload.format}, and no table. Leave out `layout` and the options of tables."
            )
        return _read_table(upload, tables(upload, as_table), as_table)
    if wrong := layout.given(options, TABLE_OPTIONS):
        raise bad_option(f"`{wrong[0]}` is for layout=table. Leave one of them out.")
    try:
        parsed = Parsed(as_facts, read_edges(upload, as_facts))
    except Refusal as refusal:
        if stated or upload.format not in TABULAR or refusal.problem.code not in ("ambiguous_file", "bad_row"):
            raise
        sources = tables(upload, as_table)
        headless = options.header is None and any(one.keys is None and starts_with_fact(one.sample) for one in sources)
        if layout.is_export(sources, options) if headless else layout.are_plainly_wide(sources, options):
            return _read_table(upload, sources, as_table)
        if refusal.problem.code == "ambiguous_file":
            refusal.problem.detail += (
                " That is for a fact a row (layout=edges). For an entity a row, pass layout=table."
            )
        raise
    if not stated and upload.format in TABULAR and layout.may_be_export(parsed.reading):
        sources = tables(upload, as_table)
        if layout.is_export(sources, options):
            return _read_table(upload, sources, as_table)
    ends = [name for fact in parsed.reading.preview for name in (fact.subject, fact.object)]
    if not stated and parsed.reading.ignored_columns and layout.are_dates(ends):
        detail = "Each row was read as a fact between two dates. If it is an entity, pass layout=table."
        parsed.reading.warnings.append(Notice(code="may_be_table", detail=detail))
    for warning in parsed.reading.warnings:
        warning.detail += " If each row is an entity, pass layout=table." * (warning.code == "no_header" and not stated)
    return parsed


def read_edges(upload: Upload, collector: Collector) -> Reading:
    if upload.format in _READERS:
        return _READERS[upload.format](upload, collector)
    if upload.format not in TABULAR:
        raise unreadable("the file is a database, and no list of facts.", code="unsupported_format")
    found = tables(upload, collector)
    return read_table(found[0] if len(found) == 1 else _choose_sheet(found, collector), upload.format, collector)


def _choose_sheet(sheets: list[Table], collector: Collector) -> Table:
    def promise(sheet: Table) -> float:
        """A known header beats a table, which beats a note. Hidden sheets lose ties."""
        is_table = any(len(filled(row)) >= (2 if collector.options.relation else 3) for _, row in sheet.sample)
        return (is_table if headers.find_header(sheet.sample, collector.options) is None else 2) - sheet.hidden / 2

    if not (sheets := sorted((sheet for sheet in sheets if sheet.sample), key=promise, reverse=True)):
        raise unreadable("the workbook has no sheet with anything in it.")
    if len(best := [sheet.name for sheet in sheets if promise(sheet) == promise(sheets[0])]) > 1:
        raise ambiguous(f"several sheets could hold the facts: {listed(best)}. Pass sheet=NAME.")
    if others := [sheet.name for sheet in sheets[1:]]:
        detail = f"Only the sheet {shown(best[0])} was read. To read one of {listed(others)}, pass sheet=NAME."
        collector.warn("other_sheets", detail)
    return sheets[0]
