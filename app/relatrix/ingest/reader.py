"""Reading an uploaded file to its end, before anything is stored."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, compress
from typing import BinaryIO

import numpy as np

from relatrix.ingest import headers
from relatrix.ingest.collector import Collector, Rows
from relatrix.ingest.edges.mapping import read_table
from relatrix.ingest.edges.suspects import check_names
from relatrix.ingest.graphs import networks, node_link, rdf
from relatrix.ingest.problems import ambiguous, listed, shown, unreadable
from relatrix.ingest.sources.batches import Table, filled
from relatrix.ingest.sources.tables import tables
from relatrix.ingest.sources.upload import TABULAR, Upload, open_upload
from relatrix.schemas.facts import Fact
from relatrix.schemas.files import ImportOptions, Reading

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
        self.is_empty = not names and not collector.entities
        if self.is_empty:
            collector.warn("no_facts", "The file holds no facts, so nothing was stored.")
        check_names(names, uses[uses > 0], collector)
        reading.skipped, reading.bad_rows, reading.warnings = (
            collector.skipped,
            collector.bad_rows,
            collector.warnings(),
        )
        first = next(self.chunks(), np.empty(0))[:_PREVIEW_FACTS].tolist()
        reading.preview = [Fact(subject=names[s], relation=names[r], object=names[o], holds=h) for s, r, o, h in first]

    def chunks(self) -> Iterator[Rows]:
        """(n, 4) rows in the file's order: subject, relation and object as positions in `names`, then holds."""
        return (np.column_stack([self._positions[rows[:, :3]], rows[:, 3]]) for rows in self._collector.chunks())


@contextmanager
def read_facts(file: BinaryIO, options: ImportOptions, max_bytes: int) -> Iterator[Parsed]:
    """Reads a seekable file, or raises a Refusal. `max_bytes` bounds the size of what is unpacked from it."""
    with Collector(options) as collector, open_upload(file, collector, max_bytes) as upload:
        reading = _read(upload, collector)
        reading.gzip, reading.encoding = upload.gzip, upload.encoding
        yield Parsed(collector, reading)


def _read(upload: Upload, collector: Collector) -> Reading:
    return read_edges(upload, collector)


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
