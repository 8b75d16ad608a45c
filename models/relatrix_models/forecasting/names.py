"""Finding the table, link or column that a user means, and naming it in a sentence."""

import re
from collections.abc import Collection, Iterable

_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_A-Z]+|[A-Z][^\W\d_A-Z]*|\d+")
_MOST_LISTED = 12
_KEY_WORDS = ("id", "no", "nr", "key", "code", "number")  # a column `customer_id` names customers
_SINGULARS = {"people": "person", "children": "child", "men": "man", "women": "woman"}


def words(name: str) -> list[str]:
    """In lower case: `InvoiceDate` and `invoice_date` both give ["invoice", "date"]."""
    return [word.lower() for word in _WORD.findall(name)]


def unqualified(name: str, table: str) -> str:
    """A database's column `Invoice.Total` without its table."""
    return name.removeprefix(f"{table}.")


def find_name(wanted: str, names: Collection[str], table: str = "") -> str | None:
    """The name as it is given; or else the only one that differs just by its table, case or punctuation."""
    if wanted in names:
        return wanted
    plain = words(unqualified(wanted, table))
    alike = [name for name in names if plain and words(unqualified(name, table)) == plain]
    return alike[0] if len(alike) == 1 else None


def listed(names: Iterable[str]) -> str:
    """The first few in quotes, for a message."""
    quoted = [repr(name) for name in names]
    if len(quoted) > _MOST_LISTED:
        return ", ".join(quoted[:_MOST_LISTED]) + ", and more"
    return ", ".join(quoted) or "none"


def noun(table: str, count: float = 1) -> str:
    """What so many rows of a table are called: "invoice line" or "invoice lines" for `InvoiceLine`."""
    parts = words(table)
    if len(parts) > 1 and parts[-1] in _KEY_WORDS:
        parts.pop()
    name = " ".join(parts) or table
    if name in _SINGULARS:
        return _SINGULARS[name] if count == 1 else name
    is_plural = name.endswith("s") and not name.endswith(("ss", "us", "is"))
    if count != 1:
        return name if is_plural else re.sub(r"(?<=[^aeiou])y$", "ie", re.sub(r"(s|x|ch|sh)$", r"\1e", name)) + "s"
    if is_plural:
        return re.sub(r"(?<=ss|ch|sh)e$", "", re.sub(r"ie$", "y", name[:-1]))
    return name
