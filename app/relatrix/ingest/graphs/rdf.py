"""RDF in its several syntaxes. The parser has no way to fetch anything.

It runs leniently, or it would refuse legal language tags and drop JSON-LD's bad IRIs without a word.
"""

import hashlib
import re
from collections.abc import Iterator
from typing import Any, BinaryIO
from urllib.parse import quote

import pyoxigraph
from pyoxigraph import Literal, NamedNode, Quad, RdfFormat

from relatrix.ingest.collector import Collector
from relatrix.ingest.edges.mapping import read_statements
from relatrix.ingest.graphs.triples import Triples
from relatrix.ingest.graphs.xml import plain_xml
from relatrix.ingest.problems import bad_option, shown, unreadable
from relatrix.ingest.sources import text
from relatrix.ingest.sources.documents import Document
from relatrix.ingest.sources.upload import Upload
from relatrix.schemas.files import ImportOptions, Reading

SYNTAXES = {
    name: RdfFormat.from_extension(name.removesuffix("xml")) for name in ("nt", "nq", "ttl", "trig", "rdfxml", "jsonld")
}
# The parser recurses without a bound through nested triple terms, and through JSON-LD terms that define one another.
_TRIPLE_TERMS = 1_000
_CONTEXT_LINKS = 300


def read_rdf(upload: Upload, collector: Collector) -> Reading:
    file, format_, base = upload.file, upload.format, _base(collector.options)
    if format_ == "rdfxml":
        file = plain_xml(upload, base)
    elif format_ == "jsonld":
        file = (document := Document(upload)).file
        if document.context_links > _CONTEXT_LINKS:
            raise unreadable(f"over {_CONTEXT_LINKS} terms in @context define other terms. Convert it to N-Triples.")
    elif sum(block.count(b"<<(") for block in text.blocks(file)) > _TRIPLE_TERMS:
        raise unreadable(f"the file has over {_TRIPLE_TERMS:,} RDF 1.2 triple terms, which are no facts. Remove them.")
    # Two files may both say _:b1 and mean different things, but one file means the same each time.
    digest = hashlib.sha256()
    for block in text.blocks(upload.file):
        digest.update(block.translate(None, b" \t\r\n"))
    if format_ == "jsonld":
        quads = _json_ld(file, base, collector)
    else:
        syntax = SYNTAXES[format_]
        quads = _by_line(file, syntax, collector) if format_ in ("nt", "nq") else _whole(file, syntax, base)
    read_statements(Triples(collector, f"_:{digest.hexdigest()[:12]}-").rows(quads), collector)
    if not collector.options.base and format_ != "nt" and any(name.startswith(base) for name in collector.names):
        collector.warn("relative_iris", f"Relative IRIs were resolved against {base}. To choose another, pass `base`.")
    return Reading(format=format_)


def _base(options: ImportOptions) -> str:
    filename = (options.filename or "import").replace("\\", "/").rpartition("/")[2].removesuffix(".gz")
    try:
        return NamedNode(options.base or "file:///" + quote(filename[:100], errors="replace")).value
    except ValueError:
        raise bad_option("`base` should be an absolute IRI, like https://example.org/.") from None


def _json_ld(file: BinaryIO, base: str, collector: Collector) -> Iterator[tuple[int, Quad]]:
    """The lenient parser also gives the keys that @context does not define, and whatever is nested in them."""
    quads, nested = [], False
    for line, quad in _whole(file, RdfFormat.JSON_LD, base):
        if re.match(r"[A-Za-z][\w+.-]*:", key := quad.predicate.value):
            quads.append((line, quad))
        else:
            collector.skip("keys_skipped", f"Keys that @context does not define, such as {shown(key)}, gave no fact.")
            nested |= not isinstance(quad.object, Literal)
    if nested:
        bad = [(line, quad) for line, quad in quads if not _is_valid(quad)]
        quads = [*bad, *_whole(file, RdfFormat.JSON_LD, base, lenient=False)]
    if not quads:
        raise unreadable("the JSON-LD gives no triples. Map its keys to IRIs in @context, or pass format=json.")
    return iter(quads)


def _is_valid(quad: Quad) -> bool:
    try:
        return all(NamedNode(term.value) for term in quad.triple if isinstance(term, NamedNode))
    except ValueError:
        return False


def _by_line(file: BinaryIO, syntax: Any, collector: Collector) -> Iterator[tuple[int, Quad]]:
    """Where each line stands alone, a bad one can be skipped."""
    for number, line in text.numbered_lines(file):
        try:
            quads = list(pyoxigraph.parse(line, syntax, lenient=True))
        except SyntaxError as error:
            collector.bad_row(number, f"the line is not valid {syntax.name} ({_reason(error)})")
            continue
        for quad in quads:
            yield number, quad


def _whole(file: BinaryIO, syntax: Any, base: str, lenient: bool = True) -> Iterator[tuple[int, Quad]]:
    feeder: Any = text.LineFeeder(file)
    try:
        for quad in pyoxigraph.parse(feeder, syntax, base_iri=base, lenient=lenient):
            yield feeder.line, quad
    except (SyntaxError, ValueError, MemoryError) as error:  # MemoryError is the parser's word for a token over 16 MB
        if "LoadDocumentCallback" in str(error):
            cause = "the JSON-LD refers to a remote @context, and an import fetches nothing."
            remedy = "Paste the context into the file, convert the file to N-Triples, or pass format=json."
            raise unreadable(f"{cause} {remedy}", code="remote_context") from None
        cause = f"the file is not valid {syntax.name} ({_reason(error)}). Correct it; this syntax has no rows to skip."
        raise unreadable(cause, getattr(error, "lineno", None) or feeder.line) from None


def _reason(error: Exception) -> str:
    message = str(error.args[0])
    return (message.partition(": ")[2] if message.startswith("Parser error") else message)[:300]
