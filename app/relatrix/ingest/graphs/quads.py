"""Parsing RDF into quads with their lines. The parser has no way to fetch anything.

It runs leniently, or it would refuse legal language tags and drop JSON-LD's bad IRIs without a word.
"""

import re
from collections.abc import Iterator
from typing import Any, BinaryIO

import pyoxigraph
from pyoxigraph import Literal, NamedNode, Quad, RdfFormat

from relatrix.ingest.collector import Collector
from relatrix.ingest.escapes import is_iri
from relatrix.ingest.graphs.xml import plain_xml
from relatrix.ingest.problems import shown, unreadable
from relatrix.ingest.sources import text
from relatrix.ingest.sources.documents import Document
from relatrix.ingest.sources.upload import Upload
from relatrix.schemas.common import Refusal

_FORMATS = {"nt": RdfFormat.N_TRIPLES, "nq": RdfFormat.N_QUADS, "ttl": RdfFormat.TURTLE, "trig": RdfFormat.TRIG}
# The parser recurses without a bound through nested triple terms, and through JSON-LD terms that define one another.
_MOST_TRIPLE_TERMS = 1_000
_MOST_CONTEXT_LINKS = 300
# The errors that a lenient parse hides by reading something else: `:a\u0039` as `:au0039`, and the lines after a
# quote that was left open as part of the string.
_HIDDEN_ERRORS = re.compile("allowed to be escaped|Line jumps are not allowed")
_ABSOLUTE = re.compile(r"[A-Za-z][\w+.-]*:")
_REASON_CHARACTERS = 300


def parse_quads(upload: Upload, base: str, collector: Collector) -> Iterator[tuple[int, Quad]]:
    """Each quad with its line. Bad syntax is a bad row where lines stand alone, and otherwise raises a Refusal."""
    if upload.format == "rdfxml":
        return _parse_document(plain_xml(upload, base), RdfFormat.RDF_XML, base)
    if upload.format == "jsonld":
        return _parse_json_ld(Document(upload), base, collector)
    if sum(block.count(b"<<(") for block in text.blocks(upload.file)) > _MOST_TRIPLE_TERMS:
        cause = f"the file has over {_MOST_TRIPLE_TERMS:,} RDF 1.2 triple terms, which are no facts"
        raise unreadable(f"{cause}. Remove them.")
    syntax = _FORMATS[upload.format]
    if upload.format in ("nt", "nq"):
        return _parse_lines(upload.file, syntax, collector)
    _refuse_hidden_errors(upload.file, syntax, base)
    return _parse_document(upload.file, syntax, base)


def _refuse_hidden_errors(file: BinaryIO, syntax: RdfFormat, base: str) -> None:
    """A strict parse, which goes on after each error. All other errors are left to the lenient one."""
    file.seek(0)
    quads = pyoxigraph.parse(file, syntax, base_iri=base)
    while True:
        try:
            for _ in quads:
                pass
            return
        except SyntaxError as error:
            if _HIDDEN_ERRORS.search(str(error)):
                raise _invalid_document(syntax, error, error.lineno) from None
        except (ValueError, MemoryError):
            return


def _parse_json_ld(document: Document, base: str, collector: Collector) -> Iterator[tuple[int, Quad]]:
    """The lenient parser also gives the keys that @context does not define, and whatever is nested in them."""
    if document.context_links > _MOST_CONTEXT_LINKS:
        raise unreadable(f"over {_MOST_CONTEXT_LINKS} terms in @context define other terms. Convert it to N-Triples.")
    quads = []
    has_nodes_in_undefined_keys = False
    for line, quad in _parse_document(document.file, RdfFormat.JSON_LD, base):
        key = quad.predicate.value
        if _ABSOLUTE.match(key):
            quads.append((line, quad))
            continue
        collector.skip("keys_skipped", f"Keys that @context does not define, such as {shown(key)}, gave no fact.")
        if not isinstance(quad.object, Literal):
            has_nodes_in_undefined_keys = True
    if has_nodes_in_undefined_keys:  # a strict parse leaves those out, and the bad IRIs too, which must be reported
        invalid = [(line, quad) for line, quad in quads if not _has_valid_iris(quad)]
        quads = [*invalid, *_parse_document(document.file, RdfFormat.JSON_LD, base, lenient=False)]
    if not quads:
        raise unreadable("the JSON-LD gives no triples. Map its keys to IRIs in @context, or pass format=json.")
    return iter(quads)


def _has_valid_iris(quad: Quad) -> bool:
    return all(is_iri(term.value) for term in quad.triple if isinstance(term, NamedNode))


def _parse_lines(file: BinaryIO, syntax: RdfFormat, collector: Collector) -> Iterator[tuple[int, Quad]]:
    for number, line in text.numbered_lines(file):
        try:
            quads = list(pyoxigraph.parse(line, syntax, lenient=True))
        except SyntaxError as error:
            collector.bad_row(number, f"the line is not valid {syntax.name} ({_reason(error)})")
            continue
        for quad in quads:
            yield number, quad


def _parse_document(file: BinaryIO, syntax: RdfFormat, base: str, lenient: bool = True) -> Iterator[tuple[int, Quad]]:
    feeder: Any = text.LineFeeder(file)
    try:
        for quad in pyoxigraph.parse(feeder, syntax, base_iri=base, lenient=lenient):
            yield feeder.line, quad
    except (SyntaxError, ValueError, MemoryError) as error:  # MemoryError is the parser's word for a token over 16 MB
        if "LoadDocumentCallback" in str(error):
            cause = "the JSON-LD refers to a remote @context, and an import fetches nothing."
            remedy = "Paste the context into the file, convert the file to N-Triples, or pass format=json."
            raise unreadable(f"{cause} {remedy}", code="remote_context") from None
        raise _invalid_document(syntax, error, getattr(error, "lineno", None) or feeder.line) from None


def _invalid_document(syntax: RdfFormat, error: Exception, line: int | None) -> Refusal:
    cause = f"the file is not valid {syntax.name} ({_reason(error)}). Correct it; this syntax has no rows to skip."
    return unreadable(cause, line)


def _reason(error: Exception) -> str:
    """The parser's message, without its position."""
    message = str(error.args[0])
    if message.startswith("Parser error"):
        message = message.partition(": ")[2]
    return message[:_REASON_CHARACTERS]
