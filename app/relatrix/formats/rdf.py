"""RDF in its several syntaxes. The parser has no way to fetch anything."""

import secrets
from collections import Counter
from collections.abc import Iterator
from typing import Any, BinaryIO
from urllib.parse import quote

import pyoxigraph
from pyoxigraph import BlankNode, Literal, NamedNode, Quad, RdfFormat

from relatrix.formats import escapes, json_syntax, text, vocabulary
from relatrix.formats.collector import Collector, name_fault
from relatrix.formats.problems import bad_option, shown, unreadable
from relatrix.formats.rdf_xml import plain_xml
from relatrix.schemas.facts import Declaration
from relatrix.schemas.files import Reading

SYNTAXES = {
    "nt": RdfFormat.N_TRIPLES,
    "nq": RdfFormat.N_QUADS,
    "ttl": RdfFormat.TURTLE,
    "trig": RdfFormat.TRIG,
    "rdfxml": RdfFormat.RDF_XML,
    "jsonld": RdfFormat.JSON_LD,
}
# RDF 1.2's triple terms are no facts, and the parser recurses into nested ones without a bound of its own.
_TRIPLE_TERMS = 1_000
# It also recurses through JSON-LD terms that are defined by one another.
_CONTEXT_LINKS = 300
_REASON_CHARACTERS = 300
_REMEMBERED_LITERALS = 100_000


def read_rdf(file: BinaryIO, format_: str, collector: Collector, scratch: text.Scratch, max_bytes: int) -> Reading:
    if format_ == "rdfxml":
        file = plain_xml(file, scratch(), max_bytes)
    elif format_ == "jsonld":
        file = json_syntax.mended(file, scratch())
        if json_syntax.survey(file).context_links > _CONTEXT_LINKS:
            raise unreadable(f"over {_CONTEXT_LINKS} terms in @context define other terms. Convert it to N-Triples.")
    elif sum(block.count(b"<<(") for block in text.blocks(file)) > _TRIPLE_TERMS:
        raise unreadable(f"the file has over {_TRIPLE_TERMS:,} RDF 1.2 triple terms, which are no facts. Remove them.")

    base = _base(collector)
    syntax = SYNTAXES[format_]
    quads = _by_line(file, syntax, collector) if format_ in ("nt", "nq") else _whole(file, syntax, base)
    triples = _Triples(collector)
    for line, quad in quads:
        triples.add(line, quad)
    triples.finish()
    if format_ == "jsonld" and not collector.names and not collector.skipped:
        raise unreadable("the JSON-LD gives no triples. Map its keys to IRIs in @context, or pass format=json.")
    if not collector.options.base and format_ != "nt" and any(name.startswith(base) for name in collector.names):
        collector.warn("relative_iris", f"Relative IRIs were resolved against {base}. To choose another, pass `base`.")
    return Reading(format=format_)


def _base(collector: Collector) -> str:
    options = collector.options
    if not options.base:
        filename = (options.filename or "import").replace("\\", "/").rpartition("/")[2].removesuffix(".gz")
        return "file:///" + quote(filename[:100], errors="replace")
    try:
        return NamedNode(options.base).value
    except ValueError:
        raise bad_option(f"base={shown(options.base)} should be an absolute IRI, like https://example.org/.") from None


def _by_line(file: BinaryIO, syntax: RdfFormat, collector: Collector) -> Iterator[tuple[int, Quad]]:
    """Where each line stands alone, a bad one can be skipped."""
    for number, line in text.numbered_lines(file):
        try:
            quads = list(pyoxigraph.parse(line, syntax))
        except SyntaxError as error:
            collector.bad_row(number, f"the line is not valid {syntax.name} ({_reason(error)})")
            continue
        for quad in quads:
            yield number, quad


def _whole(file: BinaryIO, syntax: RdfFormat, base: str) -> Iterator[tuple[int, Quad]]:
    feeder: Any = text.LineFeeder(file)
    try:
        for quad in pyoxigraph.parse(feeder, syntax, base_iri=base):
            yield feeder.line, quad
    except (SyntaxError, ValueError, MemoryError) as error:  # MemoryError is the parser's word for a token over 16 MB
        if "LoadDocumentCallback" in str(error):
            raise unreadable(
                "the JSON-LD refers to a remote @context, and an import fetches nothing. "
                "Paste the context into the file, convert the file to N-Triples, or pass format=json.",
                code="remote_context",
            ) from None
        cause = f"the file is not valid {syntax.name} ({_reason(error)}). Correct it; this syntax has no rows to skip."
        raise unreadable(cause, getattr(error, "lineno", None) or feeder.line) from None


def _reason(error: Exception) -> str:
    message = str(error.args[0])
    return (message.partition(": ")[2] if message.startswith("Parser error") else message)[:_REASON_CHARACTERS]


class _Triples:
    """Turns triples into facts."""

    def __init__(self, collector: Collector) -> None:
        self._collector = collector
        # Two files may both say _:b1 and mean different things.
        self._blank_prefix = f"_:{secrets.token_hex(6)}-"
        self._skipped: set[int] = set()
        self._denials: dict[str, list[tuple[int, str, str]]] = {}

    def add(self, line: int, quad: Quad) -> None:
        collector = self._collector
        subject, predicate, object_ = quad.subject, quad.predicate.value, quad.object
        if isinstance(object_, Literal):
            if collector.options.literals != "keep":
                return self._skip_literal(quad, "Literals were skipped. To keep them, pass literals=keep.")
            if fault := name_fault(object_.value):
                return self._skip_literal(quad, f"Literals were skipped; the one on line {line} {fault}.")
        elif not isinstance(object_, NamedNode | BlankNode):
            return collector.skip("triple_terms_skipped", "Statements about triples were skipped.")
        names = self._name(subject), escapes.from_iri(predicate), self._name(object_)
        denies = predicate in vocabulary.DENIAL_PARTS or (predicate, names[2]) == (vocabulary.TYPE, vocabulary.DENIAL)
        if denies and isinstance(subject, BlankNode):
            return self._gather_denial(line, *names)
        if predicate == vocabulary.INVERSE_OF and not collector.declarations:
            collector.declarations.append(Declaration(name=predicate, subject_kind="relation", object_kind="relation"))
        return collector.add(line, *names)

    def finish(self) -> None:
        """Negative assertions that lack a part, such as those about literals, stay the plain triples that they are."""
        for node, parts in self._denials.items():
            for line, predicate, object_ in parts:
                self._collector.add(line, node, predicate, object_)

    def _skip_literal(self, quad: Quad, detail: str) -> None:
        """An RDF graph is a set, so a triple that is written twice counts once."""
        if (digest := hash(quad)) not in self._skipped:
            self._collector.skip("literals_skipped", detail)
            if len(self._skipped) < _REMEMBERED_LITERALS:
                self._skipped.add(digest)

    def _gather_denial(self, line: int, node: str, predicate: str, object_: str) -> None:
        parts = self._denials.setdefault(node, [])
        parts.append((line, predicate, object_))
        if len(parts) == len(vocabulary.DENIAL_PARTS) + 1 and max(Counter(part[1] for part in parts).values()) == 1:
            names = {part: name for _, part, name in self._denials.pop(node)}
            subject, relation, target = (names[part] for part in vocabulary.DENIAL_PARTS)
            self._collector.add(line, subject, relation, target, holds=False)

    def _name(self, term: Any) -> str:
        value: str = term.value
        if isinstance(term, NamedNode):
            return escapes.from_iri(value)
        return self._blank_prefix + value if isinstance(term, BlankNode) else value
