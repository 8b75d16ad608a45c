"""Variant spellings of one value: another letter case, spacing or accent, garbled characters, or an abbreviation."""

import html
import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relatrix_models.tables.cleaning.cells import Cells
from relatrix_models.tables.cleaning.draft import Draft
from relatrix_models.tables.cleaning.findings import Finding, Repair, count_rows, quote
from relatrix_models.tables.constraints.grouping import Contingency

_GARBLED = 0.97
_ABBREVIATED = 0.85
_MOST_VALUES = 60  # in a column whose abbreviations are guessed; among more, some fit by chance
_RARER = 4  # an abbreviation is at least this many times rarer than the full value
_TRUTH_WORDS = ({"yes", "y", "true", "t", "1"}, {"no", "n", "false", "f", "0"})
_CASES = {"upper case": pc.utf8_upper, "lower case": pc.utf8_lower, "title case": pc.utf8_title}


def find_variants(draft: Draft) -> Iterator[Finding]:
    for cells in draft.columns:
        if cells.is_measure or cells.name == draft.key or not len(cells.distinct):
            continue
        found: dict[int, _Variant] = {}
        for search in (_find_stray_case, _find_abbreviations, _find_garbled, _find_respellings):  # the last one wins
            found |= {variant[0]: variant for variant in search(cells)}
        confirmed = draft.confirmed_texts(cells.name)
        for code, text, pattern, probability, reason in found.values():
            for row in () if cells.texts[code] in confirmed else cells.rows_with(code):
                yield Finding(row, cells.name, pattern, probability, reason, Repair(text, probability))


_Variant = tuple[int, str, str, float, str]  # a text's code, its repair, the pattern, the probability and the reason


def fold(texts: pa.Array) -> pa.Array:
    """Without letter case, accents, and the marks between words. Signs stay, as do the marks between digits."""
    folded = pc.utf8_lower(pc.utf8_normalize(texts, "NFKD"))
    folded = pc.replace_substring_regex(folded, r"(\p{Latin})\p{Mn}+", r"\1")
    folded = pc.replace_substring_regex(folded, r"(\d)[\s.,_-]+(\d)", r"\1|\2")
    folded = pc.replace_substring_regex(folded, r"(\pL)\s*-\s*(\pL)", r"\1\2")
    return pc.replace_substring_regex(folded, r"[\s\x{a0}_,'’]|\.(\D|$)", r"\1")


def _find_respellings(cells: Cells) -> Iterator[_Variant]:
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
        if len(cells.texts[usual]) <= 2 and count * _RARER > usual_count:
            probability /= 2  # `m` and `M` may be two codes
        reason = f"{count_rows(usual_count)} of {cells.name} spell it {quote(cells.texts[usual])}"
        yield code, cells.texts[usual], "respelled", probability, reason


def _find_garbled(cells: Cells) -> Iterator[_Variant]:
    """UTF-8 that was read as Windows-1252, and HTML's entities in a column that holds no HTML."""
    for code in np.flatnonzero(cells.matches(r"[ÂÃÄÅâ][^\x00-\x7f]")).tolist():
        try:
            text = cells.texts[code].encode("cp1252").decode("utf-8")
        except UnicodeError:
            continue
        yield code, text, "garbled", _GARBLED, "Its characters were garbled by a wrong encoding"
    has_entity = cells.matches(r"&(?:amp|nbsp|quot|apos|#\d+);")
    if has_entity.any() and not cells.matches(r"</\w+>").any():
        for code in np.flatnonzero(has_entity).tolist():
            text = html.unescape(cells.texts[code]).replace("\u00a0", " ").strip()
            yield code, text, "entity", _GARBLED, "It has an HTML entity in place of a character"


def _find_stray_case(cells: Cells) -> Iterator[_Variant]:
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
        yield code, cased[case][code].as_py(), "case", probability, f"{cells.name} is written in {case}"


def _find_abbreviations(cells: Cells) -> Iterator[_Variant]:
    """A rare text that is the short or the long form of exactly one common text, such as `F` or `N.Y.`."""
    if len(cells.distinct) > _MOST_VALUES * 3:
        return
    words = [re.findall(r"[^\W_]+", text.lower()) for text in cells.texts]
    for code in np.flatnonzero(~cells.means_no_value).tolist():
        common = np.flatnonzero(cells.counts >= max(_RARER * cells.counts[code], 8)).tolist()
        fitting = [other for other in common if _are_forms(words[code], words[other])]
        if len(fitting) != 1 or len(common) > _MOST_VALUES:
            continue
        full = cells.texts[fitting[0]]
        probability = _ABBREVIATED if _stands_out(cells.texts[code], [cells.texts[one] for one in common]) else 0.3
        reason = (
            f"It is another form of {quote(full)}, which {cells.name} has in {count_rows(cells.counts[fitting[0]])}"
        )
        yield code, full, f"form of {full}", probability, reason


def _stands_out(text: str, common: list[str]) -> bool:
    """Whether a text is of another form than all the common ones. Beside `car` and `rail`, `carpool` is a value."""
    lengths = {len(other) for other in common}
    is_shorter = len(text) < min(lengths) or ("." in text and "." not in "".join(common))
    are_codes = len(lengths) == 1 and all(other.isupper() or len(other) == 1 for other in common)
    is_spelled_out = are_codes and len(text) > max(lengths) + 1 and not text.isupper()
    is_truth_word = len(common) <= 2 and any(text.lower() in words for words in _TRUTH_WORDS)
    return is_shorter or is_spelled_out or is_truth_word or (" " in text and len(lengths) > 1)


def _are_forms(first: list[str], second: list[str]) -> bool:
    """Whether one list of words abbreviates the other, or both say yes or both say no."""
    short, long = sorted((first, second), key=lambda words: len("".join(words)))
    if not short or "".join(short) == "".join(long):
        return False
    if len(short) == len(long) == 1 and any({*short, *long} <= truth for truth in _TRUTH_WORDS):
        return True
    if len(long) > 1 and "".join(short) == "".join(word[0] for word in long if word not in ("of", "and", "the")):
        return "".join(short).isalpha() and len(long[0]) > 2
    return len(short) == len(long) and all(map(_abbreviates, short, long))


def _abbreviates(short: str, word: str) -> bool:
    """As `st` does `street`, and `rd` does `road`. One letter less is a typo or another word."""
    if short == word:
        return True
    if not word.isalpha() or len(word) < len(short) + 2 or 3 * len(short) > 2 * len(word):
        return False
    letters = iter(word)
    is_contraction = short[0] == word[0] and short[-1] == word[-1] and all(letter in letters for letter in short)
    return word.startswith(short) or is_contraction
