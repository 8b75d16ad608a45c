"""Texts as sparse binary vectors: of their words, and of the runs of three characters, or *grams*, in those."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from relatrix_models.data.graph import Ids, Mask, matches, spans

_MOST_CHARACTERS = 400
_MARKS = "\u0300-\u036f\u0900-\u0dff\u0e00-\u0eff"  # vowel signs, which `\w` leaves out
_LETTERS = re.compile(rf"(?:[^\W_]|[{_MARKS}])+")
_GAP = re.compile(r"[\s,;|*()]+")
_DIGITS = re.compile(r"\d+")
_TEXTS_AT_ONCE = 5000
_BITS = 21  # of a character


def words_of(text: str) -> list[str]:
    """Dashes, dots and slashes part words, but not *codes*, which have a digit: `VGN-Z550/B` is `VGNZ550B`."""
    words: list[str] = []
    for chunk in _GAP.split(text[:_MOST_CHARACTERS]):
        parts = [chunk] if chunk.isalnum() else _LETTERS.findall(chunk.replace("'", ""))
        words += ["".join(parts)] if len(parts) > 1 and _DIGITS.search(chunk) else parts
    return words or text[:_MOST_CHARACTERS].split()


@dataclass(frozen=True, eq=False)
class Spelling:
    words: sparse.csr_array  # (texts, words)
    is_code: Mask  # of each word
    sought: sparse.csr_array  # (words, grams): those by which a word is recognised in another text
    grams: sparse.csr_array  # (texts, grams), also across the gaps between words
    shapes: sparse.csr_array  # (texts, runs of four)

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Spelling":
        """The texts are trimmed, not empty, and without letter case and accents."""
        numbers: dict[str, int] = {}
        columns, sizes, joined = [], [], []
        for some in map(words_of, texts):
            columns += [numbers.setdefault(word, len(numbers)) for word in some]
            sizes.append(len(some))
            short = (digits for digits in _DIGITS.findall(" ".join(some)) if len(digits) < 3)
            joined.append("#".join(["", "".join(some), *short, ""]))
        words = binary(np.arange(len(sizes)).repeat(sizes), np.array(columns), (len(sizes), len(numbers)))
        is_code = np.array([bool(_DIGITS.search(word)) for word in numbers], dtype=bool)
        # A word's start is marked, so an initial is found in a name. A code may be part of a longer one.
        marked = [
            f"  {word}" if not code else word if len(word) > 2 else f"#{word}#"
            for word, code in zip(numbers, is_code.tolist(), strict=True)
        ]
        sought, known = _runs(marked, 3)
        starts = range(0, len(joined), _TEXTS_AT_ONCE)
        across = sparse.vstack([_runs(joined[start : start + _TEXTS_AT_ONCE], 3, known)[0] for start in starts])
        shapes, _ = _runs([f" {word} ".ljust(4) for word in numbers], 4)
        return cls(words, is_code, sought, (words @ sought + across).sign(), (words @ shapes).sign())


def _runs(texts: Sequence[str], length: int, known: Ids | None = None) -> tuple[sparse.csr_array, Ids]:
    """(texts, runs of so many characters), and the keys of those runs: all that occur, or only the ``known``."""
    sizes = np.array([len(text) for text in texts], dtype=np.int64)
    characters = np.frombuffer("".join(texts).encode("utf-32-le", "replace"), dtype=np.uint32).astype(np.int64)
    owners, starts = spans(sizes.cumsum() - sizes, np.maximum(sizes - length + 1, 0))
    keys = np.zeros(len(starts), dtype=np.int64)
    for step in range(length):
        keys = keys * ((1 << _BITS) + 1) + characters[starts + step]  # a fourth character overflows, as in a hash
    known = np.unique(keys) if known is None else known
    places, columns = matches(known, keys)
    return binary(owners[places], columns, (len(texts), len(known))), known


def binary(rows: Ids, columns: Ids, shape: tuple[int, int]) -> sparse.csr_array:
    ones = np.ones(len(rows), dtype=np.float32)
    return sparse.csr_array((ones, (rows.astype(np.int32), columns.astype(np.int32))), shape=shape).sign()
