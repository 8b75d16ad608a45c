"""Reading an uploaded file to its end, before anything is stored."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import compress
from typing import BinaryIO, cast

import numpy as np

from relatrix.formats import detect, rdf, text
from relatrix.formats.collector import Collector
from relatrix.formats.delimited import read_delimited
from relatrix.formats.json_files import is_json_ld, read_json
from relatrix.formats.problems import listed, unreadable
from relatrix.formats.sif import read_sif
from relatrix.formats.spool import Rows, Spool
from relatrix.formats.suspects import suspect_names
from relatrix.formats.workbook import read_workbook
from relatrix.schemas.facts import Fact
from relatrix.schemas.files import ImportOptions, Reading

PREVIEW_FACTS = 10
# In other formats an empty file is what a failed export leaves.
_MAY_BE_EMPTY = {"nt", "nq", "ttl", "trig", "jsonl"}


class Parsed:
    """A file's facts. `names` holds just the names that they use, and `reading` says how the file was read."""

    def __init__(self, spool: Spool, collector: Collector, reading: Reading) -> None:
        used = np.zeros(len(collector.names), bool)
        kept = 0
        for rows in spool.chunks():
            used[rows[:, :3]] = True
            kept += len(rows)
        if not kept:
            collector.warn("no_facts", "The file holds no facts.")
        self._spool = spool
        self._positions = np.cumsum(used, dtype=np.int32) - 1
        self.names = list(compress(collector.names, used.tolist()))
        self.declarations = collector.declarations
        self.reading = reading
        reading.skipped = collector.skipped + spool.rows - kept
        reading.warnings = [*collector.warnings(), *suspect_names(self.names)]
        reading.preview = self._preview()

    def chunks(self) -> Iterator[Rows]:
        """(n, 4) rows in the file's order: subject, relation and object as positions in `names`, then holds."""
        for rows in self._spool.chunks():
            rows[:, :3] = self._positions[rows[:, :3]]
            yield rows

    def _preview(self) -> list[Fact]:
        names = self.names
        for rows in self.chunks():
            first = rows[:PREVIEW_FACTS].tolist()
            return [Fact(subject=names[s], relation=names[r], object=names[o], holds=h) for s, r, o, h in first]
        return []


@contextmanager
def read_facts(file: BinaryIO, options: ImportOptions, max_bytes: int) -> Iterator[Parsed]:
    """Reads a seekable file, or raises a Refusal. `max_bytes` bounds the size of what is unpacked from it."""
    with ExitStack() as cleanup:

        def scratch() -> BinaryIO:
            return cast(BinaryIO, cleanup.enter_context(tempfile.TemporaryFile()))

        spool = Spool(scratch())
        collector = Collector(spool, options)
        packed = text.first_block(file).startswith(detect.GZIP_MARK)
        reading = _read(detect.gunzip(file, scratch(), max_bytes) if packed else file, collector, scratch, max_bytes)
        reading.gzip = packed
        collector.flush()
        _settle_contradictions(spool, collector)
        parsed = Parsed(spool, collector, reading)
        del collector  # its index of names is large, and the caller is about to build its own
        yield parsed


def _read(file: BinaryIO, collector: Collector, scratch: text.Scratch, max_bytes: int) -> Reading:
    stated = detect.stated_format(collector.options)
    head = text.first_block(file)
    detect.refuse_unsupported(head)
    if head.startswith(detect.ZIP_MARK):
        return read_workbook(file, collector, max_bytes)

    file, encoding = text.as_utf8(file, collector, scratch)
    name = stated or detect.text_format(collector.options.filename, text.first_block(file).decode(errors="ignore"))
    if name not in _MAY_BE_EMPTY and all(block.isspace() for block in text.blocks(file)):
        raise unreadable("the file is empty. Send its content as the request's body, or as the multipart field `file`.")
    if name == "xlsx":
        raise unreadable("the file is text and no xlsx workbook. Pass its real format, such as format=csv.")
    if name == "json" and not stated and is_json_ld(file):
        name = "jsonld"

    if name in rdf.SYNTAXES:
        reading = rdf.read_rdf(file, name, collector, scratch, max_bytes)
    elif name in ("json", "jsonl"):
        reading = read_json(file, name, collector, scratch)
    elif name == "sif":
        reading = read_sif(file, collector)
    else:
        reading = read_delimited(file, name, collector)
    reading.encoding = encoding
    return reading


def _settle_contradictions(spool: Spool, collector: Collector) -> None:
    example = spool.drop_contradictions()
    if example is None:
        return
    statement = listed([collector.names[position] for position in example[:3]])
    cause = f"The file says that ({statement}) is both true and false."
    if collector.options.on_error == "fail":
        remedy = "Remove one of the rows, or pass on_error=skip to leave such statements out."
        raise unreadable(f"{cause} {remedy}", code="contradiction")
    collector.warn("contradiction", f"{cause} Every row of such a statement was skipped.")
