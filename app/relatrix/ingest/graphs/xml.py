"""XML made plain for the next parser: whole, with entities expanded, no DOCTYPE, and each element on its line still.

The RDF parser needs that. It takes a file that was cut short for a whole one, reads any XML as RDF, and cannot
resolve a relative xml:base.
"""

from typing import BinaryIO
from urllib.parse import urljoin
from xml.parsers import expat
from xml.sax.saxutils import escape, quoteattr

from relatrix.ingest.escapes import RDF
from relatrix.ingest.problems import shown, too_large, unreadable
from relatrix.ingest.sources import text
from relatrix.ingest.sources.upload import Upload

_MOST_DEPTH = 256  # libxml2's own bound, and it keeps the RDF parser's recursion short
_MOST_ENTITIES = 1_000  # expat bounds how far they expand, but recurses through them


def plain_xml(upload: Upload, base: str) -> BinaryIO:
    """A rewritten copy of an RDF/XML or GraphML upload. Raises a Refusal for other or broken XML."""
    return _Rewriter(upload, base).rewrite()


class _Rewriter:
    """Writes expat's events out again."""

    def __init__(self, upload: Upload, base: str) -> None:
        self._upload = upload
        self._target = upload.scratch()
        self._is_graphml = upload.format == "graphml"
        self._bases = [base]  # the document's, then that of each open element
        self._entity_count = 0
        self._line = 1  # of the copy
        self._parser = expat.ParserCreate("utf-8")
        self._parser.buffer_text = True
        self._parser.StartElementHandler = self._start_element
        self._parser.EndElementHandler = self._end_element
        self._parser.CharacterDataHandler = self._write_text
        self._parser.EntityDeclHandler = self._declare_entity
        self._parser.NotStandaloneHandler = self._check_external_dtd

    def rewrite(self) -> BinaryIO:
        try:
            for index, block in enumerate(text.blocks(self._upload.file)):
                self._parser.Parse(block if index else block.lstrip())
            self._parser.Parse(b"", True)
        except expat.ExpatError as error:
            cause = f"the XML is not valid, or an entity expands too far ({expat.ErrorString(error.code)})"
            raise unreadable(f"{cause}. Correct it.", error.lineno) from None
        self._target.seek(0)
        return self._target

    def _write(self, markup: str) -> None:
        self._line += markup.count("\n")
        self._target.write(markup.encode())
        if self._target.tell() > self._upload.max_bytes:
            raise too_large(self._upload.max_bytes)

    def _write_text(self, data: str) -> None:
        self._write(escape(data, {"\r": "&#13;"}))

    def _start_element(self, name: str, attributes: dict[str, str]) -> None:
        line = self._parser.CurrentLineNumber
        is_root = len(self._bases) == 1
        if is_root and not (name.endswith("graphml") if self._is_graphml else _is_rdf_root(name, attributes)):
            cause = f"the XML starts with {shown(name)} and is not RDF/XML or GraphML. Save it as one of those, or CSV."
            raise unreadable(cause, line, "unsupported_format")
        if len(self._bases) > _MOST_DEPTH:
            raise unreadable(f"the XML is nested more than {_MOST_DEPTH} deep. Flatten it.", line)
        if "xml:base" in attributes and ":" not in attributes["xml:base"]:
            attributes["xml:base"] = urljoin(self._bases[-1], attributes["xml:base"])
        self._bases.append(attributes.get("xml:base", self._bases[-1]))
        lost_lines = "\n" * (line - self._line)  # inside the tag, they change no text
        pairs = "".join(f" {key}={quoteattr(value)}" for key, value in attributes.items())
        self._write(f"<{name}{lost_lines}{pairs}>")

    def _end_element(self, name: str) -> None:
        self._bases.pop()
        self._write(f"</{name}>")

    def _declare_entity(self, _name: str, _is_parameter: bool, value: str | None, *_: object) -> None:
        self._entity_count += 1
        if value is None or self._entity_count > _MOST_ENTITIES:
            cause = f"an XML entity is defined elsewhere, or there are over {_MOST_ENTITIES:,}. Imports fetch nothing"
            raise unreadable(f"{cause}; write their text out.", self._parser.CurrentLineNumber)

    def _check_external_dtd(self) -> int:
        """expat would drop the entities that it cannot see. GraphML's own DTD defines none. 1 tells expat to go on."""
        if not self._is_graphml:
            raise unreadable("the DOCTYPE refers to another file. Imports fetch nothing; remove the reference.", 1)
        return 1


def _is_rdf_root(name: str, attributes: dict[str, str]) -> bool:
    """rdf:RDF, or a lone node that says what it is about. OWL/XML declares the namespace too, but does neither."""
    prefixes = [key.partition(":")[2] for key, value in attributes.items() if value == RDF]
    names = {f"{prefix}:{local}".lstrip(":") for prefix in prefixes for local in ("RDF", "Description", "about", "ID")}
    return not names.isdisjoint([name, *attributes])
