"""How an export writes the texts that its format cannot hold as they are, and how an import knows them again."""

import re
from collections.abc import Sequence
from urllib.parse import quote, unquote

from relatrix.ingest import headers
from relatrix.ingest.sources.batches import Row, Verbatim

HEADER = ["subject", "relation", "object", "holds"]
NAME_PREFIX = "urn:relatrix:name:"
RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
OWL = "http://www.w3.org/2002/07/owl#"
DENIAL = OWL + "NegativePropertyAssertion"
DENIAL_PARTS = (OWL + "sourceIndividual", OWL + "assertionProperty", OWL + "targetIndividual")

# The start of a text that a spreadsheet would compute. East Asian editions take the full-width signs too.
# Apostrophes before the sign count, or the text '=x could not be told from a guarded =x.
_FORMULA_START = r"'*[-=+@＝＋－＠\t\r\n]"
# Replacing this by its group undoes `guard_formula`. It suits both `re` and Arrow.
GUARDED = f"^'({_FORMULA_START})"

_FORMULA = re.compile(_FORMULA_START)
_GUARDED = re.compile(GUARDED)
_NEEDS_QUOTES = re.compile(r"""^['=+@＝＋－＠#:-]|[",;\t\r\n]""")


def guard_formula(text: str) -> str:
    """The text, with an apostrophe before it if a spreadsheet would otherwise compute it."""
    return "'" + text if _FORMULA.match(text) else text


def is_plain(name: str) -> bool:
    """Whether the name can stand bare in a CSV or TSV row of facts."""
    return not _NEEDS_QUOTES.search(name)


def is_heading(relation: str) -> bool:
    """Whether a row with this relation could be taken for a header."""
    return headers.key(relation) in headers.PLAIN_RELATIONS


def quote_row(cells: Sequence[str], delimiter: str) -> str:
    """A line of facts with every cell in quotes. In CSV, formulas are guarded too."""
    if delimiter == ",":
        cells = [guard_formula(cell) for cell in cells]
    return delimiter.join('"' + cell.replace('"', '""') + '"' for cell in cells)


def as_exported(row: Row, line: str, delimiter: str) -> Row:
    """The names in a row of facts that stands under an export's header, given its cells and its text.

    Other programs quote either every cell, the header's too, or only the cells that need it. So a row is unescaped
    only if it is, character for character, what `quote_row` writes.
    """
    names = [_GUARDED.sub(r"\1", cell) for cell in row] if delimiter == "," else row
    return Verbatim(names) if quote_row(names, delimiter) == line.rstrip("\r\n") else row


def is_iri(text: str) -> bool:
    """Whether the text is a valid absolute IRI."""
    import pyoxigraph  # only RDF needs it

    try:
        pyoxigraph.NamedNode(text)
    except ValueError:
        return False
    return True


def to_iri(name: str) -> str:
    """The name itself if it is an IRI, and otherwise one from which `from_iri` gets it back."""
    if ":" in name and not name.startswith(NAME_PREFIX) and is_iri(name):
        return name
    return NAME_PREFIX + quote(name, safe="")


def from_iri(iri: str) -> str:
    """The name that `to_iri` made this IRI from. Any other IRI is its own name."""
    if not iri.startswith(NAME_PREFIX):
        return iri
    name = unquote(iri.removeprefix(NAME_PREFIX))
    return name if to_iri(name) == iri else iri
