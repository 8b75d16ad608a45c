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

_RDFS = "http://www.w3.org/2000/01/rdf-schema#"
_TYPE = RDF + "type"
_INVERSE = OWL + "inverseOf"
_LABELS_BY_PREFERENCE = [
    "http://www.w3.org/2004/02/skos/core#prefLabel",
    _RDFS + "label",
    "http://xmlns.com/foaf/0.1/name",
    "http://schema.org/name",
    "https://schema.org/name",
    "http://purl.org/dc/terms/title",
]
_NUMERIC_DATATYPE = re.compile(
    r"http://www.w3.org/2001/XMLSchema#(\w*([Ii]nt(eger)?|[Ll]ong|[Ss]hort|[Bb]yte)|decimal|double|float|gYear)"
)
_RESTRICTION_PARTS = (OWL + "onProperty", OWL + "someValuesFrom", OWL + "hasValue")
_DENIAL_PREDICATES = {_TYPE, *DENIAL_PARTS}
_REMEMBERED_LITERALS = 100_000  # to count a repeated one once; beyond that, only the count is off


class Triples:
    """Turns one file's quads into statements, and gives their literals to `nodes`.

    OWL describes a false statement or a restriction by several triples about a blank node. Those are held back
    until they are complete.
    """

    def __init__(self, collector: Collector, nodes: Nodes, blank_prefix: str) -> None:
        self._collector = collector
        self._nodes = nodes
        self._blank_prefix = blank_prefix
        self._flatten = collector.options.restrictions == "flatten"
        self._name_of_iri = cache(self._check_iri)
        self._blank_names: dict[str, str] = {}
        self._seen_literals: set[int] = set()
        # By blank node: the predicate and object of each triple that is held back, with its line.
        self._held_back: dict[str, dict[tuple[str, str], int]] = defaultdict(dict)
        self._resolved: set[str] = set()  # the blank nodes that have become a statement
        self._blank_superclasses: list[tuple[int, Row]] = []

    def to_statements(self, quads: Iterable[tuple[int, Quad]]) -> Iterator[tuple[int, Row]]:
        """Lines with their subject, relation and object. A false statement has a fourth cell."""
        relations = self._nodes.relations
        for line, quad in quads:
            try:
                row = self._read_triple(line, quad.subject, quad.predicate, quad.object)
            except ValueError as error:
                self._collector.bad_row(line, str(error))
                continue
            if row is None:
                continue
            relations.add(row[1])
            if row[1] == _INVERSE:
                relations.update(row)
            yield line, row
        yield from self._flatten_restrictions()
        yield from self._release_held_back()
        if _INVERSE in relations:
            declaration = Declaration(name=_INVERSE, subject_kind="relation", object_kind="relation")
            self._collector.declarations.append(declaration)

    def _read_triple(self, line: int, subject: Any, predicate: NamedNode, object_: Any) -> Row | None:
        """The statement that this triple gives or completes, if any. Raises ValueError for a bad IRI."""
        if type(subject) is type(object_) is NamedNode:  # the usual case
            name_of_iri = self._name_of_iri
            return [name_of_iri(subject.value), name_of_iri(predicate.value), name_of_iri(object_.value)]
        name = self._name(subject)
        relation = self._name(predicate)
        if isinstance(object_, NamedNode | BlankNode):
            row = [name, relation, self._name(object_)]
        elif not isinstance(object_, Literal):
            self._collector.skip("triple_terms_skipped", "Statements about triples were skipped.")
            return None
        else:
            datatype = self._name_of_iri(object_.datatype.value)
            if self._collector.options.literals != "keep" or name_fault(object_.value):
                self._read_literal(line, name, relation, object_, datatype)
                return None
            row = [name, relation, object_.value]
        if self._flatten and relation == _RDFS + "subClassOf" and isinstance(object_, BlankNode):
            self._blank_superclasses.append((line, row))
            return None
        return self._read_about_blank_node(line, row) if isinstance(subject, BlankNode) else row

    def _read_about_blank_node(self, line: int, row: Row) -> Row | None:
        """The row itself, None if it is held back, or the false statement that it completes."""
        node, relation, target = row
        is_restriction = relation in _RESTRICTION_PARTS or (relation, target) == (_TYPE, OWL + "Restriction")
        is_denial = relation in DENIAL_PARTS or (relation, target) == (_TYPE, DENIAL)
        if is_restriction and not self._flatten:
            detail = "OWL restrictions gave facts about blank nodes. For one link each, pass restrictions=flatten."
            self._collector.warn("restrictions", detail)
        if not is_denial and not (is_restriction and self._flatten):
            return row
        triples = self._held_back[node]
        triples.setdefault((relation, target), line)
        if node in self._resolved or len(triples) != len(_DENIAL_PREDICATES):
            return None
        objects = self._held_back_objects(node)
        if objects.keys() != _DENIAL_PREDICATES:
            return None
        self._resolved.add(node)
        return [*(objects[part] for part in DENIAL_PARTS), "false"]

    def _held_back_objects(self, node: str) -> dict[str, str]:
        """By predicate."""
        return dict(list(self._held_back[node]))

    def _flatten_restrictions(self) -> Iterator[tuple[int, Row]]:
        """A subclass of "partOf some Wheel" is partOf Wheel. Any other superclass stays a blank node."""
        for line, (subclass, relation, node) in self._blank_superclasses:
            objects = self._held_back_objects(node)
            on_property, some_values, has_value = (objects.get(part) for part in _RESTRICTION_PARTS)
            target = some_values or has_value
            row = [subclass, relation, node]
            if on_property and target:
                self._resolved.add(node)
                row = [subclass, on_property, target]
            self._nodes.relations.add(row[1])
            yield line, row

    def _release_held_back(self) -> Iterator[tuple[int, Row]]:
        """A node that lacks a part, such as a denial about a literal, stays the plain triples that it is."""
        for node, triples in self._held_back.items():
            if node not in self._resolved:
                for (relation, target), line in triples.items():
                    yield line, [node, relation, target]
            elif len(triples) > len(_DENIAL_PREDICATES):
                self._collector.bad_row(max(triples.values()), "a negative assertion has two values for one part")

    def _read_literal(self, line: int, name: str, relation: str, literal: Literal, datatype: str) -> None:
        """Counts a literal that gives no fact, and makes a label or an attribute of it."""
        digest = hash((name, relation, literal))
        if digest in self._seen_literals:  # a graph is a set
            return
        if len(self._seen_literals) < _REMEMBERED_LITERALS:
            self._seen_literals.add(digest)
        options = self._collector.options
        if options.literals == "keep":
            detail = f"Literals were skipped; the one on line {line} {name_fault(literal.value)}."
            self._collector.skip("literals_skipped", detail)
            return
        # English, or no language, ranks before any other.
        language_rank = 0 if (literal.language or "en").partition("-")[0].lower() == "en" else 1
        if relation in _LABELS_BY_PREFERENCE:
            rank = language_rank * len(_LABELS_BY_PREFERENCE) + _LABELS_BY_PREFERENCE.index(relation)
            self._nodes.put(name, LABEL, literal.value, rank)
        else:
            self._nodes.put(name, relation, _literal_value(literal.value, datatype), language_rank)
        fate = "became labels and attributes, not facts" if options.attributes else "were skipped"
        self._collector.skip("literals_skipped", f"Literals {fate}. To make names of them, pass literals=keep.")

    def _name(self, term: Any) -> str:
        if type(term) is NamedNode:
            return self._name_of_iri(term.value)
        # Blank nodes are numbered as they come, since the parser draws the labels of anonymous ones at random.
        return self._blank_names.setdefault(term.value, f"{self._blank_prefix}{len(self._blank_names)}")

    def _check_iri(self, iri: str) -> str:
        """The name that the IRI stands for."""
        try:
            name = from_iri(NamedNode(iri).value)
        except ValueError as error:
            raise ValueError(f"{shown(iri)} is no valid IRI ({error})") from None
        if not name.isascii() and not name_fault(name) and clean_name(name) != name:
            detail = f"In Unicode NFC, the IRI {name[:200]!a} is the same name as {clean_name(name)[:200]!a}."
            self._collector.count("normalized_iris", detail)
        return name


def _literal_value(text: str, datatype: str) -> Value:
    """A number or a truth value if the datatype says so. Dates stay ISO text, which is how the store knows them."""
    if _NUMERIC_DATATYPE.fullmatch(datatype):
        with suppress(ValueError):
            return int(text) if text.strip().lstrip("+-").isdigit() else float(text)
    if datatype.endswith("XMLSchema#boolean"):
        return {"true": True, "1": True, "false": False, "0": False}.get(text, text)
    if datatype.endswith("#date"):  # XML Schema lets a day have a zone, and ISO 8601 does not
        return re.sub(r"(?<=^\d{4}-\d\d-\d\d)(Z|[+-]\d\d:\d\d)$", "", text)
    return text
