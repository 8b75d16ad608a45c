"""The keys under which a row is found: hashes of its values, pairs of values, words, and runs of letters."""

import zlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from relatrix_models.data.graph import Doubles, Ids, spans
from relatrix_models.matching.lookup.cells import LABEL, Cells
from relatrix_models.matching.records.words import Words

SHORT_GRAM = 3  # letters; these survive typing errors
_LONG_GRAM = 6  # these span words, so they are still rare among a million rows
_PAIRED_CELLS = 3  # each value is paired with so many after it, since two common values are rare together
_WEIGHT_OF_GRAM = 0.25  # a word has several grams of each length, which say the same

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # of Fibonacci hashing
_KEY_BITS = 31


class Keys(NamedTuple):
    """Of one kind."""

    rows: Ids
    keys: Ids
    weight: float = 1.0


def keys_of(cells: Cells) -> list[Keys]:
    """A row may have a key more than once."""
    texts = cells.texts.to_pylist()
    values = value_keys(cells.fields, texts)
    found = [Keys(cells.rows, values)]
    for step in range(1, _PAIRED_CELLS + 1):
        first = np.flatnonzero(cells.rows[:-step] == cells.rows[step:])
        found.append(Keys(cells.rows[first], _hash([values[first], values[first + step]])))

    words = Words.split(texts)
    found.append(Keys(cells.rows.repeat(words.counts), text_keys(words.vocabulary)[words.of_texts.indices]))

    labels = np.flatnonzero(cells.fields == LABEL)
    label_texts = [texts[cell] for cell in labels.tolist()]
    for size in (SHORT_GRAM, _LONG_GRAM):
        owners, grams = gram_keys(cells.fields[labels], label_texts, size)
        found.append(Keys(cells.rows[labels[owners]], grams, _WEIGHT_OF_GRAM))
    return found


def flatten(kinds: Sequence[Keys]) -> tuple[Ids, Ids, Doubles]:
    """The rows, keys and weights of all kinds."""
    rows = np.concatenate([kind.rows for kind in kinds])
    keys = np.concatenate([kind.keys for kind in kinds])
    return rows, keys, np.repeat([kind.weight for kind in kinds], [len(kind.keys) for kind in kinds])


def text_keys(texts: Iterable[str]) -> Ids:
    """A word has the same key in every field, since sources put things in different columns."""
    return _hash([np.fromiter(map(zlib.crc32, map(str.encode, texts)), np.int64)])


def value_keys(fields: Ids, texts: Sequence[str]) -> Ids:
    """Spaces do not count, since phone numbers and postcodes are grouped in many ways."""
    return _hash([fields + 1, text_keys(text.replace(" ", "") for text in texts)])


def gram_keys(fields: Ids, texts: Sequence[str], size: int) -> tuple[Ids, Ids]:
    """Each run of so many characters, with a space at either end of a text: the text's position, and the key."""
    padded = "".join(f" {text} " for text in texts)
    characters = np.frombuffer(padded.encode("utf-32-le"), dtype=np.uint32)
    lengths = np.fromiter(map(len, texts), np.int64, len(texts)) + 2
    owners, starts = spans(lengths.cumsum() - lengths, (lengths - size + 1).clip(min=0))
    return owners, _hash([fields[owners] + 1, *(characters[starts + offset] for offset in range(size))])


def _hash(parts: Sequence[np.typing.NDArray[np.integer]]) -> Ids:
    mixed = np.zeros(len(parts[0]), dtype=np.uint64)
    for part in parts:
        mixed += part.astype(np.uint64)
        mixed *= _MULTIPLIER
        mixed ^= mixed >> np.uint64(29)
    return (mixed * _MULTIPLIER >> np.uint64(64 - _KEY_BITS)).astype(np.int64)
