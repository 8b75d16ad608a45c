"""Unpacking an upload and telling its format."""

import gzip
import re
import zlib
from typing import BinaryIO

from relatrix.formats.problems import bad_option, shown, too_large, unreadable
from relatrix.formats.text import BLOCK_BYTES
from relatrix.schemas.files import ImportOptions

GZIP_MARK = b"\x1f\x8b"
ZIP_MARK = b"PK\x03\x04"

# Each format, with the other endings and names that it goes by.
_ALIASES = {
    "csv": "psv",
    "tsv": "tab kgtk",
    "sif": "",
    "json": "cyjs",
    "jsonl": "ndjson jsonlines",
    "xlsx": "xlsm excel",
    "nt": "ntriples n-triples",
    "nq": "nquads n-quads",
    "ttl": "turtle n3",
    "trig": "",
    "rdfxml": "rdf owl xml rdfs rdf/xml rdf-xml",
    "jsonld": "json-ld",
}
_FORMATS = {alias: name for name, aliases in _ALIASES.items() for alias in (name, *aliases.split())}
_UNSUPPORTED = {
    rb"\xd0\xcf\x11\xe0": "an .xls or password-protected workbook. Save it as .xlsx or CSV",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|\x1f\x8b": "packed, but not by gzip alone. Unpack it",
    rb"(?s:.{257})ustar[\0 ]": "a tar archive. Unpack it and import each file",
    rb"PAR1\x15": "a Parquet file. Save it as CSV",
    rb"%PDF-|\x89PNG|\xff\xd8\xff|SQLite format 3": "a document, picture or database. Export the facts as CSV",
}
_COMMENT_LINES = re.compile(r"(?:\s*+#[^\r\n]*+)*+\s*+")
_SIGNATURE_CHARACTERS = 4_096
_NODE = r"(?:<[^<>\s]*>|_:\S+)"
_SIGNATURES = {
    "rdfxml": r"<\?xml|<!DOCTYPE|<!--|<html|<[\w:]+\s+xmlns",
    "ttl": r"@prefix\s|@base\s|(?i:PREFIX\s+\S*:\s*<|BASE\s+<)",
    "nt": rf"{_NODE}[ \t]*<[^<>\s]*>[ \t]*(?:{_NODE}[ \t]*+|\"[^\r\n]*)\.[ \t]*+(?:[\r\n]|$)",
    "json": r'\{\s*"[^"\r\n]*"\s*:|\[\s*(?:\{\s*"|\[\s*["\d]|"[^"\r\n]*"\s*,)|(?:\[\s*\]|\{\s*\})\s*$',
}


def gunzip(file: BinaryIO, target: BinaryIO, max_bytes: int) -> BinaryIO:
    file.seek(0)
    with gzip.GzipFile(fileobj=file, mode="rb") as packed:
        try:
            while block := packed.read(BLOCK_BYTES):
                if target.tell() + len(block) > max_bytes:
                    raise too_large(max_bytes)
                target.write(block)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise unreadable(f"the gzip file is damaged or cut short ({error}). Upload it again.") from None
    return target


def refuse_unsupported(head: bytes) -> None:
    for signature, what in _UNSUPPORTED.items():
        if re.match(signature, head):
            raise unreadable(f"the file is {what}.", code="unsupported_format")


def stated_format(options: ImportOptions) -> str | None:
    if not options.format:
        return None
    if found := _FORMATS.get(options.format.lower().removesuffix(".gz").lstrip(".")):
        return found
    raise bad_option(f"There is no format {shown(options.format)}. Choose from {', '.join(_ALIASES)}.")


def text_format(filename: str | None, head: str) -> str:
    """The format by the name's ending. The content decides where endings are used loosely, as .txt and .owl are."""
    ending = (filename or "").strip().lower().removesuffix(".gz").rpartition(".")[2]
    named = _FORMATS.get(ending)
    if named not in (None, "csv", "tsv", "rdfxml", "xlsx"):
        return str(named)
    start = _COMMENT_LINES.sub("", head, count=1)[:_SIGNATURE_CHARACTERS]
    seen = next((name for name, signature in _SIGNATURES.items() if re.match(signature, start)), None)
    if seen or named:
        return str(seen or named)
    return "tsv" if "\t" in start else "csv"
