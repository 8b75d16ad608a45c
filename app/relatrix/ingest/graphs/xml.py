"""XML made plain for the next parser: whole, with entities expanded, no DOCTYPE, and each element on its line still.

The RDF parser takes a file that was cut short for a whole one, reads any XML as RDF, and cannot resolve
a relative xml:base.
"""

from typing import BinaryIO
from urllib.parse import urljoin
from xml.parsers import expat
from xml.sax.saxutils import escape, quoteattr

from relatrix.ingest.escapes import RDF
from relatrix.ingest.problems import shown, too_large, unreadable
from relatrix.ingest.sources import text
from relatrix.ingest.sources.upload import Upload

_DEPTH = 256
_ENTITIES = 1_000  # expat bounds how far they expand, but recurses through them


def plain_xml(upload: Upload, base: str) -> BinaryIO:
    target, parser = upload.scratch(), expat.ParserCreate("utf-8")
    is_graphml = upload.format == "graphml"
    bases, entities, lines = [base], [], 1

    def write(markup: str) -> None:
        nonlocal lines
        lines += markup.count("\n")
        if target.write(markup.encode()) and target.tell() > upload.max_bytes:
            raise too_large(upload.max_bytes)

    def start(name: str, attributes: dict[str, str]) -> None:
        if len(bases) == 1 and not (name.endswith("graphml") if is_graphml else _is_rdf(name, attributes)):
            cause = f"the XML starts with {shown(name)} and is not RDF/XML or GraphML. Save it as one of those, or CSV."
            raise unreadable(cause, parser.CurrentLineNumber, "unsupported_format")
        if len(bases) > _DEPTH:
            raise unreadable(f"the XML is nested more than {_DEPTH} deep. Flatten it.", parser.CurrentLineNumber)
        if (stated := attributes.get("xml:base")) is not None and ":" not in stated:
            attributes["xml:base"] = urljoin(bases[-1], stated)
        bases.append(attributes.get("xml:base", bases[-1]))
        pairs = "".join(f" {key}={quoteattr(value)}" for key, value in attributes.items())
        write(f"<{name}" + "\n" * (parser.CurrentLineNumber - lines) + f"{pairs}>")

    def end(name: str) -> None:
        bases.pop()
        write(f"</{name}>")

    def declare(name: str, _: bool, value: str | None, *__: object) -> None:
        entities.append(name)
        if value is None or len(entities) > _ENTITIES:
            cause = f"an XML entity is defined elsewhere, or there are over {_ENTITIES:,}. Imports fetch nothing"
            raise unreadable(f"{cause}; write their text out.", parser.CurrentLineNumber)

    def refer() -> int:
        """expat would drop the entities that it cannot see. GraphML's own DTD defines none."""
        if not is_graphml:
            raise unreadable("the DOCTYPE refers to another file. Imports fetch nothing; remove the reference.", 1)
        return 1

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler, parser.EntityDeclHandler = start, end, declare
    parser.CharacterDataHandler = lambda data: write(escape(data, {"\r": "&#13;"}))
    parser.NotStandaloneHandler = refer
    try:
        for index, block in enumerate(text.blocks(upload.file)):
            parser.Parse(block if index else block.lstrip())
        parser.Parse(b"", True)
    except expat.ExpatError as error:
        cause = f"the XML is not valid, or an entity expands too far ({expat.ErrorString(error.code)}). Correct it."
        raise unreadable(cause, error.lineno) from None
    target.seek(0)
    return target


def _is_rdf(name: str, attributes: dict[str, str]) -> bool:
    """rdf:RDF, or a lone node that says what it is about. OWL/XML declares the namespace too, but does neither."""
    prefixes = [key.partition(":")[2] for key, value in attributes.items() if value == RDF]
    names = {f"{prefix}:{local}".lstrip(":") for prefix in prefixes for local in ("RDF", "Description", "about", "ID")}
    return not names.isdisjoint([name, *attributes])
