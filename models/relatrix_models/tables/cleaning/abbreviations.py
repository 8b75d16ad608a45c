"""Short and long forms of one value, such as `N.Y.`, `NYC` and `New York`, or `Y` and `yes`."""

import re
from collections.abc import Iterator

import numpy as np
from rapidfuzz.distance import OSA, LCSseq

from relatrix_models.tables.cleaning.cells import Cells
from relatrix_models.tables.cleaning.draft import Draft
from relatrix_models.tables.cleaning.findings import Respelling, count_rows, quote
from relatrix_models.tables.cleaning.groups import Groups
from relatrix_models.tables.cleaning.systematic import discount_systematic
from relatrix_models.tables.constraints.dependencies import Dependency
from relatrix_models.tables.constraints.grouping import Contingency

_ABBREVIATED = 0.85
_ALIAS = 0.93
_FEWEST_ALIASES = 3  # rows; fewer are left to the search for broken dependencies
_MOST_EXCEPTIONS = 0.08
_MOST_VALUES = 60  # in a column whose abbreviations are guessed; among more, some fit by chance
_RARER = 4  # an abbreviation is at least this many times rarer than the full value
_TRUTH_WORDS = ({"yes", "y", "true", "t", "1"}, {"no", "n", "false", "f", "0"})


def find_abbreviations(cells: Cells, draft: Draft) -> Iterator[Respelling]:
    """A rare text that is the short or the long form of exactly one common text, such as `F` or `N.Y.`."""
    if len(cells.distinct) > _MOST_VALUES * 3:
        return
    words = [re.findall(r"[^\W_]+", text.lower()) for text in cells.texts]
    for code in np.flatnonzero(~cells.means_no_value).tolist():
        common = np.flatnonzero(cells.counts >= max(_RARER * cells.counts[code], 8)).tolist()
        fitting = [other for other in common if _are_forms(words[code], words[other])]
        if len(fitting) != 1 or len(common) > _MOST_VALUES:
            continue
        if any(OSA.distance(cells.texts[code], cells.texts[other]) == 1 < len(words[code][0]) - 1 for other in common):
            continue  # `Nts` is a typo of `Nets`, and not short for `Nuggets`
        full = cells.texts[fitting[0]]
        probability = _ABBREVIATED if _stands_out(cells.texts[code], [cells.texts[one] for one in common]) else 0.3
        # A text that has its own code in another column is a value of its own.
        rows = np.array(cells.rows_with(code))
        probability = discount_systematic(rows, np.full(len(rows), probability), [cells.name], draft).min()
        reason = (
            f"It is another form of {quote(full)}, which {cells.name} has in {count_rows(cells.counts[fitting[0]])}"
        )
        yield Respelling(code, full, f"form of {full}", probability, reason)


def find_aliases(cells: Cells, dependency: Dependency) -> Iterator[Respelling]:
    """A text that turns up only in the groups of one commoner text that it resembles, as `NYC` beside `New York`."""
    table = Groups.count(dependency, cells.codes).table
    leaders = table.majority[table.groups]
    is_outvoted = table.values != leaders
    sides = Contingency.count(
        np.repeat(table.values[is_outvoted], table.counts[is_outvoted]),
        np.repeat(leaders[is_outvoted], table.counts[is_outvoted]),
    )
    spreads = np.bincount(table.values[is_outvoted], minlength=len(cells.counts))
    aliases = {}
    for code in np.flatnonzero(sides.majority_counts >= _FEWEST_ALIASES).tolist():
        usual = int(sides.majority[code])
        is_tied = sides.majority_counts[code] >= 0.8 * cells.counts[code] and spreads[code] > 1
        if (
            is_tied
            and cells.counts[usual] > 2 * cells.counts[code]
            and _resemble(cells.texts[code], cells.texts[usual])
        ):
            aliases[code] = usual
    # Without its aliases, the dependency must hold nearly always.
    exceptions = table.counts[is_outvoted].sum() - sides.majority_counts[list(aliases)].sum()
    probability = _ALIAS / (1 + (exceptions / table.support / _MOST_EXCEPTIONS) ** 4)
    for code, usual in aliases.items():
        reason = (
            f"In {sides.majority_counts[code]:,} of its {count_rows(cells.counts[code])}, the others with the same "
            f"{' and '.join(dependency.attributes[:-1])} have {quote(cells.texts[usual])}"
        )
        yield Respelling(code, cells.texts[usual], f"form of {cells.texts[usual]}", probability, reason)


def _resemble(first: str, second: str) -> bool:
    """Whether they begin alike, have the same digits, and the longer has most of the shorter one's letters in order."""
    short, long = sorted((re.sub(r"[\W_]", "", text.lower()) for text in (first, second)), key=len)
    has_same_digits = re.findall(r"\d", short) == re.findall(r"\d", long)
    is_shortened = len(short) + 2 <= len(long) and 3 * LCSseq.similarity(short, long) >= 2 * len(short)
    return short[:1] == long[:1] and has_same_digits and is_shortened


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
    initials = "".join(word[0] for word in long if word not in ("of", "and", "the"))
    if len(long) > 1 and initials in ("".join(short), "".join(short)[:-1]):  # USA has one more than United States
        return initials.isalpha() and len(initials) > 1 and max(map(len, long)) > 3
    return len(short) == len(long) and all(map(_abbreviates, short, long))


def _abbreviates(short: str, word: str) -> bool:
    """As `st` does `street`, `rd` does `road`, and `tx` does `texas`. One letter less is a typo or another word."""
    if short == word:
        return True
    if not word.isalpha() or len(word) < len(short) + 2 or 3 * len(short) > 2 * len(word):
        return False
    if len(short) > 2 and word.endswith(short[1:]):
        return False  # a contraction keeps no whole ending, so `iOS` is not short for `iPadOS`
    letters = iter(word)
    is_contraction = short[0] == word[0] and all(letter in letters for letter in short)
    return word.startswith(short) or (is_contraction and (short[-1] == word[-1] or len(short) == 2))
