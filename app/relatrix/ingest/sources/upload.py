"""Opening an upload: unpacking it, decoding it and telling its format."""

import gzip
import re
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import AnyStr, BinaryIO, cast

from relatrix.ingest.collector import Collector
from relatrix.ingest.problems import bad_option, shown, too_large, unreadable
from relatrix.ingest.sources import text

WORKBOOKS = ("xlsx", "xls", "ods")
TABULAR = ("csv", "tsv", "json", "jsonl", "parquet", *WORKBOOKS)

# Each format, with the other endings and names that it goes by.
_ALIASES = {
    "csv": ["psv"],
    "tsv": ["tab", "kgtk"],
    "sif": [],
    "json": ["cyjs"],
    "jsonl": ["ndjson", "jsonlines"],
    "xlsx": ["xlsm", "excel"],
    "xls": [],
    "ods": [],
    "parquet": ["pq"],
    "graphml": [],
    "gml": [],
    "obo": [],
    "nt": ["ntriples", "n-triples"],
    "nq": ["nquads", "n-quads"],
    "ttl": ["turtle", "n3"],
    "trig": [],
    "rdfxml": ["rdf", "owl", "xml", "rdfs", "rdf/xml", "rdf-xml"],
    "jsonld": ["json-ld"],
    "sqlite": ["sqlite3"],
}
_FORMATS = {alias: name for name, aliases in _ALIASES.items() for alias in (name, *aliases)}
# How the files of each format start.
_BINARY = {
    "ods": rb"(?s)PK\x03\x04.{26}mimetype.{0,99}opendocument\.spreadsheet",
    "xlsx": rb"PK\x03\x04",
    "xls": rb"\xd0\xcf\x11\xe0",
    "parquet": rb"PAR1\x15",
    "sqlite": rb"SQLite format 3\0",
}
# How files that cannot be read start, by what to tell the user.
_UNSUPPORTED = {
    "packed, but not by gzip alone. Unpack it": rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|\x1f\x8b",
    "a tar archive. Unpack it and import each file": rb"(?s:.{257})ustar[\0 ]",
    "a document or a picture. Export the facts as CSV": rb"%PDF-|\x89PNG|\xff\xd8\xff",
}
_NODE = r"(?:<[^<>\s]*>|_:\S+)"
# How the files of each text format start, after any comments.
_SIGNATURES = {
    "graphml": r"(?s)(?:<[?!].*)?<graphml\b",
    "rdfxml": r"<\?xml|<!DOCTYPE|<!--|<html|<[\w:]+\s+xmlns",
    "ttl": r"@prefix\s|@base\s|(?i:PREFIX\s+\S*:\s*<|BASE\s+<)",
    "nt": rf"{_NODE}[ \t]*<[^<>\s]*>[ \t]*(?:{_NODE}[ \t]*+|\"[^\r\n]*)\.[ \t]*+(?:[\r\n]|$)",
    "json": r'\{\s*"[^"\r\n]*"\s*:|\[\s*(?:\{\s*"|\[\s*["\d]|"[^"\r\n]*"\s*,)|(?:\[\s*\]|\{\s*\})\s*$',
    "gml": r"(?:(?:Creator|Version)\s[^\r\n]*+\s++)*graph\s*\[",
    "obo": r"format-version:|\[Term\]\s",
}
_SIGNATURE_CHARACTERS = 4_096
_LEADING_COMMENTS = re.compile(r"(?:\s*+#[^\r\n]*+)*+\s*+")
_JSON_LD = re.compile(r'"@(?:context|graph)"\s*:|^\s*\[\s*\{\s*"@(?:id|type)"')
# In other formats an empty file is what a failed export leaves.
_MAY_BE_EMPTY = ("nt", "nq", "ttl", "trig", "jsonl")


@dataclass(frozen=True)
class Upload:
    """A file that is ready to be parsed."""

    file: BinaryIO  # unpacked and, if it is text, in UTF-8
    format: str
    gzip: bool
    encoding: str | None
    max_bytes: int  # of anything that is unpacked from it
    scratch: Callable[[], BinaryIO]  # gives an empty temporary file, which lasts as long as the upload


@contextmanager
def open_upload(file: BinaryIO, collector: Collector, max_bytes: int) -> Iterator[Upload]:
    """The file unpacked and decoded, with its format. Its temporary files last until the context ends.

    Refuses a file of no known format, or one that unpacks to over `max_bytes`.
    """
    stated_format = _stated_format(collector.options.format)
    with ExitStack() as cleanup:

        def scratch() -> BinaryIO:
            return cast(BinaryIO, cleanup.enter_context(tempfile.TemporaryFile()))

        is_gzip = text.first_block(file).startswith(b"\x1f\x8b")
        if is_gzip:
            file = _gunzip(file, scratch(), max_bytes)
        head = text.first_block(file)
        if description := _first_match(_UNSUPPORTED, head):
            raise unreadable(f"the file is {description}.", code="unsupported_format")
        if binary_format := _first_match(_BINARY, head):
            yield Upload(file, binary_format, is_gzip, None, max_bytes, scratch)
            return

        decoded = scratch()
        encoding = text.decode(file, decoded, collector)
        text_format = stated_format or _text_format(collector.options.filename or "", decoded)
        if text_format not in _MAY_BE_EMPTY and all(block.isspace() for block in text.blocks(decoded)):
            raise unreadable("the file is empty. Send its content as the request's body, or as the form field `file`.")
        if text_format in _BINARY:
            raise unreadable(f"the file is text and not {text_format}. Pass its real format, such as format=csv.")
        yield Upload(decoded, text_format, is_gzip, encoding, max_bytes, scratch)


def _stated_format(option: str | None) -> str | None:
    if not option:
        return None
    name = _FORMATS.get(option.lower().removesuffix(".gz").lstrip("."))
    if name is None:
        raise bad_option(f"There is no format {shown(option)}. Choose from {', '.join(_ALIASES)}.")
    return name


def _first_match(patterns: dict[str, AnyStr], head: AnyStr) -> str | None:
    return next((name for name, pattern in patterns.items() if re.match(pattern, head)), None)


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


def _text_format(filename: str, file: BinaryIO) -> str:
    """The format by the name's ending. The content decides where endings are used loosely, as .txt and .owl are."""
    head = text.first_block(file).decode(errors="ignore")
    ending = filename.strip().lower().removesuffix(".gz").rpartition(".")[2]
    name = _FORMATS.get(ending)
    if name in (None, "csv", "tsv", "rdfxml", *_BINARY):
        start = _LEADING_COMMENTS.sub("", head, count=1)[:_SIGNATURE_CHARACTERS]
        name = _first_match(_SIGNATURES, start) or name
        if name in (None, "xls"):  # many programs give separated text the ending .xls
            name = "tsv" if "\t" in start else "csv"
    return "jsonld" if name == "json" and _JSON_LD.search(head) else str(name)
