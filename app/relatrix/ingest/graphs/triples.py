"""What RDF's triples mean here: facts, false statements, labels and attributes."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from pyoxigraph import BlankNode, Literal, NamedNode, Quad

from relatrix.ingest.collector import Collector, name_fault
from relatrix.ingest.escapes import DENIAL, DENIAL_PARTS, OWL, RDF, from_iri
from relatrix.ingest.graphs.nodes import LABEL, Nodes
from relatrix.ingest.problems import shown
from relatrix.ingest.sources.batches import Row
from relatrix.schemas.entities import Value
from relatrix.schemas.facts import Declaration
from relatrix.schemas.names import clean_name

_RDFS, _TYPE, _INVERSE = "http://www.w3.org/2000/01/rdf-schema#", RDF + "type", OWL + "inverseOf"
_LABELS = ["http://www.w3.org/2004/02/skos/core#prefLabel", _RDFS + "label", "http://xmlns.com/foaf/0.1/name"]
_LABELS += ["http://schema.org/name", "https://schema.org/name", "http://purl.org/dc/terms/title"]
_NUMERIC = re.compile(
    r"http://www.w3.org/2001/XMLSchema#(\w*([Ii]nt(eger)?|[Ll]ong|[Ss]hort|[Bb]yte)|decimal|double|float|gYear)"
)
_RESTRICTION_PARTS = (OWL + "onProperty", OWL + "someValuesFrom", OWL + "hasValue")
_REMEMBERED_LITERALS = 100_000


class Triples:
    def __init__(self, collector: Collector, blank_prefix: str) -> None:
        self._collector, self._blank_prefix = collector, blank_prefix
        self._nodes = Nodes(collector)
        self._iri = cache(self._checked)
        self._blanks: dict[str, str] = {}
        self._literals: set[int] = set()
        self._flatten = collector.options.restrictions == "flatten"
        # Blank nodes that may stand for one statement: their predicates and objects, with their lines.
        self._parts: dict[str, dict[tuple[str, str], int]] = defaultdict(dict)
        self._used: set[str] = set()
        self._relations: set[str] = set()
        self._subclasses: list[tuple[int, Row]] = []

    def rows(self, quads: Iterable[tuple[int, Quad]]) -> Iterator[tuple[int, Row]]:
        for line, quad in quads:
            try:
                row = self._row(line, quad.subject, quad.predicate, quad.object)
            except ValueError as error:
                self._collector.bad_row(line, str(error))
                continue
            if row:
                self._relations.add(row[1])
                if row[1] == _INVERSE:
                    self._relations.update(row)
                yield line, row
        yield from self._gathered()
        if _INVERSE in self._relations:
            declaration = Declaration(name=_INVERSE, subject_kind="relation", object_kind="relation")
            self._collector.declarations.append(declaration)
        self._nodes.finish(but=self._relations)

    def _row(self, line: int, subject: Any, predicate: NamedNode, object_: Any) -> Row | None:
        if type(subject) is type(object_) is NamedNode:
            return [self._iri(subject.value), self._iri(predicate.value), self._iri(object_.value)]
        name, relation = self._name(subject), self._name(predicate)
        if isinstance(object_, (NamedNode, BlankNode)):
            row = [name, relation, self._name(object_)]
        elif not isinstance(object_, Literal):
            self._collector.skip("triple_terms_skipped", "Statements about triples were skipped.")
            return None
        elif self._literal(line, name, relation, object_):
            row = [name, relation, object_.value]
        else:
            return None
        if self._flatten and relation == _RDFS + "subClassOf" and isinstance(object_, BlankNode):
            self._subclasses.append((line, row))
            return None
        return self._gather(line, row) if isinstance(subject, BlankNode) else row

    def _gather(self, line: int, row: Row) -> Row | None:
        name, relation, target = row
        restricts = relation in _RESTRICTION_PARTS or (relation, target) == (_TYPE, OWL + "Restriction")
        if restricts and not self._flatten:
            detail = "OWL restrictions gave facts about blank nodes. For one link each, pass restrictions=flatten."
            self._collector.warn("restrictions", detail)
        if not (relation in DENIAL_PARTS or (relation, target) == (_TYPE, DENIAL) or (restricts and self._flatten)):
            return row
        parts = self._parts[name]
        parts.setdefault((relation, target), line)
        if name in self._used or len(parts) != 4 or {part for part, _ in parts} != {_TYPE, *DENIAL_PARTS}:
            return None
        self._used.add(name)
        return [*map(dict(list(parts)).__getitem__, DENIAL_PARTS), "false"]

    def _gathered(self) -> Iterator[tuple[int, Row]]:
        """A node that lacks a part, such as a denial about a literal, stays the plain triples that it is."""
        for line, (subclass, relation, node) in self._subclasses:
            parts = dict(list(self._parts[node]))
            link, some, value = map(parts.get, _RESTRICTION_PARTS)
            if link and (target := some or value):
                self._used.add(node)
                relation, node = link, target
            self._relations.add(relation)
            yield line, [subclass, relation, node]
        for node, triples in self._parts.items():
            if node in self._used and len(triples) > 1 + len(DENIAL_PARTS):
                self._collector.bad_row(max(triples.values()), "a negative assertion has two values for one part")
            elif node not in self._used:
                yield from ((line, [node, *rest]) for rest, line in triples.items())

    def _literal(self, line: int, name: str, relation: str, literal: Literal) -> bool:
        """Whether it is to be a name. If not, it is counted and may become a label or an attribute."""
        options, datatype = self._collector.options, self._iri(literal.datatype.value)
        if options.literals == "keep" and not name_fault(literal.value):
            return True
        if (digest := hash((name, relation, literal))) in self._literals:  # a graph is a set
            return False
        if len(self._literals) < _REMEMBERED_LITERALS:
            self._literals.add(digest)
        if options.literals == "keep":
            detail = f"Literals were skipped; the one on line {line} {name_fault(literal.value)}."
        else:
            fate = "became labels and attributes, not facts" if options.attributes else "were skipped"
            detail = f"Literals {fate}. To make names of them, pass literals=keep."
            foreign = (literal.language or "en").partition("-")[0].lower() != "en"
            if relation in _LABELS:
                self._nodes.put(name, LABEL, literal.value, foreign * len(_LABELS) + _LABELS.index(relation))
            else:
                self._nodes.put(name, relation, _value(literal.value, datatype), foreign)
        self._collector.skip("literals_skipped", detail)
        return False

    def _name(self, term: Any) -> str:
        if type(term) is NamedNode:
            return self._iri(term.value)
        # The parser draws the labels of anonymous nodes at random.
        return self._blanks.setdefault(term.value, f"{self._blank_prefix}{len(self._blanks)}")

    def _checked(self, iri: str) -> str:
        try:
            name = from_iri(NamedNode(iri).value)
        except ValueError as error:
            raise ValueError(f"{shown(iri)} is no valid IRI ({error})") from None
        if not name.isascii() and not name_fault(name) and clean_name(name) != name:
            detail = f"In Unicode NFC, the IRI {name[:200]!a} is the same name as {clean_name(name)[:200]!a}."
            self._collector.count("normalized_iris", detail)
        return name


def _value(text: str, datatype: str) -> Value:
    """Dates stay ISO text, which is how the store knows them."""
    if _NUMERIC.fullmatch(datatype):
        with suppress(ValueError):
            return int(text) if text.strip().lstrip("+-").isdigit() else float(text)
    if datatype.endswith("XMLSchema#boolean"):
        return {"true": True, "1": True, "false": False, "0": False}.get(text, text)
    return re.sub(r"(?<=^\d{4}-\d\d-\d\d)(Z|[+-]\d\d:\d\d)$", "", text) if datatype.endswith("#date") else text
