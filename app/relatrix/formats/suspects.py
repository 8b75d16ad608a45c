"""Warnings about names that are valid but probably not what their author meant."""

import re
from collections.abc import Iterator

from relatrix.formats.problems import listed, shown
from relatrix.schemas.common import Notice

_EXAMPLES = 3
_SUSPECT = re.compile(
    r"""(?P<spreadsheet_errors>\#(?:N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!)$)
      | (?P<rounded_numbers>(?:\d[.,]\d+E\+\d\d|-?\d+\.0)$)
      | (?P<formula_guards>'[=+@-])""",
    re.VERBOSE,
)
# Control characters, zero-width spaces, the mark of a failed decoding, and UTF-8 that was once read as Windows-1252.
_GARBLED = re.compile("[\x00-\x1f\x7f-\x9f\u200b\ufeff\ufffd]|[ÂÃ][\xa0-\xbf]|â€")
_EXPLANATIONS = {
    "spreadsheet_errors": "are a spreadsheet's error values",
    "rounded_numbers": "look like whole numbers that a program reformatted",
    "formula_guards": "start with an apostrophe that may only have been added to stop a formula",
    "odd_characters": "hold line breaks, invisible characters or traces of a wrong encoding",
}


def suspect_names(names: list[str]) -> Iterator[Notice]:
    first: dict[str, str] = {}
    twins = [(twin, name) for name in names if (twin := first.setdefault(name.casefold(), name)) is not name]
    yield from case_twins(twins, "differ")
    found: dict[str, list[str]] = {code: [] for code in _EXPLANATIONS}
    for match in filter(None, map(_SUSPECT.match, names)):
        found[str(match.lastgroup)].append(match.string)
    found["odd_characters"] = [
        name for name in names if not (name.isascii() and name.isprintable()) and _GARBLED.search(name)
    ]
    for code, suspects in found.items():
        if suspects:
            detail = f"Some names {_EXPLANATIONS[code]}, and were kept as written: {listed(suspects[:_EXAMPLES])}."
            yield Notice(code=code, detail=f"{detail} ({len(suspects):,} in all.)")


def case_twins(twins: list[tuple[str, str]], differ: str) -> Iterator[Notice]:
    if twins:
        examples = "; ".join(f"{shown(one)} and {shown(other)}" for one, other in twins[:_EXAMPLES])
        detail = f"Some names {differ} only in letter case, and were kept apart: {examples}. ({len(twins):,} in all.)"
        yield Notice(code="letter_case", detail=detail)
