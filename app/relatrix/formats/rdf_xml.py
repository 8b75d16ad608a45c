"""Checking XML before the RDF parser sees it.

That parser takes a file that was cut short for a whole one, and reads any XML as if it were RDF. So expat reads the
file first and writes it out again without its DOCTYPE, with entities expanded and every element on its own line still.
"""

from typing import BinaryIO
from xml.parsers import expat
from xml.sax.saxutils import escape, quoteattr

from relatrix.formats import text, vocabulary
from relatrix.formats.problems import shown, too_large, unreadable
from relatrix.schemas.limits import NAME_BYTES

_DEPTH = 256


def plain_xml(file: BinaryIO, target: BinaryIO, max_bytes: int) -> BinaryIO:
    copier = _Copier(target, max_bytes)
    try:
        for index, block in enumerate(text.blocks(file)):
            copier.parser.Parse(block if index else block.lstrip())
        copier.parser.Parse(b"", True)
    except expat.ExpatError as error:
        raise unreadable(f"the XML is not valid ({expat.ErrorString(error.code)}). Correct it.", error.lineno) from None
    return target


class _Copier:
    def __init__(self, target: BinaryIO, max_bytes: int) -> None:
        self._target = target
        self._max_bytes = max_bytes
        self._line = 1
        self._depth = 0
        self._standalone = True
        self._entity_sizes: dict[str, int] = {}
        self.parser = expat.ParserCreate("utf-8")
        self.parser.buffer_text = True
        self.parser.StartElementHandler = self._start
        self.parser.EndElementHandler = self._end
        self.parser.CharacterDataHandler = lambda data: self._write(escape(data, {"\r": "&#13;"}))
        self.parser.EntityDeclHandler = self._declare
        self.parser.NotStandaloneHandler = self._note_outside_definitions

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        line = self.parser.CurrentLineNumber
        if not self._depth and not _is_rdf_root(name, attributes):
            cause = f"the XML starts with {shown(name)} and is not RDF/XML. Save it as RDF/XML, Turtle or CSV."
            raise unreadable(cause, line, "unsupported_format")
        if not self._standalone:  # expat would drop the entities that it cannot see
            raise unreadable("the DOCTYPE refers to another file. Imports fetch nothing; remove the reference.", line)
        self._depth += 1
        if self._depth > _DEPTH:
            raise unreadable(f"the XML is nested more than {_DEPTH} deep. Save it as N-Triples.", line)
        pairs = "".join(f" {key}={quoteattr(value)}" for key, value in attributes.items())
        self._write(f"<{name}" + "\n" * (line - self._line) + f"{pairs}>")

    def _note_outside_definitions(self) -> int:
        self._standalone = False
        return True

    def _end(self, name: str) -> None:
        self._depth -= 1
        self._write(f"</{name}>")

    def _write(self, markup: str) -> None:
        self._line += markup.count("\n")
        self._target.write(markup.encode())
        if self._target.tell() > self._max_bytes:
            raise too_large(self._max_bytes)

    def _declare(self, name: str, _: bool, value: str | None, *__: object) -> None:
        """Ontologies use entities to shorten IRIs, so each may be as long as a name and use those before it."""
        if value is None:
            return self._refuse_entity(name)
        used = [part.partition(";")[0] for part in value.split("&")[1:]]
        unknown = [other for other in used if other not in self._entity_sizes and not _is_built_in(other)]
        size = len(value) + sum(self._entity_sizes.get(other, 0) for other in used)
        if unknown or size > NAME_BYTES:
            self._refuse_entity(name)
        self._entity_sizes[name] = size
        return None

    def _refuse_entity(self, name: str) -> None:
        raise unreadable(
            f"the XML entity {shown(name)} is defined elsewhere or expands to over {NAME_BYTES:,} characters. "
            "Imports fetch nothing; write its text out.",
            self.parser.CurrentLineNumber,
        )


def _is_built_in(entity: str) -> bool:
    return entity.startswith("#") or entity in ("amp", "lt", "gt", "quot", "apos")


def _is_rdf_root(name: str, attributes: dict[str, str]) -> bool:
    """rdf:RDF, or a lone node that says what it is about. OWL/XML declares the namespace too, but does neither."""
    prefixes = [key.partition(":")[2] for key, value in attributes.items() if value == vocabulary.RDF]
    names = {f"{prefix}:{local}".lstrip(":") for prefix in prefixes for local in ("RDF", "Description", "about", "ID")}
    return not names.isdisjoint([name, *attributes])
