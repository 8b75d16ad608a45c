"""Opening an upload: unpacking it, decoding it and telling its format."""

import gzip
import re
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import BinaryIO, cast

from relatrix.ingest.collector import Collector
from relatrix.ingest.problems import bad_option, shown, too_large, unreadable
from relatrix.ingest.sources import text

WORKBOOKS = ("xlsx", "xls", "ods")
TABULAR = ("csv", "tsv", "json", "jsonl", "parquet", *WORKBOOKS)

# Each format, then the other endings and names that it goes by.
_NAMES = (
    "csv psv, tsv tab kgtk, sif, json cyjs, jsonl ndjson jsonlines, xlsx xlsm excel, xls, ods, parquet pq, graphml,"
    "gml, obo, nt ntriples n-triples, nq nquads n-quads, ttl turtle n3, trig, rdfxml rdf owl xml rdfs rdf/xml rdf-xml,"
    "jsonld json-ld, sqlite sqlite3"
)
_FORMATS = {alias: names.split()[0] for names in _NAMES.split(",") for alias in names.split()}
_BINARY = {
    "ods": rb"(?s)PK\x03\x04.{26}mimetype.{0,99}opendocument\.spreadsheet",
    "xlsx": rb"PK\x03\x04",
    "xls": rb"\xd0\xcf\x11\xe0",
    "parquet": rb"PAR1\x15",
    "sqlite": rb"SQLite format 3\0",
}
_UNSUPPORTED = {
    "packed, but not by gzip alone. Unpack it": rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|\x1f\x8b",
    "a tar archive. Unpack it and import each file": rb"(?s:.{257})ustar[\0 ]",
    "a document or a picture. Export the facts as CSV": rb"%PDF-|\x89PNG|\xff\xd8\xff",
}
_NODE = r"(?:<[^<>\s]*>|_:\S+)"
_SIGNATURES = {
    "graphml": r"(?s)(?:<[?!].*)?<graphml\b",
    "rdfxml": r"<\?xml|<!DOCTYPE|<!--|<html|<[\w:]+\s+xmlns",
    "ttl": r"@prefix\s|@base\s|(?i:PREFIX\s+\S*:\s*<|BASE\s+<)",
    "nt": rf"{_NODE}[ \t]*<[^<>\s]*>[ \t]*(?:{_NODE}[ \t]*+|\"[^\r\n]*)\.[ \t]*+(?:[\r\n]|$)",
    "json": r'\{\s*"[^"\r\n]*"\s*:|\[\s*(?:\{\s*"|\[\s*["\d]|"[^"\r\n]*"\s*,)|(?:\[\s*\]|\{\s*\})\s*$',
    "gml": r"(?:(?:Creator|Version)\s[^\r\n]*+\s++)*graph\s*\[",
    "obo": r"format-version:|\[Term\]\s",
}
_JSON_LD = re.compile(r'"@(?:context|graph)"\s*:|^\s*\[\s*\{\s*"@(?:id|type)"')
# In other formats an empty file is what a failed export leaves.
_MAY_BE_EMPTY = ("nt", "nq", "ttl", "trig", "jsonl")


@dataclass(frozen=True)
class Upload:
    file: BinaryIO  # unpacked and, if it is text, in UTF-8
    format: str
    gzip: bool
    encoding: str | None
    max_bytes: int  # of anything that is unpacked from it
    scratch: Callable[[], BinaryIO]  # gives an empty temporary file, which lasts as long as the upload


@contextmanager
def open_upload(file: BinaryIO, collector: Collector, max_bytes: int) -> Iterator[Upload]:
    options = collector.options
    stated = options.format and _FORMATS.get(options.format.lower().removesuffix(".gz").lstrip("."))
    if options.format and not stated:
        choices = ", ".join(dict.fromkeys(_FORMATS.values()))
        raise bad_option(f"There is no format {shown(options.format)}. Choose from {choices}.")
    with ExitStack() as cleanup:

        def scratch() -> BinaryIO:
            return cast(BinaryIO, cleanup.enter_context(tempfile.TemporaryFile()))

        if packed := text.first_block(file).startswith(b"\x1f\x8b"):
            file = _gunzip(file, scratch(), max_bytes)
        head = text.first_block(file)
        if what := next((what for what, signature in _UNSUPPORTED.items() if re.match(signature, head)), None):
            raise unreadable(f"the file is {what}.", code="unsupported_format")
        if binary := next((name for name, signature in _BINARY.items() if re.match(signature, head)), None):
            yield Upload(file, binary, packed, None, max_bytes, scratch)
            return
        encoding = text.decode(file, file := scratch(), collector)
        name = stated or _text_format(options.filename or "", text.first_block(file).decode(errors="ignore"))
        if name not in _MAY_BE_EMPTY and all(block.isspace() for block in text.blocks(file)):
            raise unreadable("the file is empty. Send its content as the request's body, or as the form field `file`.")
        if name in _BINARY:
            raise unreadable(f"the file is text and not {name}. Pass its real format, such as format=csv.")
        yield Upload(file, name, packed, encoding, max_bytes, scratch)


def _gunzip(file: BinaryIO, target: BinaryIO, max_bytes: int) -> BinaryIO:
    file.seek(0)
    try:
        for block in text.blocks(cast(BinaryIO, gzip.GzipFile(fileobj=file, mode="rb"))):
            if target.tell() + len(block) > max_bytes:
                raise too_large(max_bytes)
            target.write(block)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise unreadable(f"the gzip file is damaged or cut short ({error}). Upload it again.") from None
    return target


def _text_format(filename: str, head: str) -> str:
    """The format by the name's ending. The content decides where endings are used loosely, as .txt and .owl are."""
    name = _FORMATS.get(filename.strip().lower().removesuffix(".gz").rpartition(".")[2])
    if name in (None, "csv", "tsv", "rdfxml", *_BINARY):
        start = re.sub(r"(?:\s*+#[^\r\n]*+)*+\s*+", "", head, count=1)[:4_096]
        seen = next((name for name, signature in _SIGNATURES.items() if re.match(signature, start)), None)
        name = seen or (None if name == "xls" else name) or ("tsv" if "\t" in start else "csv")
    return "jsonld" if name == "json" and _JSON_LD.search(head) else str(name)
