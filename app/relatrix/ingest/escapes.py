"""How an export writes the names that its format cannot hold as they are, and how an import knows them again."""

import re
from collections.abc import Sequence
from urllib.parse import quote, unquote

import pyoxigraph

from relatrix.ingest import headers
from relatrix.ingest.sources.batches import Row, Verbatim

HEADER = ["subject", "relation", "object", "holds"]
NAME_PREFIX = "urn:relatrix:name:"
RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
OWL = "http://www.w3.org/2002/07/owl#"
DENIAL = OWL + "NegativePropertyAssertion"
DENIAL_PARTS = (OWL + "sourceIndividual", OWL + "assertionProperty", OWL + "targetIndividual")

# Apostrophes before the sign count too, or the name '=x could not be told from a guarded =x.
_FORMULA = re.compile(r"'*[=+@＝＋－＠-]")
_NEEDS_CARE = re.compile(r"""^['=+@＝＋－＠#:-]|[",;\t\r\n]""")


def is_plain(name: str) -> bool:
    """Whether the name can stand bare in a CSV or TSV row."""
    return not _NEEDS_CARE.search(name)


def is_heading(relation: str) -> bool:
    """Whether a row with this relation could be taken for a header."""
    return headers.key(relation) in headers.PLAIN_RELATIONS


def careful_line(cells: Sequence[str], delimiter: str) -> str:
    """A row with every cell in quotes. In CSV, an apostrophe keeps a spreadsheet from running a name as a formula."""
    if delimiter == ",":
        cells = ["'" + cell if _FORMULA.match(cell) else cell for cell in cells]
    return delimiter.join('"' + cell.replace('"', '""') + '"' for cell in cells)


def as_exported(row: Row, line: str, delimiter: str) -> Row:
    """The row's names, given that it stands under an export's header.

    Other programs quote either every cell, the header's too, or only the cells that need it. So a row is unescaped
    only if it is, character for character, what `careful_line` writes.
    """
    names = [cell[1:] if delimiter == "," and cell[:1] == "'" and _FORMULA.match(cell) else cell for cell in row]
    return Verbatim(names) if careful_line(names, delimiter) == line.rstrip("\r\n") else row


def to_iri(name: str) -> str:
    if ":" in name and not name.startswith(NAME_PREFIX):
        try:
            return pyoxigraph.NamedNode(name).value
        except ValueError:
            pass
    return NAME_PREFIX + quote(name, safe="")


def from_iri(iri: str) -> str:
    if not iri.startswith(NAME_PREFIX):
        return iri
    name = unquote(iri.removeprefix(NAME_PREFIX))
    return name if to_iri(name) == iri else iri
