"""Variant spellings of one value: another letter case, spacing or accent, garbled characters, or an abbreviation."""

import html
import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relatrix_models.tables.cleaning.abbreviations import find_abbreviations, find_aliases
from relatrix_models.tables.cleaning.cells import Cells
from relatrix_models.tables.cleaning.draft import Draft
from relatrix_models.tables.cleaning.emails import respell_emails
from relatrix_models.tables.cleaning.findings import Finding, Respelling, count_rows, quote
from relatrix_models.tables.cleaning.lookalikes import spare_lookalikes
from relatrix_models.tables.constraints.grouping import Contingency

_SURE = 0.97
_DOUBLE_SPACE = 0.6  # in a text that is found nowhere else, it does no harm, and others may spell it so too
_REORDERED = 0.9
_RARER = 4  # than the usual order of the words
_MOST_TEXTS = 20_000  # the commonest of a column
_CASES = {"upper case": pc.utf8_upper, "lower case": pc.utf8_lower, "title case": pc.utf8_title}


def find_variants(draft: Draft) -> Iterator[Finding]:
    for cells in draft.columns:
        if cells.is_measure or cells.name == draft.key or not len(cells.distinct):
            continue
        respellings = [*_find_respellings(cells), *_find_garbled(cells), *_find_stray_case(cells)]
        respellings += [*_find_double_spaces(cells), *_find_reordered(cells), *find_abbreviations(cells, draft)]
        respellings += respell_emails(cells)
        for dependency in draft.constraints.dependencies:
            if dependency.dependent.name == cells.name:
                respellings += find_aliases(cells, dependency)
        confirmed = draft.confirmed_texts(cells.name)
        findings = cells.apply(one for one in respellings if cells.texts[one.code] not in confirmed)
        yield from spare_lookalikes(findings, draft)


def fold(texts: pa.Array) -> pa.Array:
    """Without letter case, accents, and the marks between words. Signs stay, as do the marks between digits."""
    folded = pc.utf8_lower(pc.utf8_normalize(texts, "NFKD"))
    folded = pc.replace_substring_regex(folded, r"(\p{Latin})\p{Mn}+", r"\1")
    folded = pc.replace_substring_regex(folded, r"(\d)[\s.,_-]+(\d)", r"\1|\2")
    folded = pc.replace_substring_regex(folded, r"(\pL)\s*-\s*(\pL)", r"\1\2")
    return pc.replace_substring_regex(folded, r"[\s\x{a0}\x{200b}\x{feff}_,'’]|\.(\D|$)", r"\1")


def _find_respellings(cells: Cells) -> Iterator[Respelling]:
    """Texts that fold to the same as a commoner one."""
    folded = pc.dictionary_encode(fold(cells.distinct))
    if len(folded.dictionary) == len(cells.distinct):
        return
    families = folded.indices.to_numpy().astype(np.int64)
    codes = cells.codes[cells.in_rows(~cells.means_no_value)]
    table = Contingency.count(families[codes], codes)
    for code in table.values[table.values != table.majority[table.groups]].tolist():
        usual = int(table.majority[families[code]])
        count, usual_count = int(cells.counts[code]), int(cells.counts[usual])
        # The chance that the commoner spelling is the intended one, by Laplace's rule on its lead.
        lead = (usual_count - count) ** 2 / count
        probability = (lead + 1) / (lead + (2 if cells.column.kind == "category" else 4))  # free text varies freely
        if len(cells.texts[usual]) <= 2 and 4 * count > usual_count:
            probability /= 2  # `m` and `M` may be two codes
        reason = f"{count_rows(usual_count)} of {cells.name} spell it {quote(cells.texts[usual])}"
        yield Respelling(code, cells.texts[usual], "respelled", probability, reason)


def _find_reordered(cells: Cells) -> Iterator[Respelling]:
    """A rare text with the words of a common one, as `Kingdom, United` has, or with those words twice."""
    commonest: dict[frozenset[str], int] = {}
    for code in np.argsort(-cells.counts, kind="stable")[:_MOST_TEXTS].tolist():
        text = cells.texts[code]
        usual = commonest.setdefault(frozenset(text.replace(", ", " ").split()), code)
        if cells.counts[usual] < _RARER * cells.counts[code] or re.search(r"\d", text):
            continue
        right = cells.texts[usual]
        is_inverted = " ".join(reversed(text.split(", "))) == right
        is_swapped = text.split()[::-1] == right.split() and text.count(" ") == 1
        if is_inverted or text == f"{right} {right}" or (is_swapped and cells.counts[code] <= 2):
            reason = f"{count_rows(cells.counts[usual])} of {cells.name} spell it {quote(right)}"
            yield Respelling(code, right, "reordered", _REORDERED, reason)


def _find_garbled(cells: Cells) -> Iterator[Respelling]:
    """UTF-8 that was read as Windows-1252, and HTML's entities in a column that holds no HTML."""
    for code in np.flatnonzero(cells.matches(r"[ÂÃÄÅâ][^\x00-\x7f]")).tolist():
        try:
            text = cells.texts[code].encode("cp1252").decode("utf-8")
        except UnicodeError:
            continue
        yield Respelling(code, text, "garbled", _SURE, "Its characters were garbled by a wrong encoding")
    has_entity = cells.matches(r"&(?:amp|nbsp|quot|apos|#\d+);")
    if has_entity.any() and not cells.matches(r"</\w+>").any():
        for code in np.flatnonzero(has_entity).tolist():
            text = html.unescape(cells.texts[code]).replace("\u00a0", " ").strip()
            yield Respelling(code, text, "entity", _SURE, "It has an HTML entity in place of a character")


def _find_double_spaces(cells: Cells) -> Iterator[Respelling]:
    """Where few of a column's texts have them. A common text is the column's own way to spell it."""
    is_doubled = cells.matches(r"\S  +\S")
    if is_doubled.any() and cells.counts[is_doubled].sum() <= max(0.05 * cells.counts[cells.matches(" ")].sum(), 1):
        for code in np.flatnonzero(is_doubled & (cells.counts < 3)).tolist():
            text = re.sub(" +", " ", cells.texts[code])
            probability = _SURE if cells.has(text) else _DOUBLE_SPACE
            yield Respelling(code, text, "spaces", probability, "It has a double space")


def _find_stray_case(cells: Cells) -> Iterator[Respelling]:
    """Texts all in upper or lower case, where nearly every other text is in one other case."""
    has_words = cells.matches(r"\pL{4}") & ~cells.means_no_value
    if has_words.sum() < 20:
        return
    cased = {case: convert(cells.distinct) for case, convert in _CASES.items()}
    follows = {case: pc.equal(texts, cells.distinct).to_numpy(zero_copy_only=False) for case, texts in cased.items()}
    case = max(follows, key=lambda case: np.sum(follows[case] & has_words))
    is_stray = has_words & ~follows[case] & (follows["upper case"] | follows["lower case"])
    if np.sum(is_stray) > 0.1 * has_words.sum():
        return
    # How often the case gives a text's true spelling, going by the other texts: `McKay` is not in title case.
    share = (np.sum(follows[case] & has_words) - 1) / np.sum(has_words & ~is_stray)
    for code in np.flatnonzero(is_stray).tolist():
        may_be_acronym = follows["upper case"][code] and len(cells.texts[code]) <= 5
        probability = float(share) ** 3 * (0.5 if may_be_acronym else 0.95)
        yield Respelling(code, cased[case][code].as_py(), "case", probability, f"{cells.name} is written in {case}")
