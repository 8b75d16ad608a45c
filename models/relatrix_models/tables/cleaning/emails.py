"""Email addresses with a misspelled domain, or with something else in place of the `@`."""

import re
from collections import Counter
from collections.abc import Iterator

from rapidfuzz import process
from rapidfuzz.distance import OSA

from relatrix_models.tables.cleaning.cells import Cells
from relatrix_models.tables.cleaning.findings import Respelling, count_rows, quote

_ADDRESS = re.compile(r"([\w.+'-]+)(?:\s*@+\s*| at |\s*[(\[]at[)\]]\s*)([\w.,-]+)")
_COMMONER = 8  # times as many rows have the right domain
_MOST_DOMAINS = 50
_SHORTEST_DOMAIN = 9  # gmail.com; shorter ones, such as gmx.de and gmx.at, are too like each other
_TRUE_LOOKALIKES = {"mail.com", "email.com", "ymail.com"}
_WRONG_MARK = 0.95
_TYPO = 0.9
_OTHER_SITE = 0.5


def respell_emails(cells: Cells) -> Iterator[Respelling]:
    if 2 * sum("@" in text for text in cells.sample) <= len(cells.sample):
        return
    addresses = {code: match for code, text in enumerate(cells.texts) if (match := _ADDRESS.fullmatch(text))}
    counts = Counter(match[2] for match in addresses.values())
    common = [domain for domain, count in counts.most_common(_MOST_DOMAINS) if count >= _COMMONER]
    for code, match in addresses.items():
        name, domain = match.groups()
        near = process.extract(domain, common, scorer=OSA.distance, score_cutoff=1)
        meant = [other for other, _, _ in near if counts[other] >= _COMMONER * counts[domain]]
        if len(meant) == 1:
            reason = f"{quote(domain)} looks like a typo of {quote(meant[0])}, as in {count_rows(counts[meant[0]])}"
            probability = _OTHER_SITE if _may_be_true(domain, meant[0]) else _TYPO
            yield Respelling(code, f"{name}@{meant[0]}", "domain", probability, reason)
        elif match[0] != f"{name}@{domain}":
            yield Respelling(code, f"{name}@{domain}", "at", _WRONG_MARK, "An address has one @, and no spaces")


def _may_be_true(domain: str, lookalike: str) -> bool:
    """Another country's ending, or another number, makes another site."""
    has_other_country = re.search(r"\.\w\w$", lookalike) and domain[:-2] == lookalike[:-2]
    has_other_digits = re.findall(r"\d", domain) != re.findall(r"\d", lookalike)
    return bool(
        len(lookalike) < _SHORTEST_DOMAIN or has_other_country or has_other_digits or domain in _TRUE_LOOKALIKES
    )
